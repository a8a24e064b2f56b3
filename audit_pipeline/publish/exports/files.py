"""The database's tables as CSV or parquet files, with their data dictionary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

from audit_pipeline import __version__
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.publish.overview import Overview
from audit_pipeline.publish.query import table_named
from audit_pipeline.storage.files import write_atomically, written_aside
from audit_pipeline.tables.publish import DATA_DICTIONARY
from audit_pipeline.wording import FORMULA_STARTS

EXPORTING = "Exporting"

_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Exported:
    description: str
    rows: duckdb.DuckDBPyRelation

    def flattened(self) -> duckdb.DuckDBPyRelation:
        """With lists as JSON text."""
        columns = (
            f'to_json("{column}")::VARCHAR AS "{column}"' if kind.id == "list" else f'"{column}"'
            for column, kind in zip(self.rows.columns, self.rows.types, strict=True)
        )
        return self.rows.project(", ".join(columns))


def chosen_tables(
    database: duckdb.DuckDBPyConnection, keys: Mapping[str, Sequence[str]], names: Sequence[str] = ()
) -> dict[str, Exported]:
    """The named tables, or all of them, each in the order of its key. The dictionary keeps to these tables."""
    known = dict(database.execute("SELECT table_name, comment FROM duckdb_tables() ORDER BY table_name").fetchall())
    chosen = [table_named(database, name) for name in names] or known
    tables = {name: database.table(name) for name in (DATA_DICTIONARY.name, *chosen)}
    is_chosen = duckdb.ColumnExpression("table_name").isin(*map(duckdb.ConstantExpression, tables))
    tables[DATA_DICTIONARY.name] = tables[DATA_DICTIONARY.name].filter(is_chosen)
    return {name: Exported(known[name], _in_order(rows, keys.get(name, ()))) for name, rows in tables.items()}


def _in_order(rows: duckdb.DuckDBPyRelation, key: Sequence[str]) -> duckdb.DuckDBPyRelation:
    """A database that is out of date may lack a column of the key, or hold a table that is no longer declared."""
    return rows.order(", ".join(f'"{name}"' for name in [name for name in key if name in rows.columns] or rows.columns))


def cover_note(overview: Overview) -> list[str]:
    """What a reader must know who has only the export."""
    return [
        *(["SYNTHETIC DATA: generated ads from fictional advertisers."] if overview.is_synthetic else []),
        f"Tables of an ad delivery audit, exported with adaudit {__version__}.",
        overview.scope,
        overview.labelling,
        "The figures say who was shown an ad. They do not show intent or unlawfulness.",
        "Ids are text. Shares run from 0 to 1. Times are UTC. An empty value is unknown, and never 0.",
        f"{DATA_DICTIONARY.name} says what each column means.",
    ]


def write_files(
    tables: dict[str, Exported],
    note: Sequence[str],
    folder: Path,
    form: str,
    progress: Progress = no_progress,
) -> None:
    """One `csv` or `parquet` file for each table, and a README.txt."""
    for done, (name, table) in enumerate(tables.items()):
        progress(EXPORTING, done, len(tables))
        with written_aside(folder / f"{name}.{form}", flush=False) as written:
            (_write_csv if form == "csv" else _write_parquet)(table, written)
    lines = list(note)
    if form == "csv":
        lines += [
            "Files are UTF-8 with a byte order mark: in Python, open them as utf-8-sig.",
            f"An apostrophe is put before text that starts with any of {' '.join(FORMULA_STARTS)}",
            "Excel rounds long ids when it opens a CSV file. `adaudit export --format xlsx` keeps them whole.",
        ]
    lines += ["", *(f"{name}.{form}: {table.description}" for name, table in tables.items()), ""]
    write_atomically(folder / "README.txt", "\n".join(lines).encode(), flush=False)


def _write_csv(table: Exported, target: Path) -> None:
    with target.open("wb") as file:
        # Without the mark, Excel takes the file for the system's code page and garbles every accent.
        pl.DataFrame(schema=table.rows.columns).write_csv(file, include_bom=True)
        for batch in table.flattened().to_arrow_reader(_ROWS_AT_ONCE):
            guarded = pl.DataFrame(batch).with_columns(_without_formulas(pl.col(pl.String)))
            guarded.write_csv(file, include_header=False, datetime_format="%F %T%.f")


def _write_parquet(table: Exported, target: Path) -> None:
    batches = table.rows.to_arrow_reader(_ROWS_AT_ONCE)
    with target.open("wb") as file, pq.ParquetWriter(file, batches.schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


def _without_formulas(text: pl.Expr) -> pl.Expr:
    """`spreadsheet_text`, a column at a time."""
    return text.str.replace(rf"^(\s*[{pl.escape_regex(''.join(FORMULA_STARTS))}])", "'$1")
