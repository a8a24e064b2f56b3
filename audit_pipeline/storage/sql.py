"""Runs SQL in DuckDB, over parquet files and polars frames, under a memory limit."""

import glob
import re
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import duckdb
import polars as pl


@dataclass(frozen=True)
class Joined:
    """A large table that is given a small one's columns, before its own, only as it is queried."""

    small: pl.DataFrame
    key: str
    large: "Source"


Source = pl.DataFrame | Sequence[Path] | Joined
"""A table, in memory or as parquet files."""

MEMORY_LIMITS = ("400MB", "800MB", "1600MB", "3200MB")
"""A query gets the next limit only if it fails under the last, as one does whose joins or lists cannot spill."""
FRUGAL: dict[str, Any] = {
    "memory_limit": MEMORY_LIMITS[0],
    # Left alone, DuckDB holds on to the memory and the files of past queries.
    "allocator_background_threads": True,
    "enable_external_file_cache": False,
}
_MOST_THREADS = 4
"""Each takes a share of the memory."""

_QUERIES = ThreadPoolExecutor(1)
"""While DuckDB waits for its workers it does not heed Ctrl-C, so another thread does the waiting."""
_spill: ContextVar[Path | None] = ContextVar("spill", default=None)


def run_sql(query: str | Path, /, **given: object) -> pl.DataFrame:
    """The result of a script's last statement. A given Source is a table, and any other value is a variable."""
    for memory_limit in MEMORY_LIMITS[:-1]:
        with suppress(duckdb.OutOfMemoryException):
            return _run_within(memory_limit, sql_text(query), given)
    return _run_within(MEMORY_LIMITS[-1], sql_text(query), given)


def _run_within(memory_limit: str, text: str, given: dict[str, object]) -> pl.DataFrame:
    with _database(_spill.get()).cursor() as database:
        try:
            return _QUERIES.submit(_result, database, memory_limit, text, given).result()
        except BaseException:
            stopped = _QUERIES.submit(lambda: None)
            while not wait([stopped], 0.05).done:
                database.interrupt()
            raise


def _result(
    database: duckdb.DuckDBPyConnection, memory_limit: str, text: str, given: dict[str, object]
) -> pl.DataFrame:
    hide_progress_bar(database)
    database.execute(f"SET memory_limit = {literal(memory_limit)}")
    for name in given.keys() & words_in(text):
        bind(database, name, given[name])
    return pl.DataFrame(database.sql(text).pl())


def bind(database: duckdb.DuckDBPyConnection, name: str, value: object) -> None:
    if isinstance(value, pl.DataFrame):
        database.register(name, value.to_arrow())
    elif isinstance(value, Joined):
        bind(database, f"{name}_small", value.small)
        bind(database, f"{name}_large", value.large)
        database.execute(
            f'CREATE OR REPLACE TEMP VIEW "{name}" AS SELECT small.* EXCLUDE ({value.key}), large.* '
            f'FROM "{name}_large" AS large LEFT JOIN "{name}_small" AS small USING ({value.key})'
        )
    elif isinstance(value, list | tuple) and value and isinstance(value[0], Path):
        # DuckDB reads a path as a pattern, and a study's folder may have brackets in its name.
        paths = ", ".join(literal(glob.escape(str(path))) for path in value)
        database.execute(f'CREATE OR REPLACE TEMP VIEW "{name}" AS FROM read_parquet([{paths}], hive_partitioning = 0)')
    else:
        database.execute(f'SET VARIABLE "{name}" = ?', [value])


def hide_progress_bar(database: duckdb.DuckDBPyConnection) -> None:
    # In Jupyter without ipywidgets there is no bar, and DuckDB refuses even to switch it off.
    with suppress(duckdb.InvalidInputException):
        database.execute("SET enable_progress_bar = false")


def read_source(source: Source, columns: list[str] | None = None) -> pl.DataFrame:
    if isinstance(source, Joined):
        source = run_sql(f"SELECT {', '.join(columns or '*')} FROM joined", joined=source)
    if isinstance(source, pl.DataFrame):
        return source.select(columns or pl.all())
    return pl.read_parquet(list(source), columns=columns, glob=False)


@contextmanager
def spilling_to(folder: Path) -> Iterator[None]:
    """Within this, what does not fit in memory goes there, and not to the system's temporary folder."""
    before = _spill.set(folder)
    try:
        yield
    finally:
        _spill.reset(before)


@lru_cache(maxsize=1)
def _database(spill: Path | None) -> duckdb.DuckDBPyConnection:
    """Shared, since one takes ten times as long to open as a connection. So a script makes only TEMP objects."""
    folder = str(Path(spill or tempfile.gettempdir()) / f"duckdb-{uuid.uuid4().hex}")
    database = duckdb.connect(config={**FRUGAL, "temp_directory": folder})
    database.execute(f"SET threads = least(current_setting('threads'), {_MOST_THREADS})")
    database.execute(sql_text(Path(__file__).with_name("macros.sql")))
    return database


@cache
def sql_text(query: str | Path) -> str:
    return query.read_text("utf-8") if isinstance(query, Path) else query


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r"--.*", "", text)))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
