"""How far the results can be trusted: repeats under other choices, label errors, and gaps in collection."""

from dataclasses import dataclass
from typing import Any

import duckdb

from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.publish.report.cell_references import Cells, read_cells
from audit_pipeline.publish.report.comparisons import Comparisons, compared, read_in_places
from audit_pipeline.raw.api.queries import EVERYTHING
from audit_pipeline.skew.robustness.corrected import CORRECTED_ESTIMATES
from audit_pipeline.skew.robustness.label_errors import LABEL_ERRORS, POOLED
from audit_pipeline.skew.robustness.variations import ROBUSTNESS, VARIATIONS
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.tables.schema import Table

_COVERAGE = """
SELECT kind, country, ad_type, nullif(search_terms, ?) AS terms, len(page_ids) > 0 AS has_pages,
       min(window_start)::DATE AS first_day, max(window_end)::DATE AS last_day,
       count(*) FILTER (NOT is_settled AND status != 'incomplete') AS unsettled,
       last_day - first_day + 1 - len(list_distinct(flatten(list(
           generate_series(window_start, window_end, INTERVAL 1 DAY))))) AS days_missed,
       list(status ORDER BY window_start, query_id, window_end) AS statuses,
       list_sort(list_distinct(list(reason) FILTER (status = 'incomplete'))) AS reasons
FROM api_slices WHERE is_latest GROUP BY ALL ORDER BY country, has_pages, kind DESC, ad_type, terms
"""


@dataclass(frozen=True)
class Robustness:
    variations: list[list[Cells]]
    """For each class, country and group, the headline and then each change."""
    corrected: list[Cells]


def read_robustness(database: duckdb.DuckDBPyConnection, comparisons: Comparisons) -> Robustness:
    """For the same sets of ads as the page compares."""
    shown = {(row.own["label"], row.own["country"], row.own["ad_set"]) for row in compared(comparisons.rows, "female")}

    def read(table: Table, where: str = "true") -> list[Cells]:
        rows = read_in_places(database, table, comparisons.places, where)
        rows = [row for row in rows if (row["label"], row["country"], row["ad_set"]) in shown]
        return sorted(rows, key=lambda row: row["audience_group"] != "female")

    groups: dict[tuple[str, ...], list[Cells]] = {}
    for row in read(ROBUSTNESS):
        groups.setdefault((row["audience_group"], row["label"], row["country"]), []).append(row)
    return Robustness(
        [sorted(rows, key=lambda row: VARIATIONS.index(row["variation"])) for rows in groups.values()],
        read(CORRECTED_ESTIMATES, "share NOT NULL"),
    )


def read_label_errors(database: duckdb.DuckDBPyConnection) -> list[Cells]:
    return read_cells(database, LABEL_ERRORS, f"label = '{POOLED}' OR (slice = 'all' AND label IN {AUDITED_CLASSES})")


def read_coverage(database: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    """For each query of the API, how its latest pull of each window ended."""
    return fetch_dicts(database, _COVERAGE, [EVERYTHING])
