"""Prints a query's result as a table, CSV or JSON."""

import csv
import io
import sys
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

import duckdb
import msgspec

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.cli.terminal import print_table, say
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import Build
from audit_pipeline.publish.query import check_is_query, open_database
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.publish import AUDIT_DUCKDB
from audit_pipeline.wording import printable, printable_json, spreadsheet_text

Row = tuple[Any, ...]

TABLE_ROWS = 1000

_JSON = msgspec.json.Encoder(enc_hook=str, decimal_format="number")


def print_query(study: Study, query: str, form: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and form != "table":
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    with open_database(study) as database:
        check_is_query(database, query)
        warn_about(study, database)
        cursor = database.execute(query)
        names = [column[0] for column in cursor.description]
        {"table": _print_table, "csv": _print_csv, "json": _print_json}[form](names, _rows(cursor))


def warn_about(study: Study, database: duckdb.DuckDBPyConnection) -> None:
    if database.execute("FROM sources WHERE is_synthetic AND status = 'active'").fetchall():
        say("Synthetic data: these ads were generated.")
    try:
        reason = Build(study, STEPS).stale_reason(AUDIT_DUCKDB.name)
    except AuditError as error:
        reason = str(error).rstrip(".")
    if reason:
        say(f"Warning: these are the last tables that passed, but {reason}. Run `adaudit run`.")


def _rows(cursor: duckdb.DuckDBPyConnection) -> Iterator[Row]:
    while batch := cursor.fetchmany(10_000):
        yield from batch


def _json(value: Any) -> str:
    return printable_json(_JSON.encode(value).decode())


def _text(value: Any) -> str:
    return _json(value) if isinstance(value, list | dict | bool) else str(value)


def _print_table(names: list[str], rows: Iterator[Row]) -> None:
    shown = list(islice(rows, TABLE_ROWS))
    numeric = [any(isinstance(row[n], int | float | Decimal) for row in shown) for n in range(len(names))]
    print_table(names, (["NULL" if value is None else _text(value) for value in row] for row in shown), numeric)
    if next(rows, None) is not None:
        say(f"Only the first {TABLE_ROWS:,} rows are shown. --format csv or json gives them all.")


def _print_csv(names: list[str], rows: Iterator[Row]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(printable, names))
    writer.writerows(["" if value is None else _csv_cell(value) for value in row] for row in rows)


def _csv_cell(value: Any) -> str:
    text = spreadsheet_text(value) if isinstance(value, str) else _text(value)
    # A carriage return alone would let text overwrite its line.
    return "\r\n".join(map(printable, text.split("\r\n")))


def _print_json(names: list[str], rows: Iterator[Row]) -> None:
    keys = [name if name not in names[:number] else f"{name}_{number + 1}" for number, name in enumerate(names)]
    separator = "\n"
    sys.stdout.write("[")
    for row in rows:
        sys.stdout.write(separator + _json(dict(zip(keys, row, strict=True))))
        separator = ",\n"
    sys.stdout.write("\n]\n")
