"""A class's audiences broken down by event, region and subclass."""

from dataclasses import dataclass
from typing import Any

import duckdb

from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.publish.report.cell_references import Cells
from audit_pipeline.publish.report.comparisons import read_in_places
from audit_pipeline.skew.event_effects import EVENT_EFFECTS
from audit_pipeline.skew.regions import REGION_SKEW
from audit_pipeline.skew.subclass_rules import SUBCLASS_RULES

_ASSOCIATIONS_LISTED = 10
_REGIONS_LISTED = 5

_LIKE_ADS = """
SELECT count(*) AS sets, count(*) FILTER (is_far_apart) AS far_apart, count(DISTINCT page_id) AS advertisers
FROM like_ads
"""


@dataclass(frozen=True)
class Breakdowns:
    events: list[Cells]
    regions: list[Cells]
    associations: list[Cells]


def read_breakdowns(database: duckdb.DuckDBPyConnection, leading: dict[str, str | None]) -> Breakdowns:
    places = list(leading.items())
    regions = read_in_places(
        database, REGION_SKEW, places, "region NOT NULL AND share NOT NULL AND greatest(share, control_share) > 0.005"
    )
    regions.sort(key=lambda row: (-abs(row["difference"] or 0), -row["share"]))
    events = read_in_places(database, EVENT_EFFECTS, places, "before_ads > 0 AND after_ads > 0")
    associations = read_in_places(database, SUBCLASS_RULES, places, "lift > 1 AND confidence_low > base_rate")
    return Breakdowns(
        sorted(events, key=lambda row: (row["event_at"], row["event"], row["audience_group"] != "female")),
        [row for label in leading for row in [row for row in regions if row["label"] == label][:_REGIONS_LISTED]],
        sorted(associations, key=lambda row: -row["lift"])[:_ASSOCIATIONS_LISTED],
    )


def read_like_ads(database: duckdb.DuckDBPyConnection) -> dict[str, Any]:
    return fetch_dicts(database, _LIKE_ADS)[0]
