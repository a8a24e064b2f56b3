"""One row per ad."""

import polars as pl

from audit_pipeline.snapshots.observations import RECORD_KEY
from audit_pipeline.tables.snapshots import PARTS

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
    ranked = observations.select(*RECORD_KEY, "rank", *(f"has_{part}" for part in PARTS))
    columns = [name for _, names in PARTS.values() for name in names]
    observed = (
        records.select("ad_id", *RECORD_KEY, "eu_total_reach", *columns).join(ranked.lazy(), on=RECORD_KEY).collect()
    )
    ads = (
        observed.filter(rank=1)
        .select("ad_id", *RECORD_KEY, "eu_total_reach")
        .join(sources.select("source_sha256", "requested_at", "is_synthetic"), on="source_sha256", how="left")
        .join(seen, on="ad_id", how="left")
    )
    for part, (_, names) in PARTS.items():
        # Where no observation has the part, the best one still gives what it has, such as the reason for no text.
        order = pl.col("rank") + pl.when(f"has_{part}").then(0).otherwise(observed.height)
        chosen = observed.select(
            "ad_id", *names, *(pl.col(name).alias(f"{part}_{name}") for name in RECORD_KEY), order=order
        )
        ads = ads.join(
            chosen.filter(pl.col("order") == pl.col("order").min().over("ad_id")).drop("order"), on="ad_id", how="left"
        )
    ads = ads.with_columns(embedded_url=pl.col("text").str.extract(_ADDRESS))
    is_in_library = ~pl.col("is_synthetic") & pl.col("ad_id").str.contains(r"^[0-9]+$")
    return ads.with_columns(
        funder=pl.coalesce("byline", "payer"),
        site=pl.coalesce(
            pl.col(name).str.to_lowercase().str.extract(_HOST) for name in ("link_caption", "embedded_url")
        ),
        platform=pl.col("ad_id").str.extract(r"^(\w+):").fill_null("meta"),
        library_url=pl.when(is_in_library).then("https://www.facebook.com/ads/library/?id=" + pl.col("ad_id")),
    )
