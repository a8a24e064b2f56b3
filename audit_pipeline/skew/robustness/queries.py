"""Which queries each ad owes its place in the study to."""

import polars as pl


def finding_queries(ad_queries: pl.DataFrame, observations: pl.DataFrame) -> pl.DataFrame:
    """`ad_id`, `query` and `is_control`. An imported file that names no search gives a NULL query.

    Queries that differ only in their list of pages count as one.
    """
    kind, terms = pl.col("kind"), pl.col("search_terms")
    asked = (
        pl.when(kind == "terms").then(terms).when(kind == "category").then("ad_type").otherwise("(" + kind + " query)")
    )
    collected = ad_queries.select("ad_id", query=pl.col("country") + ": " + asked, is_control=kind == "control")
    imported = observations.join(ad_queries, on="source_sha256", how="anti")
    return pl.concat([collected, imported.select("ad_id", query=terms, is_control=False)]).unique()
