"""What the job ads' mean hides: how audiences differ between occupations, and with pay."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from audit_pipeline.skew.control import FEW_ADVERTISERS
from audit_pipeline.skew.false_discoveries import OCCUPATION_PAIRS, PAY, family_q_values
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.occupation_pairs import PAIR, occupation_pairs
from audit_pipeline.skew.pay_slopes import PAY_SLOPES, pay_slopes
from audit_pipeline.skew.segregation import INDEX, WORKFORCE_SLOPE, segregation
from audit_pipeline.skew.settings import DEFAULTS, AnalysisSettings
from audit_pipeline.skew.slopes import as_table
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import per_platform
from audit_pipeline.tables.comparisons import (
    AD_SET,
    COUNTRY,
    HEADLINE_GROUP,
    HOLDS_UNSELECTED,
    NOTE,
    Q_VALUE,
    SET_LINEAGE,
    SIZE,
    figure,
    with_interval,
)
from audit_pipeline.tables.schema import Column, Table, count

_PAY_COLUMNS = "ad_jobs.pay_lower ad_jobs.pay_upper ad_jobs.pay_period"

JOB_MEASURES = per_platform(
    Table(
        "job_measures",
        "skew",
        "How the audiences of job ads differ between occupations, and with pay. "
        "One row per country, measure, set of ads, group and pair of occupations.",
        ("country", "measure", "ad_set", "audience_group", "first_occupation", "second_occupation"),
        (
            COUNTRY,
            Column("measure", "text", "What is estimated.", True, (INDEX, WORKFORCE_SLOPE, PAIR, *PAY_SLOPES)),
            AD_SET,
            HEADLINE_GROUP,
            Column("first_occupation", "text", "Of a pair, the code that comes first in the alphabet."),
            Column("second_occupation", "text", "The other."),
            *SIZE,
            *with_interval(
                "estimate",
                "Duncan's index; the slope of delivered on workforce share; the first occupation's share less the "
                "second's; or the change in share for each doubling of pay.",
                signed=True,
            ),
            figure("p_value", "Of a pair or a pay slope: two-sided, for no difference.", "share"),
            Q_VALUE,
            Column("is_finding", "flag", "Whether it is an `occupation_contrast` or `pay_gap` finding.", True),
            count("occupation_groups", "The sub-major groups behind the index or workforce slope.", required=False),
            figure(
                "first_share", "Women's mean share for the first occupation, each advertiser counting once.", "share"
            ),
            figure("second_share", "The same for the second.", "share"),
            Column("pay_currency", "text", "The one in which most advertisers state pay. Other ads are left out."),
            figure("median_pay", "The middle advertiser's pay for a month."),
            figure("pay_spread", "Pay one standard deviation above the mean, over pay as far below it."),
            HOLDS_UNSELECTED,
            replace(NOTE, description="Why the estimate or its interval is missing."),
        ),
        lineage={
            "*_occupation occupation_groups": "ad_audiences.subclasses",
            "first_share second_share": "ad_audiences.female_share PAGES",
            "pay_currency": "ad_jobs.pay_currency ad_jobs.pay_currency_sign",
            "median_pay pay_spread": _PAY_COLUMNS,
            "estimate ?_value is_finding": f"HEADLINES PAGES baselines.share {_PAY_COLUMNS}",
            "holds_unselected": "ad_labels.unselected_label",
            **SET_LINEAGE,
        },
    )
)

_SLOPE_OVER_SPREAD = pl.col("estimate") * pl.col("pay_spread").log(2)
GAP = pl.when(measure=PAIR).then(pl.col("estimate").abs()).otherwise(-_SLOPE_OVER_SPREAD)
"""What `platform_gap` applies to. A steep slope over pay that hardly varies is no gap that matters."""


def job_measures(
    audiences: Source, jobs: Source, baselines: pl.DataFrame, settings: AnalysisSettings = DEFAULTS
) -> pl.DataFrame:
    """From `ad_audiences`, `ad_jobs` and `baselines`."""
    cap = settings.advertiser_cap
    found = [*segregation(audiences, baselines, cap), *occupation_pairs(audiences), *pay_slopes(audiences, jobs, cap)]
    is_few = pl.col("advertisers") < LEAST_ADVERTISERS
    rows = as_table(found, JOB_MEASURES.schema).with_columns(
        pl.when(~is_few).then(pl.col("estimate_low", "estimate_high", "p_value")).name.keep(),
        is_descriptive=is_few,
        note=pl.when(is_few & pl.col("estimate").is_not_null()).then(pl.lit(FEW_ADVERTISERS)).otherwise("note"),
    )
    stands = (pl.col("q_value") <= settings.false_discovery_rate) & (
        pl.col("estimate_low") * pl.col("estimate_high") > 0
    )
    rows = pl.concat([rows.filter(pl.col("p_value").is_null()), *_families(rows.drop_nulls("p_value"))])
    return rows.with_columns(is_finding=(stands & (settings.platform_gap <= GAP)).fill_null(False))


def _families(tests: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for own in tests.partition_by("platform"):
        for measures, part in (([PAIR], OCCUPATION_PAIRS), (PAY_SLOPES, PAY)):
            family = own.filter(pl.col("measure").is_in(measures))
            yield family.with_columns(family_q_values(family["p_value"], part))
