"""One row per ad."""

import polars as pl

from audit_pipeline.snapshots.observations import RECORD_KEY, best, chosen_records
from audit_pipeline.tables.snapshots import DETAIL_COLUMNS, TEXT_COLUMNS

_ADDRESS = r"""(?i)\b((?:https?://|www\.)[\p{L}\p{N}][\p{L}\p{N}\-._~:/?#@!$&*+,;=%]*[\p{L}\p{N}/=])"""
_HOST = r"^(?:https?://)?(?:www\.)?((?:[\p{L}\p{N}-]+\.)+\p{L}{2,})(?:[/:?#\n]|$)"


def build_ads(records: pl.LazyFrame, observations: pl.DataFrame, sources: pl.DataFrame) -> pl.DataFrame:
    """Each part comes whole from one observation, so a date that is absent there is not filled from an older one."""
    seen = (
        observations.group_by("ad_id")
        .agg(
            pl.col("search_terms").drop_nulls(),
            pl.col("declared_categories").explode().drop_nulls(),
            observations=pl.len(),
        )
        .with_columns(pl.col("search_terms", "declared_categories").list.unique().list.sort())
    )
    # An ad with no text anywhere takes its status, and any caption, from its best observation.
    text_first = observations.with_columns(rank=pl.col("rank") + pl.when("has_text").then(0).otherwise(pl.len()))
    text = chosen_records(records, best(text_first), *(column.name for column in TEXT_COLUMNS))
    details = chosen_records(records, best(observations, "details"), *(column.name for column in DETAIL_COLUMNS))
    ads = (
        chosen_records(records, best(observations), "eu_total_reach")
        .join(sources.select("source_sha256", "requested_at", "is_synthetic"), on="source_sha256", how="left")
        .join(seen, on="ad_id", how="left")
        .join(text.rename({name: f"text_{name}" for name in RECORD_KEY}), on="ad_id", how="left")
        .join(details.rename({name: f"details_{name}" for name in RECORD_KEY}), on="ad_id", how="left")
        .with_columns(embedded_url=pl.col("text").str.extract(_ADDRESS))
    )
    is_in_library = ~pl.col("is_synthetic") & pl.col("ad_id").str.contains(r"^[0-9]+$")
    return ads.with_columns(
        funder=pl.coalesce("byline", "payer"),
        site=pl.coalesce(
            pl.col(name).str.to_lowercase().str.extract(_HOST) for name in ("link_caption", "embedded_url")
        ),
        library_url=pl.when(is_in_library).then("https://www.facebook.com/ads/library/?id=" + pl.col("ad_id")),
    )
