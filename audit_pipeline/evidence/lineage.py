"""Which columns of its inputs each column comes from. Where that is not known for sure, nothing is claimed."""

from collections.abc import Mapping

from audit_pipeline.gate.step import Step
from audit_pipeline.tables.common import AUDITED_CLASSES, GENDERS
from audit_pipeline.tables.comparisons import COMPARED_CELLS
from audit_pipeline.tables.enrich import AD_TIME_FEATURES
from audit_pipeline.tables.schema import Column, Table

Origin = tuple[str, str]

_WORDS = "ads.text ads.link_title ads.link_description"
_MODEL = f"{_WORDS} ads.page_name classifier.model_path"
_CELLS = "ad_demographics.share ad_demographics.gender"
_AGES = "ad_demographics.share ad_demographics.age"
_COMPARED = " ".join(f"ad_audiences.{name}" for name in COMPARED_CELLS)
_HEADLINES = "ad_audiences.female_share ad_audiences.age_45_plus_share"
_SCOPE = {"label": "ad_audiences.label", "country": "ad_audiences.country"}
_GROUP = {
    "label": "ad_labels.label",
    "ads": "ad_labels.ad_id",
    "advertisers": "ads.page_id",
    "doubtful_ads": "ad_labels.is_doubtful",
    "exposures": "ad_skew.reach",
    **{f"{gender}_share": f"ad_skew.{gender}_share" for gender in GENDERS},
    **{f"{gender}_share_by_advertiser": f"ad_skew.{gender}_share ads.page_id" for gender in GENDERS},
    **{f"{gender}_share_by_reach": f"ad_skew.{gender}_share ad_skew.reach" for gender in GENDERS},
    **{f"female_share_{end}": "ad_skew.female_share ads.page_id" for end in ("low", "high")},
    **{f"age_40_plus_share_{end}": f"ad_skew.age_40_plus_share_{end}" for end in ("low", "high")},
    **{f"{gender}_only_ads": "ad_skew.only_gender" for gender in GENDERS},
    **{f"{gender}_99_percent_ads": "ad_skew.nearly_only_gender" for gender in GENDERS},
}
_DATES = {"start": "ads.started_at", "stop": "ads.stopped_at", "duration": "ads.started_at ads.stopped_at"}
_OF_THE_AD = {"source_sha256": "ads.source_sha256", "position": "ads.position"}

DERIVED: dict[str, dict[str, str]] = {
    "ad_labels": {
        "label": f"{_MODEL} corrections.label",
        "subclasses": f"{_MODEL} corrections.subclasses",
        **dict.fromkeys(("confidence", "is_doubtful", "model_label", "suggested_label"), _MODEL),
        "reviewer": "corrections.reviewer",
        "text_sha256": _WORDS,
        "ad_id": "ads.ad_id",
    },
    "ad_time_features": {name: _DATES[name.split("_")[0]] for name in AD_TIME_FEATURES.names[1:]},
    "ad_skew": {
        **dict.fromkeys((*(f"{gender}_share" for gender in GENDERS), "top_gender", "only_gender"), _CELLS),
        **dict.fromkeys(("top_age", "age_40_plus_share_low", "age_40_plus_share_high"), _AGES),
        "reach": "ad_demographics.reach",
    },
    "class_skew": _GROUP,
    "subclass_skew": {**_GROUP, "subclass": "ad_labels.subclasses"},
    **{
        f"{noun}_{name}": {"label": "ad_labels.label", **columns}
        for noun in ("class", "subclass")
        for name, columns in (
            ("demographics", {column: f"ad_demographics.{column}" for column in ("gender", "age", "share")}),
            ("top_groups", {"top_group": "ad_skew.top_gender ad_skew.top_age"}),
            ("years", {"start_year": "ad_time_features.start_year"}),
        )
    },
    "ad_audiences": {
        **dict.fromkeys(("female_share", "age_45_plus_share", *COMPARED_CELLS), f"{_CELLS} ad_demographics.age"),
        **{name: f"ad_demographics.{name}" for name in ("ad_id", "country", "reach")},
        **{name: f"ads.{name}" for name in ("page_id", "started_at", "stopped_at")},
        **{name: f"ad_labels.{name}" for name in ("subclasses", "is_doubtful")},
        "targeting": "ad_targeting.target_gender ad_targeting.target_age_min ad_targeting.target_age_max",
        "area": "ad_target_locations.location_type",
    },
    "comparisons": {
        **_SCOPE,
        "share": _COMPARED,
        **dict.fromkeys(("baseline_share", "risk_difference", "representation_ratio"), f"{_COMPARED} baselines.share"),
        "exposures": "ad_audiences.reach",
    },
    "distances": {**_SCOPE, "total_variation": f"{_COMPARED} baselines.share"},
    "gap_split": {**_SCOPE, "delivered_share": _COMPARED, "population_share": "baselines.share"},
    "trends": {**_SCOPE, "share": _HEADLINES, "period_start": "ad_audiences.started_at"},
    "event_effects": {**_SCOPE, "before_share": _HEADLINES, "after_share": _HEADLINES},
    "region_skew": {**_SCOPE, "region": "ad_regions.region", "share": "ad_regions.share"},
    "advertiser_tests": {**_SCOPE, "page_id": "ad_audiences.page_id", "share": _HEADLINES},
    "findings": {"q_value": "advertiser_tests.q_value comparisons.p_value"},
    **{f"{label}_ads": _OF_THE_AD for label in AUDITED_CLASSES},
    "single_gender_ads": {"gender": "ad_skew.nearly_only_gender", "is_exact": "ad_skew.only_gender"},
}
"""For columns that are computed: the columns whose values go into them, apart from those that choose the rows."""


def column_lineage(step: Step, steps: Mapping[str, Step], read: Mapping[str, set[str]]) -> dict[str, list[Origin]]:
    """`read` is what the step's computation read of each input, since some inputs are there only for its rules."""
    # Only a row about one ad can be taken to carry over a column, and only from rows about that ad.
    tables = (steps[name].table for name in step.inputs if name in read)
    inputs = [table for table in tables if "ad_id" in table.names and "ad_id" in step.table.key]
    lineage = {}
    for column in step.table.columns:
        origins = stated_origins(step.name, column.name) or _copied_from(column, step.table, inputs, read)
        if origins:
            lineage[column.name] = origins
    return lineage


def stated_origins(table: str, column: str) -> list[Origin]:
    names = DERIVED.get(table, {}).get(column, "").split()
    return [(name.partition(".")[0], name.partition(".")[2]) for name in names]


def _copied_from(column: Column, table: Table, inputs: list[Table], read: Mapping[str, set[str]]) -> list[Origin]:
    """A shared name is not enough: the declaration must be the same, and a figure must be about the same thing."""
    holders = [
        parent
        for parent in inputs
        for twin in parent.columns
        if (twin.name, twin.kind, twin.description) == (column.name, column.kind, column.description)
        and column.name in read[parent.name]
        and (column.kind in ("text", "texts") or column.name in table.key or parent.key == table.key)
    ]
    if len(holders) > 1:  # Inputs are joined on their keys. Of any other column, there is no telling whose was kept.
        holders = [parent for parent in holders if column.name in table.key and column.name in parent.key]
    return [(parent.name, column.name) for parent in holders]
