"""Ads that the archive has stopped returning."""

import polars as pl

from audit_pipeline.snapshots.observations import RECORD_KEY

_SEARCH = ["query_id", "window_start", "window_end"]
_SAME_SEARCH = [*_SEARCH, "origin"]


def vanished_ads(
    slices: pl.DataFrame, found: pl.DataFrame, sources: pl.DataFrame, rejected: pl.DataFrame
) -> pl.DataFrame:
    """Only a pull that reached its end, and all of whose pages and ad ids were read, can show an absence."""
    pages = slices.select("pull_id", source_sha256="source_sha256s").explode("source_sha256").drop_nulls()
    readable = sources.filter(status="active").join(
        rejected.filter(pl.col("ad_id").is_null()), on="source_sha256", how="anti"
    )
    telling = (
        slices.filter(status="complete")
        .join(pages.join(readable, on="source_sha256", how="anti"), on="pull_id", how="anti")
        .select(*_SAME_SEARCH, missing_at="requested_at", missing_pull_id="pull_id")
    )
    sighting = ["ad_id", "pull_id", *RECORD_KEY]
    set_aside = rejected.drop_nulls("ad_id").join(pages, on="source_sha256")
    last_seen = (
        pl.concat([found.select(sighting), set_aside.select(sighting)])
        .join(slices.select("pull_id", *_SAME_SEARCH, last_seen_at="requested_at"), on="pull_id")
        .with_columns(last_seen_anywhere_at=pl.col("last_seen_at").max().over("ad_id"))
        .join(found, on=sighting, how="semi")
        .sort("last_seen_at", "pull_id")
        .unique(["ad_id", *_SEARCH], keep="last")
    )
    return (
        last_seen.join(telling, on=_SAME_SEARCH, nulls_equal=True)
        .filter(pl.col("missing_at") > pl.col("last_seen_anywhere_at"))
        .with_columns(pulls_without=pl.len().over("ad_id", *_SEARCH))
        .sort("missing_at", "missing_pull_id")
        .unique(["ad_id", *_SEARCH], keep="first")
    )
