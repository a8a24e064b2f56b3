"""A study's tables as polars frames, for `audit_pipeline.open_study`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from audit_pipeline.publish.query import check_is_query, open_database, table_named
from audit_pipeline.storage.ledger import read_ledger, without_builds
from audit_pipeline.storage.manifest import read_manifest
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.publish import AUDIT_DUCKDB
from audit_pipeline.wording import listed


class StudyTables:
    """Each call opens the database and closes it, so it sees the newest build and never stands in the way of one."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        study = Study.at(None if path is None else Path(path))
        self._study = Study(study.root.parent) if study.root.name == study.database.name else study
        if self.sql("FROM sources WHERE is_synthetic AND status = 'active'").height:
            warnings.warn("Synthetic data: these ads were generated.", stacklevel=3)
        if reason := _why_behind(self._study):
            warnings.warn(f"These are the last tables that passed, but {reason}. Run `adaudit run`.", stacklevel=3)

    def __repr__(self) -> str:
        return f"open_study({str(self._study.root)!r})"

    def sql(self, query: str, values: Sequence[object] | Mapping[str, object] = ()) -> pl.DataFrame:
        """The result of one SELECT. `values` fill each `?` in order, or each `$name`."""
        with open_database(self._study) as database:
            check_is_query(database, query)
            return pl.DataFrame(database.sql(query, params=values or None).pl())

    def table(self, name: str) -> pl.DataFrame:
        """A whole table. The table `data_dictionary` describes them all."""
        with open_database(self._study) as database:
            return pl.DataFrame(database.table(table_named(database, name)).pl())


def _why_behind(study: Study) -> str | None:
    """What shows without loading the pipeline, which a change of settings or of code does not."""
    manifest, ledger = read_manifest(study), read_ledger(study)
    if failed := sorted(manifest.failures):
        return f"the latest attempt to build {listed(failed)} failed"
    built = max((entry["ledger_position"] for entry in ledger if entry["kind"] == "build"), default=len(ledger))
    if kinds := sorted({entry["kind"] for entry in without_builds(ledger[built:])}):
        return f"the ledger has newer entries ({', '.join(kinds)})"
    now = {name: table.data_version for name, table in manifest.published.items()}
    used = manifest.published[AUDIT_DUCKDB.name].inputs if AUDIT_DUCKDB.name in now else {}
    is_ahead = any(now.get(name, version) != version for name, version in used.items())
    return "a later build has not reached the database" if is_ahead else None
