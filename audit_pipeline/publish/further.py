"""The comparisons beyond a baseline, the tests of robustness, and the state of the data."""

from dataclasses import dataclass
from typing import Any

import duckdb

from audit_pipeline.publish.against import Against, read_in_places
from audit_pipeline.publish.printed import Cells, read_cells
from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.raw.api.queries import EVERYTHING
from audit_pipeline.skew.rank import PAY_RANK_EXPOSURE
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.tables.comparisons import EVENT_EFFECTS, REGION_SKEW, SUBCLASS_RULES
from audit_pipeline.tables.robustness import CORRECTED_ESTIMATES, LABEL_ERRORS, POOLED, ROBUSTNESS, VARIATIONS
from audit_pipeline.tables.schema import Table

_RULES_LISTED = 10
_REGIONS_LISTED = 5
_RANKS_LISTED = 12

_COVERAGE = """
SELECT kind, country, ad_type, nullif(search_terms, ?) AS terms, len(page_ids) > 0 AS has_pages,
       min(window_start)::DATE AS first_day, max(window_end)::DATE AS last_day,
       count(*) FILTER (NOT is_settled AND status != 'incomplete') AS unsettled,
       last_day - first_day + 1 - len(list_distinct(flatten(list(
           generate_series(window_start, window_end, INTERVAL 1 DAY))))) AS days_missed,
       list(status ORDER BY window_start, query_id) AS statuses,
       list_sort(list_distinct(list(reason) FILTER (status = 'incomplete'))) AS reasons
FROM api_slices WHERE is_latest GROUP BY ALL ORDER BY country, has_pages, kind DESC, ad_type, terms
"""
_LIKE_ADS = """
SELECT count(*) AS sets, count(*) FILTER (is_far_apart) AS far_apart, count(DISTINCT page_id) AS advertisers
FROM like_ads
"""


@dataclass(frozen=True)
class Further:
    events: list[Cells]
    regions: list[Cells]
    pay_ranks: list[Cells]
    like_ads: dict[str, Any]
    rules: list[Cells]


@dataclass(frozen=True)
class Robustness:
    variations: list[list[Cells]]
    """For each class, country and group, the headline and then each change."""
    label_errors: list[Cells]
    corrected: list[Cells]


def read_further(database: duckdb.DuckDBPyConnection, leading: dict[str, str | None]) -> Further:
    places = list(leading.items())
    regions = read_in_places(
        database, REGION_SKEW, places, "region NOT NULL AND share NOT NULL AND greatest(share, control_share) > 0.005"
    )
    regions.sort(key=lambda row: (-abs(row["difference"] or 0), -row["share"]))
    events = read_in_places(database, EVENT_EFFECTS, places, "before_ads > 0 AND after_ads > 0")
    ranks = read_cells(database, PAY_RANK_EXPOSURE, "audience_group = 'female' AND top_share NOT NULL")
    rules = read_in_places(database, SUBCLASS_RULES, places, "lift > 1 AND confidence_low > base_rate")
    return Further(
        sorted(events, key=lambda row: (row["event_at"], row["event"], row["audience_group"] != "female")),
        [row for label in leading for row in [row for row in regions if row["label"] == label][:_REGIONS_LISTED]],
        sorted(ranks, key=lambda row: -row["ads"])[:_RANKS_LISTED],
        fetch_dicts(database, _LIKE_ADS)[0],
        sorted(rules, key=lambda row: -row["lift"])[:_RULES_LISTED],
    )


def read_robustness(database: duckdb.DuckDBPyConnection, against: Against) -> Robustness:
    """For the same sets of ads as the page compares."""
    shown = {(row.own["label"], row.own["country"], row.own["ad_set"]) for row in against.compared("female")}

    def read(table: Table, where: str = "true") -> list[Cells]:
        rows = read_in_places(database, table, against.places, where)
        rows = [row for row in rows if (row["label"], row["country"], row["ad_set"]) in shown]
        return sorted(rows, key=lambda row: row["audience_group"] != "female")

    groups: dict[tuple[str, ...], list[Cells]] = {}
    for row in read(ROBUSTNESS):
        groups.setdefault((row["audience_group"], row["label"], row["country"]), []).append(row)
    return Robustness(
        [sorted(rows, key=lambda row: VARIATIONS.index(row["variation"])) for rows in groups.values()],
        read_cells(database, LABEL_ERRORS, f"label = '{POOLED}' OR (slice = 'all' AND label IN {AUDITED_CLASSES})"),
        read(CORRECTED_ESTIMATES, "share NOT NULL"),
    )


def read_coverage(database: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    """For each query of the API, how its latest pull of each window ended."""
    return fetch_dicts(database, _COVERAGE, [EVERYTHING])
