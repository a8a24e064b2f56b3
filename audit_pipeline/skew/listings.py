"""Lists of ads, wide enough to read without a join."""

import polars as pl

from audit_pipeline.tables.common import GENDERS

_ORIGIN = ["source_sha256", "position"]


def class_ads(
    label: str,
    ads: pl.DataFrame,
    labels: pl.DataFrame,
    times: pl.DataFrame,
    skew: pl.DataFrame,
    targeting: pl.DataFrame,
) -> pl.DataFrame:
    listing = labels.filter(label=label).drop("declared_categories").join(ads, on="ad_id")
    for part in (times, skew.drop(_ORIGIN), targeting.drop(_ORIGIN)):
        listing = listing.join(part, on="ad_id", how="left")
    return listing


def single_gender_ads(
    ads: pl.DataFrame, labels: pl.DataFrame, skew: pl.DataFrame, targeting: pl.DataFrame
) -> pl.DataFrame:
    return (
        skew.drop_nulls("nearly_only_gender")
        .with_columns(
            gender="nearly_only_gender",
            share=pl.max_horizontal(f"{gender}_share" for gender in GENDERS),
            is_exact=pl.col("only_gender").is_not_null(),
        )
        .join(labels, on="ad_id")
        .join(ads.drop(_ORIGIN), on="ad_id")
        .join(targeting.drop(_ORIGIN), on="ad_id", how="left")
    )
