"""What the kinds share that rest on `job_measures`."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.unselected import without_selected_labels
from audit_pipeline.skew.job_measures import JOB_MEASURES, job_measures
from audit_pipeline.skew.sums import advertiser_sums
from audit_pipeline.storage.sql import Source

NO_SAMPLE = (
    "This concerns the platform, and no one advertiser. It holds for the ads in this study, which are no random "
    "sample, and for the labels that they were given."
)
_MEASURES = (
    "FROM job_measures WHERE platform = getvariable('platform') AND measure IN getvariable('wanted') ORDER BY ALL"
)


def measured(evidence: Evidence, *measures: str) -> pl.DataFrame:
    return evidence.sql(_MEASURES, wanted=list(measures))


def holding_unselected(evidence: Evidence) -> Callable[[Row], bool]:
    """Whether a row that is a finding is one under `unselected_label` too, and leans the same way."""

    def found(audiences: Source, jobs: Source) -> set[tuple[object, ...]]:
        rows = job_measures(audiences, jobs, evidence.tables.read("baselines"), evidence.settings)
        return set(map(_result, rows.filter("is_finding").iter_rows(named=True)))

    unselected = without_selected_labels(evidence, found)
    return lambda row: unselected is None or _result(row) in unselected


def ads_behind(evidence: Evidence, *scripts: str | Path) -> pl.DataFrame:
    """Rows of `Evidence.compared_ads`, joined to those that the scripts give for an `ad_id` and `country`."""
    given = {name: evidence.tables.files(name) for name in ("ad_audiences", "ad_jobs")}
    return evidence.compared_ads.join(advertiser_sums(*scripts, **given), on=["ad_id", "country"]).sort("ad_id")


def as_difference(row: Row) -> Row:
    """Columns of `findings`."""
    ends = {f"difference{end}": row[f"estimate{end}"] for end in ("", "_low", "_high")}
    return ends | {"q_value": row["q_value"]}


def in_points(row: Row) -> str:
    value, low, high = (100 * row[f"estimate{end}"] for end in ("", "_low", "_high"))
    return f"{value:+.1f} points; 95% interval {low:+.1f} to {high:+.1f}"


def detectable(evidence: Evidence, widths: Sequence[float], part: float, tests: int) -> float:
    """The gap that the best of these tests would find four times in five, from the widths of their intervals."""
    from scipy.special import ndtri

    level = evidence.settings.false_discovery_rate * part / tests
    gap = min(widths) / 2 * (ndtri(level / 2) + ndtri(0.2)) / ndtri(0.025)
    return float(max(gap, evidence.settings.platform_gap))


def _result(row: Row) -> tuple[object, ...]:
    return *(row[name] for name in JOB_MEASURES.key), row["estimate"] > 0
