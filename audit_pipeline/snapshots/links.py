"""Where an ad leads. DuckDB's patterns know word boundaries only in ASCII, so these are polars'."""

import polars as pl

_ADDRESS = r"""(?i)\b((?:https?://|www\.)[\p{L}\p{N}][\p{L}\p{N}\-._~:/?#@!$&*+,;=%]*[\p{L}\p{N}/=])"""
_HOST = r"^(?:https?://)?(?:www\.)?((?:[\p{L}\p{N}-]+\.)+\p{L}{2,})(?:[/:?#\n]|$)"


def with_links(ads: pl.DataFrame) -> pl.DataFrame:
    """Adds `embedded_url` and `site`. The patterns are slow, so they are given only distinct texts that may match."""
    likely = pl.when(pl.col("text").str.contains_any(["http", "www."], ascii_case_insensitive=True)).then("text")
    addresses = _by_distinct_value(ads.select(likely).to_series(), pl.first().str.extract(_ADDRESS))
    return ads.with_columns(embedded_url=addresses, site=pl.coalesce(_host(ads["link_caption"]), _host(addresses)))


def _host(addresses: pl.Series) -> pl.Series:
    return _by_distinct_value(addresses, pl.first().str.to_lowercase().str.extract(_HOST))


def _by_distinct_value(values: pl.Series, derived: pl.Expr) -> pl.Series:
    distinct = values.drop_nulls().unique().to_frame("value").with_columns(derived=derived)
    return values.to_frame("value").join(distinct, "value", "left", maintain_order="left")["derived"]
