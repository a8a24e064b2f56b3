"""Whether the results across advertisers that are no findings hold without the selected labels too."""

from collections.abc import Callable, Sequence

import polars as pl

from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.skew.country_differences import COUNTRY_DIFFERENCES, DIFFERS, country_differences
from audit_pipeline.skew.findings.evidence import Evidence
from audit_pipeline.skew.findings.unselected import without_selected_labels
from audit_pipeline.skew.job_measures import JOB_MEASURES, job_measures
from audit_pipeline.skew.payers import AUDIENCES, audiences, with_payers
from audit_pipeline.skew.segregation import INDEX, WORKFORCE_SLOPE
from audit_pipeline.skew.settings import AnalysisSettings
from audit_pipeline.storage.sql import Source

INPUTS = (*AUDIENCES, "ads", "ad_labels", "ad_jobs", "ad_topics")


def checked_country_differences(tables: Inputs, settings: AnalysisSettings) -> pl.DataFrame:
    """A difference holds if it is found again, in the same direction."""

    def measure(ads: Source, jobs: Source) -> pl.DataFrame:
        return country_differences(ads, settings.advertiser_cap)

    holds = pl.col("difference") * pl.col("difference_again") > 0
    return _checked(tables, settings, measure, COUNTRY_DIFFERENCES.key, DIFFERS, holds)


def checked_job_measures(tables: Inputs, settings: AnalysisSettings) -> pl.DataFrame:
    """A slope or index holds if its interval takes in the other estimate, and a clear sign stays clear."""

    def measure(ads: Source, jobs: Source) -> pl.DataFrame:
        return job_measures(ads, jobs, tables.read("baselines"), settings)

    low, high = pl.col("estimate_low"), pl.col("estimate_high")
    holds = (
        pl.col("estimate_again").is_between(low, high)
        & ((low <= 0) | (pl.col("estimate_low_again") > 0))
        & ((high >= 0) | (pl.col("estimate_high_again") < 0))
    )
    is_stated = pl.col("measure").is_in([INDEX, WORKFORCE_SLOPE]) & low.is_not_null()
    return _checked(tables, settings, measure, JOB_MEASURES.key, is_stated, holds)


def _checked(
    tables: Inputs,
    settings: AnalysisSettings,
    measure: Callable[[Source, Source], pl.DataFrame],
    key: Sequence[str],
    is_stated: pl.Expr,
    holds: pl.Expr,
) -> pl.DataFrame:
    """Fills `holds_unselected` where a row `is_stated`. In `holds`, a column of the repeat ends in `_again`."""
    rows = measure(audiences(tables), tables.files("ad_jobs"))
    repeats = [rows.clear()]
    for platform in rows.filter(is_stated)["platform"].unique():
        repeat = without_selected_labels(Evidence(with_payers(tables), platform, settings), measure)
        repeats.append((rows if repeat is None else repeat).filter(platform=platform))
    again = pl.concat(repeats).with_columns(is_stated_again=is_stated)
    both = rows.join(again, on=key, how="left", nulls_equal=True, suffix="_again")
    holds = (pl.col("is_stated_again") & holds).fill_null(False)
    return both.with_columns(holds_unselected=pl.when(is_stated).then(holds)).select(rows.columns)
