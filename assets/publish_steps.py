"""The database and the report."""

import polars as pl

from audit_pipeline.assets.steps import Steps
from audit_pipeline.expectations import publish as publish_rules
from audit_pipeline.gate.step import Inputs, Product
from audit_pipeline.publish import database, dictionary, report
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

    @steps.add(publish.REPORT, "audit_duckdb class_skew", publish_rules.REPORT)
    def _report(build: Inputs) -> Product:
        written = build.scratch / "index.html"
        return Product(report.write_report(build.study, written), {build.study.report: written})

    return steps
