"""The data dictionary, derived from the table declarations."""

from collections.abc import Iterable

import polars as pl

from audit_pipeline.tables.publish import DATA_DICTIONARY
from audit_pipeline.tables.schema import Table


def data_dictionary(tables: Iterable[Table]) -> pl.DataFrame:
    rows = [
        (table.name, number, column.name, column.sql_type, column.description, column.paper)
        for table in tables
        for number, column in enumerate(table.columns, 1)
    ]
    return pl.DataFrame(rows, schema=DATA_DICTIONARY.schema, orient="row")
