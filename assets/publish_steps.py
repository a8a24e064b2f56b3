"""The database and the report."""

import base64

import polars as pl

from audit_pipeline.assets.steps import Steps
from audit_pipeline.expectations import publish as publish_rules
from audit_pipeline.gate.step import Inputs, Link, Markdown, Product, Shown
from audit_pipeline.publish import database, dictionary, report
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables import publish


def publish_steps(earlier: Steps) -> Steps:
    steps = Steps()

    @steps.add(publish.DATA_DICTIONARY, "", publish_rules.DATA_DICTIONARY)
    def _data_dictionary(build: Inputs) -> pl.DataFrame:
        return dictionary.data_dictionary(database_tables)

    database_tables = [known.table for known in (*earlier.values(), *steps.values())]

    @steps.add(publish.AUDIT_DUCKDB, " ".join((*earlier, *steps)), publish_rules.AUDIT_DUCKDB)
    def _audit_duckdb(build: Inputs) -> Product:
        written = build.scratch / "audit.duckdb"
        contents = database.write_database({table: build.path(table.name) for table in database_tables}, written)
        return Product(contents, {build.study.database: written})

    @steps.add(
        publish.REPORT, "audit_duckdb class_skew", publish_rules.report_rules(database_tables), _settings_version
    )
    def _report(build: Inputs) -> Product:
        written, composed = build.scratch / build.study.report.name, report.compose_report(build.study)
        metadata: dict[str, Shown] = {"result": composed.verdict, "report": Link(build.study.report.as_uri())}
        metadata |= {subject: _images(charts) for subject, charts in composed.charts.items() if charts}
        return Product(composed.write(written), {build.study.report: written}, metadata)

    return steps


def _settings_version(study: Study, ledger: list[Entry]) -> str:
    """The report prints the settings, so it is out of date even after a change that alters no table."""
    return sha256_json(repr(study.section("analysis")))


def _images(charts: dict[str, str]) -> Markdown:
    encoded = {caption: base64.b64encode(svg.encode()).decode() for caption, svg in charts.items()}
    return Markdown(
        "".join(f"{text}\n\n![{text}](data:image/svg+xml;base64,{svg})\n\n" for text, svg in encoded.items())
    )
