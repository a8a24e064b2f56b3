"""What the report shows for each country that its reader can choose."""

from dataclasses import dataclass
from typing import Any

import duckdb

from audit_pipeline.publish.report.breakdowns import Breakdowns, read_breakdowns
from audit_pipeline.publish.report.cell_references import Cells, read_cells
from audit_pipeline.publish.report.comparisons import Compared, Comparisons, compared, read_distances_and_splits
from audit_pipeline.publish.report.distributions import Distribution, Trend, read_distributions, read_trends
from audit_pipeline.publish.report.jobs import Jobs, read_jobs
from audit_pipeline.publish.report.robustness import Robustness, read_robustness
from audit_pipeline.skew.comparisons import COMPARISONS
from audit_pipeline.skew.country_differences import COUNTRY_DIFFERENCES
from audit_pipeline.tables.common import AUDITED_CLASSES, LABELS, SUBCLASSES
from audit_pipeline.tables.comparisons import HEADLINE_GROUPS

MOST_COUNTRIES, MOST_IN_DETAIL = 32, 4
_DIFFERENCES_LISTED = 60

_BUILT_IN = tuple(name for names in SUBCLASSES.values() for name in names)
# Only an occupation's code has a colon.
_IS_TOPIC = f"(subclass NOT LIKE '%:%' AND subclass NOT IN {_BUILT_IN})"
_COUNTRIES = f"""
SELECT country FROM comparisons
WHERE level <> 'advertiser' AND ad_set = 'all' AND audience_group = 'female' AND share NOT NULL
      AND baseline = 'control' AND (label IN {AUDITED_CLASSES} OR {_IS_TOPIC})
GROUP BY country
ORDER BY sum(advertisers) FILTER (level = 'class') DESC NULLS LAST, sum(ads) FILTER (level = 'class') DESC, country
"""
_ROWS = f"""
level <> 'advertiser' AND country IS NOT DISTINCT FROM $1 AND CASE
    WHEN subclass IS NULL OR {_IS_TOPIC} THEN (label IN {AUDITED_CLASSES} OR subclass NOT NULL)
                                              AND ($2 OR audience_group IN {HEADLINE_GROUPS})
    ELSE label IN {AUDITED_CLASSES} AND audience_group = 'female' AND ad_set <> 'nationwide' END
"""


@dataclass(frozen=True)
class Detail:
    distributions: list[Distribution]
    trends: list[Trend]
    breakdowns: Breakdowns
    robustness: Robustness


@dataclass(frozen=True)
class Country:
    code: str | None
    classes: Comparisons
    topics: Comparisons
    kinds: list[Compared]
    """Women's share for each subclass and job family."""
    jobs: Jobs
    detail: Detail | None
    """Only the largest countries have it, since its charts take time to draw."""


def read_countries(database: duckdb.DuckDBPyConnection) -> list[Country]:
    """Those with something to compare, the one with the most housing, employment and credit advertisers first."""
    codes = [code for (code,) in database.execute(_COUNTRIES).fetchall()]
    return [_country(database, code, place < MOST_IN_DETAIL) for place, code in enumerate(codes[:MOST_COUNTRIES])]


def read_country_differences(database: duckdb.DuckDBPyConnection) -> list[Cells]:
    """The clearest first. Where both countries have enough openly targeted ads, only those are compared."""
    kept = """
    ad_set <> 'nationwide'
    QUALIFY ad_set = max(ad_set) OVER (PARTITION BY label, audience_group, country, other_country)
    """
    rows = read_cells(database, COUNTRY_DIFFERENCES, kept)
    return sorted(rows, key=lambda row: (row["p_value"] is None, row["p_value"]))[:_DIFFERENCES_LISTED]


def _country(database: duckdb.DuckDBPyConnection, code: str | None, in_detail: bool) -> Country:
    rows = sorted(read_cells(database, COMPARISONS, _ROWS, code, in_detail), key=lambda row: LABELS.index(row["label"]))
    distances: list[Cells] = []
    splits: list[Cells] = []
    if in_detail:
        where = f"level <> 'advertiser' AND country IS NOT DISTINCT FROM ? AND (subclass IS NULL OR {_IS_TOPIC})"
        distances, splits = read_distances_and_splits(database, where, code)

    def those(subclasses: set[Any]) -> Comparisons:
        own = [row for row in rows if row["subclass"] in subclasses]
        sets = {(row["label"], row["subclass"]) for row in own}
        places = list(dict.fromkeys((row["label"], code) for row in own))
        beside = ([row for row in table if (row["label"], row["subclass"]) in sets] for table in (distances, splits))
        return Comparisons(places, own, *beside)

    topics = {row["subclass"] for row in rows if row["subclass"] and ":" not in row["subclass"]} - set(_BUILT_IN)
    classes, kinds = those({None}), compared([row for row in rows if row["subclass"] in _BUILT_IN], "female")
    detail = None
    if in_detail and classes.places:
        detail = Detail(
            read_distributions(database, classes.leading),
            read_trends(database, classes.leading),
            read_breakdowns(database, classes.leading),
            read_robustness(database, classes),
        )
    kinds.sort(key=lambda row: row.own["share"])
    return Country(code, classes, those(topics), kinds, read_jobs(database, code, rows), detail)
