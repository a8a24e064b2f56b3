"""Good snapshots lose no record, invent no ad, and make sense."""

import polars as pl

from audit_pipeline.expectations.common import has_parent, same_ads_as, shares_sum_to_one
from audit_pipeline.gate.rules import Rule, Tables, at_least, equal, one_of, unique
from audit_pipeline.tables.common import AGES, META, PLATFORM_OF_AD

_FROM_A_RECORD = has_parent("observations", "ad_id", "source_sha256", "position")
_OF_AN_AD = has_parent("ads", "ad_id")


def _rows_per_source(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    return frame.group_by("source_sha256").agg(pl.len().alias(name))


def _accounts(observations: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    return (
        tables.read("sources")
        .filter(status="active")
        .select("source_sha256", "records")
        .join(
            tables.sql("SELECT source_sha256, count(*) AS accepted FROM observations GROUP BY ALL"),
            on="source_sha256",
            how="full",
            coalesce=True,
        )
        .join(_rows_per_source(tables.read("rejected_records"), "rejected"), on="source_sha256", how="left")
        .fill_null(0)
        .with_columns(accepted_plus_rejected=pl.col("accepted") + pl.col("rejected"))
    )


def _text_faults(ads: pl.DataFrame, _: Tables) -> pl.DataFrame:
    has_words = pl.any_horizontal(pl.col("text", "link_title", "link_description").is_not_null())
    return ads.select(
        "ad_id",
        has_words=has_words,
        is_marked_present=pl.col("text_status") == "present",
        is_page_zero=pl.col("page_id").str.contains("^0+$"),
    )


def _counts_against_shares(cells: pl.DataFrame, _: Tables) -> pl.DataFrame:
    """Each person weighs the same, and all weigh 1. Plain aggregates, so that the long table is never copied."""
    weight = (pl.col("share") / pl.col("reach")).fill_nan(None)
    ads = (
        cells.lazy()
        .filter(pl.col("reach").is_not_null())
        .select("ad_id", "reach", weight=weight)
        .group_by("ad_id")
        .agg(least=pl.col("weight").min(), most=pl.col("weight").max(), total=pl.col("reach").sum())
    )
    fits = pl.all_horizontal((pl.col("least", "most") * pl.col("total") - 1).abs() < 1e-9)
    return ads.select("ad_id", shares_follow_counts=fits.fill_null(False)).collect(engine="streaming")


REJECTED_RECORDS = (has_parent("sources", "source_sha256"),)

OBSERVATIONS = (
    Rule(
        "records_add_up",
        "In each active source, records read = observations + rejected records.",
        (equal("records", "accepted_plus_rejected"),),
        _accounts,
        ("source_sha256",),
        across_parts=True,
    ),
    Rule("ranked", "No two observations of an ad have the same rank.", (unique("ad_id", "rank"),)),
)

ADS = (
    same_ads_as("observations", "Every observed ad is here, and no other."),
    _FROM_A_RECORD,
    Rule("stop_not_before_start", "No ad stops before it starts.", (at_least("stopped_at", "started_at"),)),
    Rule(
        "ranges_in_order",
        "No upper bound is below its lower bound.",
        tuple(at_least(f"{name}_upper", f"{name}_lower") for name in ("spend", "impressions", "audience_size")),
    ),
    Rule(
        "unknown_stays_unknown",
        "The text's status matches the text, and page id 0 is not an advertiser.",
        (equal("has_words", "is_marked_present"), one_of("is_page_zero", False)),
        _text_faults,
    ),
)

AD_DEMOGRAPHICS = (
    same_ads_as("observations", "Every ad observed with demographics is here.", pl.col("has_demographics")),
    _OF_AN_AD,
    _FROM_A_RECORD,
    shares_sum_to_one("ad_id"),
    Rule(
        "own_bands",
        "Only another platform's ads have age bands that are not Meta's.",
        (one_of("is_metas", False),),
        lambda frame, _: frame.filter(~pl.col("age").is_in(AGES)).with_columns(is_metas=PLATFORM_OF_AD == META),
    ),
    Rule(
        "shares_follow_counts",
        "Where there are counts, each share is its count's part of the ad's total.",
        (one_of("shares_follow_counts", True),),
        _counts_against_shares,
        ("ad_id",),
    ),
)

AD_REGIONS = (
    same_ads_as("observations", "Every ad observed with regions is here.", pl.col("has_regions")),
    _OF_AN_AD,
    _FROM_A_RECORD,
    shares_sum_to_one("ad_id"),
)

AD_TARGETING = (
    same_ads_as("observations", "Every ad observed with targeting is here.", pl.col("has_targeting")),
    _OF_AN_AD,
    _FROM_A_RECORD,
    Rule("ages_in_order", "The oldest age is not below the youngest.", (at_least("target_age_max", "target_age_min"),)),
)

AD_TARGET_LOCATIONS = (has_parent("ad_targeting", "ad_id", "source_sha256", "position"),)
