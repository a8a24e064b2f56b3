"""The API's field names, and the older and looser spellings of them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from audit_pipeline.raw.values.literals import decoded

OTHER_NAMES = {
    "ad_archive_id": "id",
    "ad_creative_body": "ad_creative_bodies",
    "ad_creative_link_title": "ad_creative_link_titles",
    "ad_creative_link_description": "ad_creative_link_descriptions",
    "ad_creative_link_caption": "ad_creative_link_captions",
    "byline": "bylines",
    "funding_entity": "bylines",
    "region_distribution": "delivery_by_region",
    "potential_reach": "estimated_audience_size",
}

TIME_FIELDS = ("ad_creation_time", "ad_delivery_start_time", "ad_delivery_stop_time")

TELLING_FIELDS = frozenset(
    {
        *TIME_FIELDS,
        *OTHER_NAMES.values(),
        *("ad_snapshot_url", "demographic_distribution", "age_country_gender_reach_breakdown", "eu_total_reach"),
        *("target_ages", "target_gender", "target_locations", "beneficiary_payers"),
    }
    - {"id", "bylines"}
)
"""Fields that only Ad Library data has."""

COMMON_FIELDS = frozenset(
    {"id", "_id", "page_id", "page_name", "bylines", "currency", "spend", "impressions"}
    | {"languages", "publisher_platforms"}
)

READ_FIELDS = frozenset({*TELLING_FIELDS, *COMMON_FIELDS, "categories", "synthetic"})
_INNER_FIELDS = ("lower_bound", "upper_bound", "age_range", "age_gender_breakdowns", "num_obfuscated")
_BY_LETTERS = {name.replace("_", ""): name for name in (*READ_FIELDS - {"_id"}, *OTHER_NAMES, *_INNER_FIELDS)}


@lru_cache(maxsize=4096)
def field_name(written: str) -> str:
    """The current API name for a key or header, whatever its case, spacing or vintage."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s-]+", "_", written.strip()).lower()
    name = name if name.startswith("_") else _BY_LETTERS.get(re.sub("[_.]", "", name), name)
    return OTHER_NAMES.get(name, name)


def by_field_name(value: Mapping[str, Any]) -> dict[str, Any]:
    """The object under current names. Where it has an old name and a new one, the new one's value counts."""
    fields = {field_name(key): item for key, item in value.items()}
    if len(fields) < len(value):
        for key, item in sorted(value.items(), key=lambda pair: pair[0] == field_name(pair[0])):
            if (decoded(item) if isinstance(item, bytes | msgspec.Raw) else item) not in (None, "", []):
                fields[field_name(key)] = item
    return fields
