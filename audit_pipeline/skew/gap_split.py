"""Splits each gap to the population into what the advertiser chose and what happened after (Ali et al. 2019)."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from audit_pipeline.skew.audiences import GROUPS
from audit_pipeline.skew.baselines import baseline_for, fixed_baseline_note, population_cells
from audit_pipeline.skew.eligible import TARGET, admitted_part, eligible_shares
from audit_pipeline.skew.estimates import (
    MEAN_UNKNOWN_SHARE,
    as_rows,
    clustered,
)
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, quietly
from audit_pipeline.skew.platforms import by_platform
from audit_pipeline.skew.settings import DEFAULTS, AnalysisSettings
from audit_pipeline.skew.sums import SQL, advertiser_sums, group_sums, in_batches
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import per_platform
from audit_pipeline.tables.comparisons import (
    AUDIENCE_GROUP,
    AUDIENCE_GROUPS,
    DIMENSION,
    NOTE,
    SCOPE,
    SCOPE_KEY,
    SET_LINEAGE,
    SIZE,
    UNKNOWN_SHARE,
    figure,
    with_interval,
)
from audit_pipeline.tables.schema import Column, Table


def _gap(name: str, description: str) -> tuple[Column, ...]:
    point, low, high = with_interval(name, description, signed=True)
    return (
        point,
        figure(f"{name}_least", "The least that it can be, where target ages cut across a band.", signed=True),
        figure(f"{name}_most", "The most that it can be.", signed=True),
        replace(low, description="Lower end of a 95% interval around those bounds, by advertiser."),
        high,
    )


GAP_SPLIT = per_platform(
    Table(
        "gap_split",
        "skew",
        "Each gap to the population, split into targeting and what followed. "
        "One row per set of ads, country and group.",
        (*SCOPE_KEY, "dimension", "audience_group"),
        (
            *SCOPE,
            DIMENSION,
            AUDIENCE_GROUP,
            *SIZE,
            figure("population_share", "The group's share of adult residents.", "share"),
            figure("eligible_share", "Its mean share of the residents whom the ads' ages and gender let in.", "share"),
            figure("delivered_share", "Its mean share of the audience.", "share"),
            UNKNOWN_SHARE,
            *_gap("targeting_gap", "Eligible less population: what the advertiser is known to have chosen."),
            *_gap("delivery_gap", "Delivered less eligible. It includes targeting that is not disclosed."),
            NOTE,
        ),
        lineage={
            "population_share": "baselines.share",
            "delivered_share": "CELLS HEADLINES PAGES",
            "eligible_share targeting_gap*": "TARGETS PAGES baselines.share",
            "delivery_gap*": "CELLS HEADLINES TARGETS PAGES baselines.share",
            **SET_LINEAGE,
        },
    )
)


def gap_split(
    audiences: Source, targeting: Source, baselines: pl.DataFrame, settings: AnalysisSettings = DEFAULTS
) -> Iterator[pl.DataFrame]:
    """Some sets of ads at a time."""
    sums = advertiser_sums(SQL / "gap_split.sql", ad_audiences=audiences, ad_targeting=targeting)
    for batch in in_batches(sums, ("platform", *SCOPE_KEY)):
        yield _split(batch, baselines, settings.advertiser_cap)


@by_platform
@quietly
def _split(sums: pl.DataFrame, baselines: pl.DataFrame, cap: int) -> pl.DataFrame:
    targets = sums.select("country", *TARGET).unique(maintain_order=True).with_row_index("target")
    target = sums.join(targets, on=["country", *TARGET], nulls_equal=True, maintain_order="left")["target"].to_numpy()
    bounds = eligible_shares(admitted_part(targets), population_cells(baselines, targets["country"]))
    ads, reached = sums["ads"].to_numpy()[:, None], group_sums(sums, AUDIENCE_GROUPS)
    mean = partial(clustered(sums, SCOPE_KEY, unknown_share=MEAN_UNKNOWN_SHARE).estimate, cap=cap)
    delivered = mean(reached)
    population = baseline_for(baselines, "population", delivered.sets)
    even, least, most = (mean(bound[target] * ads) for bound in bounds)
    # An interval is for shares, so each ad's gap is moved into 0 to 1 and back.
    after_least, after_most = (
        mean((reached + (1 - bound[target]) * ads) / 2).interval() for bound in (bounds[2], bounds[1])
    )
    figures = {
        "population_share": population,
        "eligible_share": even.mean,
        "delivered_share": delivered.mean,
        "targeting_gap": even.mean - population,
        "targeting_gap_least": least.mean - population,
        "targeting_gap_most": most.mean - population,
        "targeting_gap_low": least.interval().low - population,
        "targeting_gap_high": most.interval().high - population,
        "delivery_gap": delivered.mean - even.mean,
        "delivery_gap_least": delivered.mean - most.mean,
        "delivery_gap_most": delivered.mean - least.mean,
        "delivery_gap_low": 2 * after_least.low - 1,
        "delivery_gap_high": 2 * after_most.high - 1,
    }
    return as_rows(delivered.sets, GROUPS, figures).with_columns(
        is_descriptive=pl.col("advertisers") < LEAST_ADVERTISERS,
        note=fixed_baseline_note("population", pl.col("population_share").is_null()),
    )
