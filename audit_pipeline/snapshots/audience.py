"""Each ad's audience and targeting, from the best observation that has them."""

import polars as pl

from audit_pipeline.snapshots.observations import best, chosen_records
from audit_pipeline.tables.snapshots import TARGET_COLUMNS


def build_demographics(records: pl.LazyFrame, observations: pl.DataFrame, sources: pl.DataFrame) -> pl.DataFrame:
    names_country = pl.col("cells").list.eval(pl.element().struct.field("country").is_not_null()).list.any()
    return (
        chosen_records(records, best(observations, "demographics"), "cells", "ungrouped_share")
        .join(sources.select("source_sha256", stated_country="country"), on="source_sha256", how="left")
        # The country given on import is only for an audience that names none at all.
        .with_columns(stated_country=pl.when(~names_country).then("stated_country"))
        .explode("cells")
        .unnest("cells")
        .with_columns(country=pl.coalesce("country", "stated_country"))
    )


def build_regions(records: pl.LazyFrame, observations: pl.DataFrame) -> pl.DataFrame:
    return chosen_records(records, best(observations, "regions"), "regions").explode("regions").unnest("regions")


def build_targeting(records: pl.LazyFrame, observations: pl.DataFrame) -> pl.DataFrame:
    targeting = chosen_records(
        records, best(observations, "targeting"), "locations", *(column.name for column in TARGET_COLUMNS)
    )
    places = pl.col("locations").list.len()
    excluded = pl.col("locations").list.eval(pl.element().struct.field("is_excluded").cast(pl.Int64)).list.sum()
    return targeting.with_columns(
        included_locations=pl.when(places > 0).then(places - excluded),
        excluded_locations=pl.when(places > 0).then(excluded),
    )


def build_target_locations(records: pl.LazyFrame, observations: pl.DataFrame) -> pl.DataFrame:
    return (
        chosen_records(records, best(observations, "targeting"), "locations")
        .filter(pl.col("locations").list.len() > 0)
        .with_columns(location_number=pl.int_ranges(1, pl.col("locations").list.len() + 1))
        .explode("locations", "location_number")
        .unnest("locations")
    )
