"""The make-up of each ad's audience (Kingsley et al. 2020)."""

import polars as pl

from audit_pipeline.skew.exact import DECIMALS, exact_sum
from audit_pipeline.tables.common import AGES, GENDERS, TIE

NEARLY_ALL = 0.99

# Above rounding error, and below one person in the largest possible audience.
_TIE_WITHIN = 1e-11


def cell_shares(demographics: pl.DataFrame) -> pl.DataFrame:
    """Each ad's share by gender and age, with countries added together."""
    return demographics.group_by("ad_id", "gender", "age").agg(share=exact_sum(pl.col("share")))


def ad_skew(demographics: pl.DataFrame) -> pl.DataFrame:
    share, gender, age = pl.col("share"), pl.col("gender"), pl.col("age")
    sums = demographics.group_by("ad_id").agg(
        *(exact_sum(share * (gender == name)).round(DECIMALS).alias(f"{name}_share") for name in GENDERS),
        *(exact_sum(share * (age == band)).alias(f"age {band}") for band in AGES),
        pl.col("ungrouped_share", "source_sha256", "position").first(),
        reach=pl.when(pl.col("reach").count() > 0).then(pl.col("reach").sum()),
        cells=pl.len(),
    )
    by_gender = {name: pl.col(f"{name}_share") for name in GENDERS}
    by_age = {band: pl.col(f"age {band}") for band in AGES}
    from_45 = by_age["45-54"] + by_age["55-64"] + by_age["65+"]
    return sums.join(_top_cells(demographics), on="ad_id", how="left").with_columns(
        top_gender=_largest(by_gender),
        top_age=_largest(by_age),
        only_gender=_first_at_least(by_gender, 1),
        nearly_only_gender=_first_at_least(by_gender, NEARLY_ALL),
        age_40_plus_share_low=from_45.round(DECIMALS),
        age_40_plus_share_high=(from_45 + by_age["35-44"] + by_age["unknown"]).round(DECIMALS),
    )


def _top_cells(demographics: pl.DataFrame) -> pl.DataFrame:
    def agreed(name: str) -> pl.Expr:
        return pl.when(pl.col(name).n_unique() == 1).then(pl.col(name).first()).otherwise(pl.lit(TIE))

    return (
        cell_shares(demographics)
        .filter(pl.col("share") >= pl.col("share").max().over("ad_id") - _TIE_WITHIN)
        .group_by("ad_id")
        .agg(
            top_cell_share=pl.col("share").max().round(DECIMALS),
            top_cell_gender=agreed("gender"),
            top_cell_age=agreed("age"),
        )
    )


def _largest(shares: dict[str, pl.Expr]) -> pl.Expr:
    least = pl.max_horizontal(shares.values()) - _TIE_WITHIN
    leaders = pl.sum_horizontal(share >= least for share in shares.values())
    return pl.when(leaders > 1).then(pl.lit(TIE)).otherwise(_first_at_least(shares, least))


def _first_at_least(shares: dict[str, pl.Expr], least: pl.Expr | float) -> pl.Expr:
    return pl.coalesce(pl.when(share >= least).then(pl.lit(name)) for name, share in shares.items())
