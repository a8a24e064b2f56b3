"""Each class's charts against the control: the distribution of its ads, and its course over time."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import duckdb

from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.publish.report.cell_references import Cells
from audit_pipeline.publish.report.charts import BINS, distribution_chart, trend_chart
from audit_pipeline.publish.report.comparisons import read_in_places
from audit_pipeline.publish.report.names import name_of
from audit_pipeline.skew.trends import TRENDS

LEAST_ADS_CHARTED = 5

_DISTRIBUTION = f"""
SELECT count(*) AS ads, count(DISTINCT page_id) AS advertisers, median(female_share) AS median,
       quantile_cont(female_share, 0.05) AS low, quantile_cont(female_share, 0.95) AS high,
       min(female_share) AS least, max(female_share) AS most,
       histogram(least(floor(female_share * {BINS}), {BINS - 1})::INT) AS bands
FROM ad_audiences
WHERE is_large_enough AND NOT is_doubtful AND female_share IS NOT NULL AND country IS NOT DISTINCT FROM ? AND {{}}
"""


@dataclass(frozen=True)
class Distribution:
    label: str
    country: str | None
    ads: dict[str, Any]
    control: dict[str, Any]
    svg: str


@dataclass(frozen=True)
class Trend:
    periods: list[Cells]
    events: list[tuple[int, str, datetime]]
    """The number that marks each on the chart, its name and its day."""
    svg: str


def read_distributions(database: duckdb.DuckDBPyConnection, leading: dict[str, str | None]) -> list[Distribution]:
    distributions = []
    for label, country in leading.items():
        (ads,) = fetch_dicts(database, _DISTRIBUTION.format("label = ?"), [country, label])
        if ads["ads"] >= LEAST_ADS_CHARTED:
            (control,) = fetch_dicts(database, _DISTRIBUTION.format("control_kind IS NOT NULL"), [country])
            counts = [[(side["bands"] or {}).get(band, 0) for band in range(BINS)] for side in (ads, control)]
            distributions.append(
                Distribution(label, country, ads, control, distribution_chart(f"{name_of(label)} ads", *counts))
            )
    return distributions


def read_trends(database: duckdb.DuckDBPyConnection, leading: dict[str, str | None]) -> list[Trend]:
    rows = read_in_places(database, TRENDS, list(leading.items()), "audience_group = 'female' AND share NOT NULL")
    series = [[row for row in rows if row["label"] == label] for label in leading]
    series = [periods for periods in series if periods[1:] and sum(row["ads"] for row in periods) >= LEAST_ADS_CHARTED]

    def spans(periods: list[Cells], day: datetime) -> bool:
        return bool(periods[0]["period_start"] <= day <= periods[-1]["period_start"])

    events = database.execute("SELECT DISTINCT event, event_at FROM event_effects ORDER BY 2, 1").fetchall()
    charted = [(name, day) for name, day in events if any(spans(periods, day) for periods in series)]
    trends = []
    for periods in series:
        marks = [(number, name, day) for number, (name, day) in enumerate(charted, 1) if spans(periods, day)]
        svg = trend_chart(f"{name_of(periods[0]['label'])} ads", periods, {number: day for number, _, day in marks})
        trends.append(Trend(periods, marks, svg))
    return trends
