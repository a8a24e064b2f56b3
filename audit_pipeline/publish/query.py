"""Read-only queries on a study's database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from audit_pipeline.errors import AuditError
from audit_pipeline.storage.sql import hide_progress_bar
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import quoted

OWN_MEMORY = "400MB"
"""The limit for adaudit's own queries, beyond which they spill to disk. A user's get DuckDB's default."""


@contextmanager
def open_database(study: Study, memory_limit: str | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection that can change nothing and reach no other file. DuckDB's errors become AuditError."""
    if not study.open().database.exists():
        raise AuditError(f"{study.database} has not been built. Run `adaudit run`.")
    config: dict[str, Any] = {"autoinstall_known_extensions": False}
    if memory_limit:
        config |= {"memory_limit": memory_limit, "threads": 2}  # Each thread takes a share of the memory.
    try:
        # Attaching, unlike connecting, sees the newest file even if this process still holds an older one open.
        with TemporaryDirectory() as spill, duckdb.connect(config={**config, "temp_directory": spill}) as database:
            path = str(study.database).replace("'", "''")
            database.execute(f"ATTACH '{path}' AS audit (READ_ONLY); USE audit")
            hide_progress_bar(database)
            database.execute("SET TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true")
            yield database
    except duckdb.Error as error:
        raise AuditError(str(error)) from None


def check_is_query(database: duckdb.DuckDBPyConnection, query: str) -> None:
    statements = database.extract_statements(query)
    if len(statements) != 1:
        raise AuditError("Give one query, such as `select * from class_skew`.")
    if statements[0].type not in (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN):
        raise AuditError("The database is read-only: it is rebuilt from the study's record. Give a SELECT query.")


def table_named(database: duckdb.DuckDBPyConnection, name: str) -> str:
    """The table's own name, whatever the letter case of this one."""
    known = [table for (table,) in database.execute("SELECT table_name FROM duckdb_tables()").fetchall()]
    if (name := name.strip().lower()) not in known:
        close = get_close_matches(name, known)
        hint = f"Did you mean {' or '.join(close)}?" if close else "`adaudit sql 'show tables'` lists them."
        raise AuditError(f"There is no table {quoted(name)}. {hint}")
    return name


def fetch_dicts(database: duckdb.DuckDBPyConnection, query: str, values: Sequence[Any] = ()) -> list[dict[str, Any]]:
    cursor = database.execute(query, values)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
