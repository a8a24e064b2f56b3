"""The database and the report."""

import base64
from collections.abc import Sequence

import polars as pl

from audit_pipeline.assets import records
from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.expectations import publish as suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.step import Markdown, Output, Record, Shown
from audit_pipeline.publish import database, dictionary
from audit_pipeline.publish.report.compose import compose_report
from audit_pipeline.snapshots.ad_parts import AD_PARTS
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.tables.publish import AUDIT_DUCKDB, DATA_DICTIONARY, REPORT
from audit_pipeline.tables.schema import Table


def define_publishing(earlier: Sequence[Table]) -> list[Table]:
    """Defines the last three assets, which take in every table before them. Gives the tables of the database."""
    tables = [*(table for table in earlier if table is not AD_PARTS), DATA_DICTIONARY]
    declarations = Record(database.DECLARATIONS, "Every table's columns.", lambda *_: sha256_json(repr(tables)))

    @table_asset(DATA_DICTIONARY, rules=suites.DATA_DICTIONARY, records=[declarations])
    def data_dictionary(build: Inputs) -> pl.DataFrame:
        return dictionary.data_dictionary(tables)

    @table_asset(
        AUDIT_DUCKDB,
        deps=[AD_PARTS.name, *(table.name for table in tables)],
        rules=suites.AUDIT_DUCKDB,
        records=[declarations],
    )
    def audit_duckdb(build: Inputs) -> Output:
        written = build.scratch / build.study.database.name
        return Output(database.publish_database(build, tables, written), {build.study.database: written})

    @table_asset(
        REPORT,
        deps=["audit_duckdb", "class_skew"],
        rules=suites.report_rules(tables),
        records=[records.PRINTED_SETTINGS],
    )
    def report(build: Inputs) -> Output:
        written, composed = build.scratch / build.study.report.name, compose_report(build.study)
        metadata: dict[str, Shown] = {"result": composed.verdict}
        metadata |= {subject: _images(charts) for subject, charts in composed.charts.items() if charts}
        return Output(composed.write(written), {build.study.report: written}, metadata)

    return tables


def _images(charts: dict[str, str]) -> Markdown:
    encoded = {caption: base64.b64encode(svg.encode()).decode() for caption, svg in charts.items()}
    return Markdown(
        "".join(f"{text}\n\n![{text}](data:image/svg+xml;base64,{svg})\n\n" for text, svg in encoded.items())
    )
