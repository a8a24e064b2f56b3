"""Association rules of the form "ads of this subclass under-reach that group"."""

from dataclasses import replace

import polars as pl

from audit_pipeline.skew.audiences import named_groups
from audit_pipeline.skew.baselines import fixed_baseline_note
from audit_pipeline.skew.estimates import (
    Estimate,
    as_rows,
    estimate,
)
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, quietly
from audit_pipeline.skew.measures import FOUR_FIFTHS
from audit_pipeline.skew.platforms import by_platform
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import LABEL, per_platform
from audit_pipeline.tables.comparisons import (
    AUDIENCE_GROUP,
    COUNTRY,
    DIMENSION,
    DIMENSIONS,
    NOTE,
    SET_LINEAGE,
    SIZE,
    SUBCLASS,
    figure,
    with_interval,
)
from audit_pipeline.tables.schema import Table, count

SUBCLASS_RULES = per_platform(
    Table(
        "subclass_rules",
        "skew",
        "'Ads of this subclass under-reach that group': by four fifths of its part of the population. "
        "One row per country and rule.",
        ("label", "subclass", "country", "dimension", "audience_group"),
        (
            LABEL,
            replace(SUBCLASS, required=True),
            COUNTRY,
            DIMENSION,
            AUDIENCE_GROUP,
            *SIZE,
            count("under_reaching_ads", "The subclass's ads that under-reach the group.", required=False),
            figure("support", "Their part of all the country's compared ads, of any class.", "share"),
            *with_interval("confidence", "Their part of the subclass's ads.", "share"),
            figure("base_rate", "The part of all the country's compared ads that under-reach the group.", "share"),
            figure("lift", "Confidence over that base rate."),
            NOTE,
        ),
        lineage={
            "under_reaching_ads support confidence base_rate lift": "CELLS ad_audiences.female_share baselines.share",
            **SET_LINEAGE,
        },
    )
)

_GROUPS = (*DIMENSIONS["gender"], *DIMENSIONS["age"])


def subclass_rules(audiences: Source, baselines: pl.DataFrame) -> pl.DataFrame:
    """An ad under-reaches a group that has under four fifths of its share of adult residents."""
    return _rules(
        advertiser_sums(SQL / "subclass_rules.sql", ad_audiences=audiences, baselines=baselines, least_rate=FOUR_FIFTHS)
    )


@by_platform
@quietly
def _rules(sums: pl.DataFrame) -> pl.DataFrame:
    def under_reaching(rows: pl.DataFrame, *by: str) -> Estimate:
        return estimate(rows, by, rows.select(f"under {group}" for group in _GROUPS).to_numpy())

    own = under_reaching(sums.drop_nulls("subclass"), "label", "subclass", "country")
    everyone = under_reaching(sums.filter(pl.col("subclass").is_null()), "country").matching(own.sets, ["country"])
    hits = own.mean * own.sets["ads"].to_numpy()[:, None]
    figures = {
        "under_reaching_ads": hits.round(),
        "support": hits / everyone.sets["ads"].to_numpy()[:, None],
        **own.interval().columns("confidence"),
        "base_rate": everyone.mean,
        "lift": own.mean / everyone.mean,
    }
    return as_rows(own.sets, named_groups(_GROUPS), figures).with_columns(
        pl.col("under_reaching_ads").cast(pl.Int64),
        is_descriptive=pl.col("advertisers") < LEAST_ADVERTISERS,
        note=pl.when(pl.col("base_rate") == 0)
        .then(pl.lit("No ad in this country under-reaches the group, so there is no lift."))
        .otherwise(fixed_baseline_note("population", pl.col("base_rate").is_null())),
    )
