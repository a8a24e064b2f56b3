"""Ad Library data as the website, pandas, Radlibrary, AdDownloader and Kingsley et al. put it into columns."""

import re
from dataclasses import replace

from audit_pipeline.errors import UnrelatedFileError
from audit_pipeline.raw.readers.export import COMMON_FIELDS, TELLING_FIELDS, field_name
from audit_pipeline.raw.readers.group_columns import group_columns
from audit_pipeline.raw.readers.layout import Amount, Layout
from audit_pipeline.raw.readers.sheets import bare, places
from audit_pipeline.tables.common import GENDER_SPELLINGS, gender_group

_IDS = ("adarchiveid", "archiveid", "adlibid", "libraryid", "adid", "id")
"""Best first: beside any other, `id` may only number the rows."""
_OTHER_NAMES = {
    "text": "ad_creative_bodies",
    "url_title": "ad_creative_link_titles",
    "url_description": "ad_creative_link_descriptions",
    "url_caption": "ad_creative_link_captions",
    "search_term": "search_terms",
    **dict.fromkeys(("ad_url", "ad_library_url", "embedded_url"), "ad_snapshot_url"),
}
_READ = {*TELLING_FIELDS, *COMMON_FIELDS, "search_terms", "categories", "synthetic"} - {"id"}
_SPELLINGS = {bare(name): name for name in _READ}
_NESTED_AUDIENCES = {"demographic_distribution", "age_country_gender_reach_breakdown"}
_BOUND = re.compile(r"(spend|impressions|potentialreach|estimatedaudiencesize)(?:(lower|min)|upper|max)(?:bound)?")


def refuse_lookalikes(header: list[str]) -> None:
    names = set(map(bare, header))
    if {"pageid", "numberofadsinlibrary"} <= names:
        raise UnrelatedFileError(
            "it is an Ad Library Report, which holds totals per advertiser and no ads; "
            "search for the ads in the Ad Library and use its Export CSV button"
        )
    if "adsetname" in names and names & {"reach", "impressions"}:
        raise UnrelatedFileError(
            "it is an Ads Manager export; compare two of its ads with `adaudit paired`, "
            "or name its columns under [mappings] in study.toml"
        )
    if {"adid", "sourcesha256"} <= names:
        raise UnrelatedFileError("it is one of adaudit's own tables; import the files that it was made from")


def demographic_table(header: list[str]) -> Layout | None:
    """A row per ad, age and gender: alone, or with the ad's own columns repeated, as Kingsley et al. have it."""
    by = _places(header, age=("age", "agerange"), gender=("gender",), country=("country",))
    share = _places(header, share=("percentagedemographic", "percentage"))
    if not (layout := _ad_columns(header)) or not share or not {"age", "gender"} <= by.keys():
        return None
    shape = "long_table" if layout.fields.keys() & TELLING_FIELDS - {"ad_snapshot_url"} else "demographic_table"
    fields = {name: columns for name, columns in layout.fields.items() if name not in _NESTED_AUDIENCES}
    return replace(layout, shape=shape, fields=fields, amounts=(Amount(share["share"]),), by=by, unit="share")


def reach_table(header: list[str]) -> Layout | None:
    """The EU's breakdown flattened: a row per ad, country and age, with a column per gender."""
    by = _places(header, age=("agerange",), country=("country",))
    spelled = places(header, {name: [bare(name)] for name in GENDER_SPELLINGS if "-" not in name})
    genders = {gender_group(name): column for name, column in reversed(spelled.items())}
    if not (layout := _ad_columns(header)) or "age" not in by or not {"female", "male"} <= genders.keys():
        return None
    amounts = tuple(Amount(column, gender=gender) for gender, column in reversed(genders.items()))
    return replace(layout, shape="demographic_table", amounts=amounts, by=by, unit="people")


def region_table(header: list[str]) -> Layout | None:
    found = _places(header, region=("region",), share=("percentage",))
    if not (layout := _ad_columns(header)) or len(found) < 2:
        return None
    amounts = (Amount(found.pop("share")),)
    return replace(layout, shape="region_table", amounts=amounts, by=found, unit="share")


def wide_table(header: list[str]) -> Layout | None:
    """A column per group. Where the list that they were spread from is there too, that is read: it is complete."""
    if not (layout := _ad_columns(header)) or layout.fields.keys() & _NESTED_AUDIENCES:
        return None
    amounts, unit = group_columns(header)
    return replace(layout, shape="wide_table", amounts=amounts, unit=unit) if amounts else None


def ad_table(header: list[str]) -> Layout | None:
    """A row per ad."""
    if not (layout := _ad_columns(header)):
        return None
    names = set(map(bare, header))
    if "adarchiveid" in names and (
        len(header) == 1 or layout.fields.keys() & {*TELLING_FIELDS, "page_id", "page_name"}
    ):
        return replace(layout, shape="website_csv")
    # Any table may have an id and a text, so the names that only this module knows prove nothing.
    is_telling = set(map(field_name, header)) & TELLING_FIELDS or (layout.bounds and "page_id" in layout.fields)
    return layout if is_telling else None


def _ad_columns(header: list[str]) -> Layout | None:
    """None if no column says which ad a row is about."""
    fields: dict[str, tuple[int, ...]] = {name: (n,) for name, n in _places(header, id=_IDS).items()}
    bounds: dict[str, dict[str, int]] = {}
    # The API's current name comes before an older one.
    for column, cell in sorted(enumerate(header), key=lambda pair: bare(pair[1]) not in _SPELLINGS):
        name = field_name(cell)
        name = name if name == "_id" else _OTHER_NAMES.get(name) or _SPELLINGS.get(bare(name), "")
        if name and (name != "_id" or cell == name):
            fields[name] = (*fields.get(name, ()), column)
        elif match := _BOUND.fullmatch(bare(cell)):
            ends = bounds.setdefault(_SPELLINGS.get(match[1], "estimated_audience_size"), {})
            ends["lower_bound" if match[2] else "upper_bound"] = column
    return Layout("ad_table", fields, bounds) if fields.keys() & {"id", "_id", "ad_snapshot_url"} else None


def _places(header: list[str], **choices: tuple[str, ...]) -> dict[str, int]:
    return places(header, choices)
