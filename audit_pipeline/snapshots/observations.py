"""Ranks the observations of each ad, and lists the records that are none."""

import polars as pl

from audit_pipeline.tables.snapshots import PARTS, TARGET_COLUMNS

RECORD_KEY = ["source_sha256", "position"]

_BEST_FIRST = ["requested_at", "reach", "impressions_lower", *RECORD_KEY]


def rank_observations(records: pl.LazyFrame, sources: pl.DataFrame) -> pl.DataFrame:
    """The order depends on what was observed, never on when or in which order it was imported."""
    counted = pl.col("cells").list.eval(pl.element().struct.field("reach")).list.sum()
    # An imported file may hold pages of several searches; a pulled one is of a single query.
    queries = sources.select(
        "source_sha256",
        "requested_at",
        query_terms=pl.when(pl.col("requested_at").is_not_null()).then("search_terms"),
        query_categories=pl.col("declared_categories").fill_null([]),
    )
    return (
        records.filter(pl.col("reason").is_null())
        .select(
            *RECORD_KEY,
            "place",
            "ad_id",
            "search_terms",
            "declared_categories",
            "impressions_lower",
            reach=pl.coalesce("eu_total_reach", pl.when(counted > 0).then(counted)),
            has_text=pl.col("text_status") == "present",
            has_page=pl.col("page_id").is_not_null(),
            has_dates=_any_known(*PARTS["dates"][1]),
            has_funder=_any_known(*PARTS["funder"][1]),
            has_ranges=_any_known("spend_lower", "impressions_lower", "audience_size_lower"),
            has_placement=_any_known(*PARTS["placement"][1]),
            has_demographics=pl.col("cells").list.len() > 0,
            has_regions=pl.col("regions").list.len() > 0,
            has_targeting=pl.any_horizontal(
                pl.col("locations").list.len() > 0, *(pl.col(column.name).is_not_null() for column in TARGET_COLUMNS)
            ),
        )
        .collect()
        .join(queries, on="source_sha256", how="left")
        .with_columns(
            pl.coalesce("search_terms", "query_terms"),
            pl.col("declared_categories").list.concat("query_categories").list.unique().list.sort(),
        )
        .sort(_BEST_FIRST, descending=True, nulls_last=True)
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("ad_id"))
    )


def _any_known(*names: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(name).is_not_null() for name in names)


def best(observations: pl.DataFrame, part: str) -> pl.DataFrame:
    """The key of each ad's best observation among those that have this part."""
    having = observations.select("ad_id", "rank", *RECORD_KEY).filter(observations[f"has_{part}"])
    return having.sort("rank").unique("ad_id", keep="first").select(RECORD_KEY)


def chosen_records(records: pl.LazyFrame, chosen: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return records.select("ad_id", *RECORD_KEY, *columns).join(chosen.lazy(), on=RECORD_KEY, how="semi").collect()


def rejected_records(records: pl.LazyFrame, sources: pl.DataFrame) -> pl.DataFrame:
    names = sources.select("source_sha256", file_name=pl.col("file_names").list.first())
    rejected = records.filter(pl.col("reason").is_not_null()).select(*RECORD_KEY, "place", "ad_id", "reason")
    return rejected.collect().join(names, on="source_sha256", how="left")
