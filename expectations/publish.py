"""What is published is exactly what passed the earlier gates."""

import json
from collections.abc import Sequence
from typing import cast

import polars as pl

from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.rules import Rule, Tables, equal, unique
from audit_pipeline.publish.report.cell_references import key_text, marked_figures, styled
from audit_pipeline.storage.sql import run_sql
from audit_pipeline.tables.schema import Table
from audit_pipeline.wording import percent


def _against_class_skew(shown: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    rows = tables.read("class_skew", ["platform", "label", "ads", "female_share"]).rows()
    expected = pl.DataFrame(
        [(platform, label, f"{ads:,}", percent(share)) for platform, label, ads, share in rows],
        schema=dict.fromkeys(("platform", "label", "ads", "female_share"), pl.String()),
        orient="row",
    )
    return shown.join(expected, on=["platform", "label"], how="full", coalesce=True)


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


def report_rules(database_tables: Sequence[Table]) -> tuple[Rule, ...]:
    keys = {table.name: table.key for table in database_tables}

    def against_their_cells(shown: pl.DataFrame, tables: Tables) -> pl.DataFrame:
        build = cast(Inputs, tables)
        marked = set(marked_figures((build.scratch / build.study.report.name).read_text(encoding="utf-8")))
        rows = []
        for name in sorted({figure[0] for figure in marked}):
            figures = sorted(figure[1:] for figure in marked if figure[0] == name)
            columns = ", ".join(f'"{c}"' for c in dict.fromkeys((*keys[name], *(figure[0] for figure in figures))))
            # The page prints no advertiser's comparisons, which are most of the rows.
            where = "level <> 'advertiser'" if "level" in keys[name] else "true"
            ads = [json.loads(figure[2])[0] for figure in figures if keys[name][0] == "ad_id"]
            if ads:
                where = "ad_id IN (SELECT unnest(getvariable('printed_ads')))"
            query = f"SELECT {columns} FROM stored WHERE {where}"
            frame = run_sql(query, stored=build.files(name), printed_ads=ads)
            row_of = {key_text(key): row for row, key in enumerate(frame.select(keys[name]).iter_rows())}
            for column, style, key, text in figures:
                held = styled(frame[column][row_of[key]], style) if key in row_of else None
                rows.append((f"{name}.{column} {key}", text, held))
        return pl.DataFrame(rows, schema=dict.fromkeys(("cell", "printed", "held"), pl.String()), orient="row")

    description = "Each figure that the page prints from a table equals that table's cell."
    return (*REPORT, Rule("cells_match", description, (equal("printed", "held"),), against_their_cells, ("cell",)))
