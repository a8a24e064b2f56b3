"""Ways for tests to drive the product."""

import shutil
import tempfile
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from unittest import mock

import dagster as dg
import duckdb
import polars as pl
import pytest
from click.testing import CliRunner

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.cli.main import main
from audit_pipeline.deployment import deployment
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import locked_build
from audit_pipeline.monitor.update import update_history
from audit_pipeline.raw.readers.parse import parse_to_parquet
from audit_pipeline.storage.sql import run_sql
from audit_pipeline.storage.study import Study

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data in ../shared is absent")


def parse(data, date_order=None, sha256="0" * 64):
    """A file's records, as the readers leave them."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder) / "records.parquet"
        parse_to_parquet(data, sha256, target, date_order)
        return pl.read_parquet(target.read_bytes())


def parsing_of(data):
    """What reading a file came to."""
    with tempfile.TemporaryDirectory() as folder:
        return parse_to_parquet(data, "0" * 64, Path(folder) / "records.parquet")


def adaudit(study, *arguments, exit_code=0, history=False):
    """With `history`, exactly as for a user. Without it, a small build takes a third of the time."""
    with nullcontext() if history or deployment() else without_history():
        result = CliRunner().invoke(main, [*map(str, arguments), "--study", str(study.root)], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


@contextmanager
def without_history():
    """Imports and pulls are Dagster runs kept in memory, and a build's steps and checks are called in turn."""
    with (
        mock.patch("audit_pipeline.assets.runs.study_instance", lambda _: dg.DagsterInstance.ephemeral()),
        mock.patch("audit_pipeline.assets.runs.run_build", _steps_in_turn),
    ):
        yield


def _steps_in_turn(study, names, progress):
    """As in Dagster, a failure stops only what follows from it."""
    errors = []
    with locked_build(study, STEPS, progress) as build:
        build.plan(names)
        for name in names:
            if name not in build.after(build.failed):
                try:
                    build.run(name, "test")
                except Exception as error:
                    errors.append(error)
    with suppress(AuditError, OSError):
        update_history(study)
    if errors:
        raise errors[0]


def query(study, sql):
    with duckdb.connect() as database:
        path = str(study.database).replace("'", "''")
        database.execute(f"ATTACH '{path}' AS audit (READ_ONLY); USE audit")
        return database.execute(sql).fetchall()


def all_tables(study):
    return {name: query(study, f'FROM "{name}"') for (name,) in query(study, "SHOW TABLES")}


def copy_of(study, folder):
    shutil.copytree(study.root, folder)
    return Study.at(folder)


def saved(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


class Given:
    """Frames by name, as a rule's input tables."""

    def __init__(self, **tables):
        self.tables = tables

    def read(self, name, columns=None):
        return self.tables[name].select(columns or pl.all())

    def sql(self, query, /, **given):
        return run_sql(query, **self.tables | given)
