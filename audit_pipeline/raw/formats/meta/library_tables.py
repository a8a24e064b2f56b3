"""Ad Library data as the website, pandas, Radlibrary, AdDownloader and Kingsley et al. put it into columns."""

from dataclasses import replace

from audit_pipeline.errors import UnrelatedFileError
from audit_pipeline.raw.fields.names import READ_FIELDS, TELLING_FIELDS, field_name
from audit_pipeline.raw.fields.paths import ARCHIVE_IDS, FIELDS, RANGES, are_an_ads, path_of
from audit_pipeline.raw.fields.search import Search
from audit_pipeline.raw.formats.meta.group_columns import group_columns
from audit_pipeline.raw.tables.layout import Amount, Layout
from audit_pipeline.raw.tables.sheets import bare, places
from audit_pipeline.raw.values.single import RANGE_ENDS
from audit_pipeline.tables.common import GENDER_SPELLINGS, gender_group

_IDS = (*map(bare, ARCHIVE_IDS), "adid", "id")
"""Best first: beside any other, `id` may only number the rows."""
_LINK_NAMES = dict.fromkeys(("ad_url", "ad_library_url", "embedded_url"), "ad_snapshot_url")
_OTHER_NAMES = {
    "text": "ad_creative_bodies",
    "url_title": "ad_creative_link_titles",
    "url_description": "ad_creative_link_descriptions",
    "url_caption": "ad_creative_link_captions",
    "search_term": "search_terms",
    **_LINK_NAMES,
}
_READ = {*READ_FIELDS, "search_terms"} - {"id"}
_SPELLINGS = {bare(name): name for name in _READ}
_NESTED_AUDIENCES = {"demographic_distribution", "age_country_gender_reach_breakdown"}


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


def demographic_table(header: list[str]) -> Layout | None:
    """A row per ad, age and gender: alone, or with the ad's own columns repeated, as Kingsley et al. have it."""
    names = _without_prefix(header, "demographic_distribution")
    by = places(names, {"age": ["age", "agerange"], "gender": ["gender"], "country": ["country"]})
    share = places(names, {"share": ["percentagedemographic", "percentage"]})
    if not (layout := _ad_columns(header)) or not share or not {"age", "gender"} <= by.keys():
        return None
    format = "long_table" if layout.fields.keys() & TELLING_FIELDS - {"ad_snapshot_url"} else "demographic_table"
    fields = {name: columns for name, columns in layout.fields.items() if name not in _NESTED_AUDIENCES}
    return replace(layout, format=format, fields=fields, amounts=(Amount(share["share"]),), by=by, unit="share")


def reach_table(header: list[str]) -> Layout | None:
    """The EU's breakdown flattened: a row per ad, country and age, with a column per gender."""
    by = places(header, {"age": ["agerange"], "country": ["country"]})
    spelled = places(header, {name: [bare(name)] for name in GENDER_SPELLINGS if "-" not in name})
    genders = {gender_group(name): column for name, column in reversed(spelled.items())}
    if not (layout := _ad_columns(header)) or "age" not in by or not {"female", "male"} <= genders.keys():
        return None
    amounts = tuple(Amount(column, gender=gender) for gender, column in reversed(genders.items()))
    return replace(layout, format="demographic_table", amounts=amounts, by=by, unit="people")


def region_table(header: list[str]) -> Layout | None:
    names = _without_prefix(header, "delivery_by_region", "region_distribution")
    found = places(names, {"region": ["region"], "share": ["percentage"]})
    if not (layout := _ad_columns(header)) or len(found) < 2:
        return None
    amounts = (Amount(found.pop("share")),)
    return replace(layout, format="region_table", amounts=amounts, by=found, unit="share")


def wide_table(header: list[str]) -> Layout | None:
    """A column per group. Where the list that they were spread from is there too, that is read: it is complete."""
    if not (layout := _ad_columns(header)) or layout.fields.keys() & _NESTED_AUDIENCES:
        return None
    amounts, unit = group_columns(header)
    return replace(layout, format="wide_table", amounts=amounts, unit=unit) if amounts else None


def ad_table(header: list[str]) -> Layout | None:
    """A row per ad."""
    if not (layout := _ad_columns(header)):
        return None
    names, nested = set(map(bare, header)), {name for cell in header for name in path_of(cell)}
    if any(path_of(cell)[0] == "snapshot" for cell in header) or ("snapshot" in nested and are_an_ads(nested)):
        return replace(layout, format="scraper_table")
    if "adarchiveid" in names and (
        len(header) == 1 or layout.fields.keys() & {*TELLING_FIELDS, "page_id", "page_name"}
    ):
        return replace(layout, format="website_csv")
    # Any table may have an id and a text, so the names that only this module knows prove nothing.
    return layout if are_an_ads(nested) or (layout.bounds and "page_id" in layout.fields) else None


def has_audience(layout: Layout, header: list[str]) -> bool:
    return bool(layout.amounts) or any(_NESTED_AUDIENCES.intersection(path_of(cell)) for cell in header)


def _ad_columns(header: list[str]) -> Layout | None:
    """None if no column says which ad a row is about."""
    fields: dict[str, tuple[int, ...]] = {name: (n,) for name, n in places(header, {"id": _IDS}).items()}
    bounds: dict[str, dict[str, int]] = {}
    paths = list(map(path_of, header))
    # Beside the website's `snapshot`, a `text` is a scraper's excerpt.
    other_names = _LINK_NAMES if any("snapshot" in path for path in paths) else _OTHER_NAMES
    if any(path[1:] for path in paths) and (label := Search(dict.fromkeys(header, "1"), {}).id_label):
        fields["id"] = (header.index(label),) if path_of(label)[1:] else fields.get("id", (header.index(label),))
    # The API's current name comes before an older one.
    for column, cell in sorted(enumerate(header), key=lambda pair: bare(pair[1]) not in _SPELLINGS):
        name = field_name(cell)
        name = name if name == "_id" else other_names.get(name) or _SPELLINGS.get(bare(name), "")
        if name and (name != "_id" or cell == name):
            fields[name] = (*fields.get(name, ()), column)
        elif len(path := paths[column]) == 2 and FIELDS.get(path[0]) in RANGES and path[1] in RANGE_ENDS:
            bounds.setdefault(FIELDS[path[0]], {})[RANGE_ENDS[path[1]]] = column
    layout = Layout("ad_table", fields, bounds)
    searched = tuple(sorted({*range(len(header))} - layout.ad_columns))
    return replace(layout, searched=searched) if fields.keys() & {"id", "_id", "ad_snapshot_url"} else None


def _without_prefix(header: list[str], *lists: str) -> list[str]:
    """pandas and R put a list's name before the columns that they spread its rows over."""
    return [path[1] if len(path := path_of(cell)) == 2 and path[0] in lists else cell for cell in header]
