"""What is published is exactly what passed the earlier gates."""

import polars as pl

from audit_pipeline.gate.rules import Rule, Tables, equal, unique
from audit_pipeline.wording import percent


def _against_class_skew(shown: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    rows = tables.read("class_skew", ["label", "ads", "female_share"]).rows()
    expected = pl.DataFrame(
        [(label, f"{ads:,}", percent(share)) for label, ads, share in rows],
        schema=dict.fromkeys(("label", "ads", "female_share"), pl.String()),
        orient="row",
    )
    return shown.join(expected, on="label", how="full", coalesce=True)


DATA_DICTIONARY = (Rule("one_entry_per_column", "No column is listed twice.", (unique("table_name", "column_name"),)),)

AUDIT_DUCKDB = (
    Rule(
        "all_rows_loaded", "Each table has as many rows as its parquet file.", (equal("database_rows", "parquet_rows"),)
    ),
)

REPORT = (
    Rule(
        "figures_match",
        "The page's class table shows the figures in `class_skew`.",
        (equal("shown_ads", "ads"), equal("shown_female_share", "female_share")),
        _against_class_skew,
    ),
)
