"""Joins on `ad_id`, without hashing every id where that can be spared."""

import polars as pl


def with_ads(rows: pl.DataFrame, ads: pl.DataFrame) -> pl.DataFrame:
    """An inner join, in the order of `rows`, to a table with one row per ad. Most such tables are already in line."""
    if rows["ad_id"].equals(ads["ad_id"]) and set(rows.columns) & set(ads.columns) == {"ad_id"}:
        return rows.hstack(ads.drop("ad_id"))
    return rows.join(ads, on="ad_id", maintain_order="left")
