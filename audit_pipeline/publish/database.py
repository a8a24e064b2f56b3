"""Builds `audit.duckdb` aside, so that a reader who holds the old file neither blocks nor sees half of it."""

from collections.abc import Mapping
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

from audit_pipeline.tables.publish import AUDIT_DUCKDB
from audit_pipeline.tables.schema import Table


def write_database(parquet: Mapping[Table, Path], target: Path) -> pl.DataFrame:
    """Load each table from its parquet file, and return what the finished database holds."""
    with duckdb.connect(target) as database:
        database.execute("SET enable_progress_bar = false; BEGIN")
        for table, path in parquet.items():
            # DuckDB reads a path as a pattern, and a study's folder may have brackets in its name.
            pattern = "".join(f"[{character}]" if character in "[*?" else character for character in str(path))
            load = f'CREATE TABLE "{table.name}" AS FROM read_parquet(?, hive_partitioning = false)'
            database.execute(load, [pattern])
            comments = [f'COMMENT ON TABLE "{table.name}" IS {_literal(table.description)}']
            comments += [
                f'COMMENT ON COLUMN "{table.name}"."{c.name}" IS {_literal(c.description)}' for c in table.columns
            ]
            database.execute(";".join(comments))
        database.execute("COMMIT")
    with duckdb.connect(target, read_only=True) as database:
        rows = [
            (
                table.name,
                path.stem,
                pq.read_metadata(path).num_rows,
                database.execute(f'SELECT count(*) FROM "{table.name}"').fetchall()[0][0],
            )
            for table, path in parquet.items()
        ]
    return pl.DataFrame(rows, schema=AUDIT_DUCKDB.schema, orient="row")


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
