"""Builds `audit.duckdb` aside, so that a reader who holds the old file neither blocks nor sees half of it."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.parts import changed_ads
from audit_pipeline.snapshots.ad_parts import AD_PARTS
from audit_pipeline.storage.files import sha256_file
from audit_pipeline.storage.manifest import Published, part_path
from audit_pipeline.storage.sql import FRUGAL, Source, bind, hide_progress_bar, literal, read_source
from audit_pipeline.tables.publish import AUDIT_DUCKDB
from audit_pipeline.tables.schema import Table

DECLARATIONS = "table_declarations"

_SETTINGS: dict[str, Any] = {**FRUGAL, "max_vacuum_tasks": 0, "threads": 2}
"""Left alone, DuckDB keeps what it has written in memory, and writes tables again to fill up their row groups."""

_MOST_CHANGED = 0.2
"""With more of its ads changed, or as many deleted rows left in it, the database is written anew."""


def publish_database(build: Inputs, tables: Sequence[Table], target: Path) -> pl.DataFrame:
    """Writes the database, from a copy of the last where little has changed, and returns what it holds."""
    previous, now = build.previous, build.published
    if previous and (changed := _changes_to_copy(build, previous, target)) is not None:
        stale = [table for table in tables if previous.inputs[table.name] != now[table.name].data_version]
        patched = [table for table in stale if previous.input_bases.get(table.name) == now[table.name].basis]
        sources: dict[Table, Source] = {table: build.files(table.name) for table in stale}
        # Nearly all changed ads are in the newest parts, so the others need not be read.
        holding = [n for n, part in enumerate(_parts(build, AD_PARTS)) if _holds_any(part, changed)] or [0]
        sources |= {table: [_parts(build, table)[number] for number in holding] for table in patched}
        write_database(sources, target, dict.fromkeys(patched, changed))
    else:
        write_database({table: build.files(table.name) for table in tables}, target)
    with duckdb.connect(config=_SETTINGS) as database:
        database.execute(f"ATTACH {literal(str(target))} AS written (READ_ONLY)")
        counts = [database.sql(f'SELECT count(*) FROM written."{table.name}"').fetchall()[0][0] for table in tables]
    rows = [(t.name, now[t.name].data_version, now[t.name].rows, held) for t, held in zip(tables, counts, strict=True)]
    return pl.DataFrame(rows, schema=AUDIT_DUCKDB.schema, orient="row")


def write_database(
    tables: Mapping[Table, Source], target: Path, changed: Mapping[Table, pl.DataFrame] | None = None
) -> None:
    """Loads each table whole; or, if `changed` lists ads for it, replaces only their rows."""
    if "?" in str(target):
        # DuckDB can read from such a path, but would put its write-ahead log at the part before the `?`.
        with tempfile.TemporaryDirectory() as folder:
            if target.exists():
                shutil.move(target, folder)
            write_database(tables, Path(folder) / target.name, changed)
            shutil.move(Path(folder) / target.name, target)
        return
    # DuckDB compresses one table's text on one core, so two tables are loaded at a time.
    with duckdb.connect(target, config=_SETTINGS) as database, ExitStack() as stack:
        cursors = {table: stack.enter_context(database.cursor()) for table in tables}
        pool = stack.enter_context(ThreadPoolExecutor(2))
        try:
            list(
                pool.map(lambda table: _load(cursors[table], table, tables[table], (changed or {}).get(table)), tables)
            )
        except BaseException:
            for cursor in cursors.values():  # So that a stopped build does not wait for a large table.
                cursor.interrupt()
            raise


def _changes_to_copy(build: Inputs, previous: Published, target: Path) -> pl.DataFrame | None:
    """If the last database can be brought up to date, copies it to the target and gives the ads that have changed."""
    if not ((last := build.study.database).exists() and previous.inputs.keys() >= {*build.names}):
        return None
    if previous.inputs.get(DECLARATIONS) != build.published["data_dictionary"].inputs[DECLARATIONS]:
        return None
    changed, ads = changed_ads(build, previous), build.published["ads"].rows
    if changed is None or changed.height > _MOST_CHANGED * ads:
        return None
    # A deleted row stays in the file's bytes, where whoever is given the file could read a withdrawn ad.
    if build.sql("FROM changed ANTI JOIN ads USING (ad_id) LIMIT 1", changed=changed).height:
        return None
    shutil.copyfile(last, target)
    if sha256_file(target) == previous.files[last.name] and _rows_ever_held(target) <= (1 + _MOST_CHANGED) * ads:
        return changed
    target.unlink()
    return None


def _parts(build: Inputs, table: Table) -> list[Path]:
    return [part_path(build.study, table.name, part.sha256) for part in build.published[table.name].parts]


def _holds_any(part: Path, ads: pl.DataFrame) -> bool:
    return bool(read_source([part], ["ad_id"])["ad_id"].is_in(ads["ad_id"].implode()).any())


def _rows_ever_held(path: Path) -> int:
    with duckdb.connect(config=_SETTINGS) as database:
        database.execute(f"ATTACH {literal(str(path))} AS last (READ_ONLY)")
        return int(database.sql("SELECT coalesce(max(rowid), 0) FROM last.ads").fetchall()[0][0])


def _load(database: duckdb.DuckDBPyConnection, table: Table, source: Source, changed: pl.DataFrame | None) -> None:
    name = f'"{table.name}"'
    if changed is None:
        statements = [
            f"CREATE OR REPLACE TABLE {name} AS FROM new_rows",
            f"COMMENT ON TABLE {name} IS {literal(table.description)}",
            *(f'COMMENT ON COLUMN {name}."{column.name}" IS {literal(column.description)}' for column in table.columns),
        ]
    else:
        bind(database, "changed_ads", changed)
        statements = [
            f"DELETE FROM {name} WHERE ad_id IN (FROM changed_ads)",
            f"INSERT INTO {name} FROM new_rows WHERE ad_id IN (FROM changed_ads)",
        ]
    bind(database, "new_rows", source)
    hide_progress_bar(database)
    database.execute(";".join(["BEGIN", *statements, "COMMIT"]))
