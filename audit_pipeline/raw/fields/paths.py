"""The names under which people keep the archive's fields, and the path that a flattened name stands for."""

import re
from collections.abc import Set
from functools import lru_cache

from audit_pipeline.raw.fields.names import OTHER_NAMES, TELLING_FIELDS
from audit_pipeline.raw.tables.sheets import bare

Path = tuple[str, ...]

ARCHIVE_IDS = ("ad_archive_id", "archive_id", "adlib_id", "ad_library_id", "library_id")
IDS = (*ARCHIVE_IDS, "id", "ad_id")
TEXTS = (
    *("ad_creative_bodies", "ad_creative_link_titles"),
    *("ad_creative_link_descriptions", "ad_creative_link_captions"),
)
RANGES = ("spend", "impressions", "estimated_audience_size")
LISTS = (
    *("demographic_distribution", "age_country_gender_reach_breakdown", "delivery_by_region"),
    *("target_locations", "beneficiary_payers", "target_ages", "categories", "languages", "publisher_platforms"),
)

_TELLING = {
    **{name: name for name in sorted(TELLING_FIELDS)},
    **{old: new for old, new in OTHER_NAMES.items() if new in TELLING_FIELDS},
    "gender_audience": "target_gender",
    "age_audience": "target_ages",
    "location_audience": "target_locations",
    "payer_beneficiary_data": "beneficiary_payers",
}
DISTINCT = {
    **dict.fromkeys(ARCHIVE_IDS, "id"),
    **_TELLING,
    **{name: name for name in ("page_id", "page_name", "publisher_platforms")},
    **dict.fromkeys(("bylines", "byline", "funding_entity", "paid_for_by"), "bylines"),
    **dict.fromkeys(("ad_library_url", "snapshot_url", "ad_url"), "ad_snapshot_url"),
    **dict.fromkeys(("eu_reach", "total_eu_reach"), "eu_total_reach"),
    "publisher_platform": "publisher_platforms",
    "impressions_text": "impressions",
    "reach_estimate": "estimated_audience_size",
    "target_age": "target_ages",
}
"""The API's field for each name that means the same at any depth, best name first."""
ORDINARY = {
    **dict.fromkeys(("id", "ad_id"), "id"),
    **{name: name for name in ("categories", "currency", "spend", "impressions", "languages", "synthetic")},
    **{name: name for name in ("payer", "beneficiary", "is_active")},
    **dict.fromkeys(("active", "status"), "is_active"),
    **dict.fromkeys(("body", "body_text", "primary_text", "text"), "ad_creative_bodies"),
    **dict.fromkeys(("title", "link_title", "headline"), "ad_creative_link_titles"),
    **dict.fromkeys(("caption", "link_caption"), "ad_creative_link_captions"),
    **dict.fromkeys(("advertiser_name", "advertiser"), "page_name"),
    **dict.fromkeys(("start_date", "start_time", "start_date_formatted"), "ad_delivery_start_time"),
    **dict.fromkeys(("end_date", "stop_date", "end_time", "stop_time", "end_date_formatted"), "ad_delivery_stop_time"),
    "link_description": "ad_creative_link_descriptions",
    "platforms": "publisher_platforms",
}
"""Names that could as well describe a page, an event or a search. They count only in one of the ad's own PARTS."""
FIELDS = DISTINCT | ORDINARY

_CARDS = frozenset({"cards", "creatives"})
_WEBSITE_PARTS = {"snapshot", "aaa_info", "transparency_by_location", "eu_transparency", "uk_transparency"}
PARTS = frozenset(
    {*_CARDS, *_WEBSITE_PARTS, "br_transparency", "impressions_with_index", "ad_details", "ad", "details", "creative"}
    | {"data", "node", "raw", "content", "dates", "delivery", "metrics", "performance", "targeting", "transparency"}
)
OTHER_THINGS = frozenset(
    {"branded_content", "root_reshared_post", "related_pages", "event", "query", "input", "filters", "params"}
)
"""What holds a page or a date that is not the ad's."""

_INNER_LISTS = {"age_gender_breakdowns"}
_INNER = (
    *("lower_bound", "upper_bound", "lower", "upper", "min", "max", "age", "age_range", "gender", "percentage"),
    *("female", "male", "unknown", "country", "region", "name", "type", "excluded", "num_obfuscated", "current"),
)
_NAMES = {bare(name): name for name in (*FIELDS, *PARTS, *OTHER_THINGS, *_INNER, *_INNER_LISTS, "page")}
_LISTED = {*_CARDS, *_INNER_LISTS, *(name for name, field in FIELDS.items() if field in (*LISTS, *TEXTS))}
_HOLDERS = {*PARTS, *_LISTED, *(name for name, field in FIELDS.items() if field in RANGES)}
_END_FIRST = re.compile(r"(min|max|lower|upper)(?:bound)?(spend|impressions|potentialreach|estimatedaudiencesize)")
_SEPARATOR = re.compile(r"[/.\[\]>|:$]+|__")
_LONGEST_NAME = 200


@lru_cache(maxsize=8192)
def path_of(key: str) -> Path:
    """`snapshot/cards/0/body`, `Snapshot.cards[0].body` and `snapshot_cards_0_body` are one path."""
    if len(key) > _LONGEST_NAME or key == "_id":
        return (key,)
    if whole := _known(bare(key)):
        return whole
    parts = filter(None, map(bare, _SEPARATOR.split(key)))
    return tuple(name for part in parts for name in _known(part) or (part,)) or (key,)


@lru_cache(maxsize=8192)
def _known(letters: str) -> Path | None:
    """Only if every word is known: `log_eu_total_reach` and `page_name_length` are not the fields in their names."""
    if letters in _NAMES:
        return (_NAMES[letters],)
    if match := _END_FIRST.fullmatch(letters):
        return _NAMES[match[2]], match[1]
    for cut in range(len(letters) - 1, 0, -1):
        if (head := _NAMES.get(letters[:cut], "")) in _HOLDERS:
            rest = letters[cut:].lstrip("0123456789") if head in _LISTED else letters[cut:]
            index = letters[cut : len(letters) - len(rest)]
            if (tail := _known(rest) if rest else ()) is not None:
                return head, *filter(None, [index]), *tail
    return None


def are_an_ads(names: Set[str]) -> bool:
    """Whether these names show Ad Library data. Any table may have an id, a text and a start date."""
    has_page = not names.isdisjoint({"page_id", "page_name"})
    has_content = has_page or "snapshot" in names or any(FIELDS.get(name) in TEXTS for name in names)
    return (
        not names.isdisjoint({*_TELLING, *_WEBSITE_PARTS} - {"snapshot"})
        or (has_content and not names.isdisjoint({"ad_archive_id", "adlib_id", "ad_library_id"}))
        or (has_page and not names.isdisjoint({"snapshot", *ARCHIVE_IDS}))
        or ("page_id" in names and not names.isdisjoint({"publisher_platforms", "publisher_platform"}))
    )
