"""Tables of the publish stage. The two that describe a published file are checked before that file is replaced."""

from audit_pipeline.tables.common import per_platform
from audit_pipeline.tables.schema import Column, Table, count

_TABLE_NAME = Column("table_name", "text", "A table in `audit.duckdb`.", required=True)

DATA_DICTIONARY = Table(
    "data_dictionary",
    "publish",
    "What each column means, and which of the paper's variables it holds. One row per table and column.",
    ("table_name", "column_number"),
    (
        _TABLE_NAME,
        Column("column_number", "integer", "The column's place in the table, from 1.", True, bounds=(1, None)),
        Column("column_name", "text", "The column.", required=True),
        Column("column_type", "text", "Its DuckDB type.", required=True),
        Column("description", "text", "What it means.", required=True),
        Column("paper_variable", "text", "The variable of Kingsley et al. 2020 that it holds."),
    ),
)

AUDIT_DUCKDB = Table(
    "audit_duckdb",
    "publish",
    "`audit.duckdb`: every gated table in one file, replaced whole. One row per table in it.",
    ("table_name",),
    (
        _TABLE_NAME,
        Column("data_version", "text", "SHA-256 of its parquet file, or of the list of its parts.", required=True),
        count("parquet_rows", "Rows in the parquet."),
        count("database_rows", "Rows read back from the database."),
    ),
)

REPORT = per_platform(
    Table(
        "report",
        "publish",
        "`report/index.html`: one page that works offline. One row for each line of its class tables, read back.",
        ("label",),
        (
            Column("label", "text", "The class.", required=True),
            Column("shown_ads", "text", "The number of ads, as printed.", required=True),
            Column("shown_female_share", "text", "The mean female share, as printed.", required=True),
        ),
    )
)
