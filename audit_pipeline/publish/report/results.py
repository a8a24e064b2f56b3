"""What the report and the dossier on platforms say about each platform."""

from dataclasses import dataclass

import duckdb

from audit_pipeline.publish.overview import Overview
from audit_pipeline.publish.report.comparisons import Comparisons, read_comparisons
from audit_pipeline.publish.report.distributions import Distribution, Trend, read_distributions, read_trends
from audit_pipeline.publish.report.headlines import Answer, read_answer
from audit_pipeline.publish.report.robustness import Robustness, read_robustness


@dataclass(frozen=True)
class Results:
    platform: str
    overview: Overview
    answer: Answer
    comparisons: Comparisons
    distributions: list[Distribution]
    trends: list[Trend]
    robustness: Robustness


def read_results(database: duckdb.DuckDBPyConnection, platform: str, of_study: Overview) -> Results:
    """From a database that shows only this platform."""
    comparisons = read_comparisons(database)
    return Results(
        platform,
        of_study.of_one_platform(database),
        read_answer(database),
        comparisons,
        read_distributions(database, comparisons.leading),
        read_trends(database, comparisons.leading),
        read_robustness(database, comparisons),
    )
