"""Each ad's audience, with the country that its file gives where the audience names none."""

import polars as pl

from audit_pipeline.raw.countries import placed
from audit_pipeline.snapshots import SQL
from audit_pipeline.snapshots.observations import Sql


def ad_demographics(sql: Sql, sources: pl.DataFrame) -> pl.DataFrame:
    given = sources.select("source_sha256", pl.when(pl.col("requested_at").is_null()).then("country"))
    # Regions are read only to test a country that was given on import.
    regions = "regions" if given["country"].count() else "[]::STRUCT(region TEXT, share DOUBLE)[] AS regions"
    records = sql(f"SELECT source_sha256, position, ad_id, reason, searched_countries, {regions} FROM records")
    audiences = sql(SQL / "ad_demographics.sql", placed=placed(records.lazy(), given))
    # This is a study's longest table. Unnested here, an ad's rows share one copy of its id and its source's hash.
    return audiences.sort("ad_id").explode("cells").unnest("cells")
