"""What a step and its rules may use."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.manifest import Published
from audit_pipeline.storage.sql import Source, read_source, run_sql, sql_text, words_in
from audit_pipeline.storage.study import Study

EVERY_COLUMN = "*"


@dataclass(frozen=True)
class Inputs:
    study: Study
    ledger: list[Entry]
    scratch: Path
    files: Callable[[str], Source]
    """A table by name, if it has passed its gate."""
    names: Collection[str]
    """The tables that a query can name."""
    progress: Progress = no_progress
    published: Mapping[str, Published] = field(default_factory=dict)
    previous: Published | None = None
    """What the same code made of this asset last time, if that may be built upon."""
    columns_read: dict[str, set[str]] = field(default_factory=dict)
    """For the column lineage. Of a query, all its words count."""

    def read(self, name: str, columns: list[str] | None = None) -> pl.DataFrame:
        self.columns_read.setdefault(name, set()).update(columns or [EVERY_COLUMN])
        return read_source(self.files(name), columns)

    def sql(self, query: str | Path, /, **given: object) -> pl.DataFrame:
        """As `run_sql`, with each input as a table."""
        text = sql_text(query)
        words = words_in(text) | ({EVERY_COLUMN} if EVERY_COLUMN in text.replace("(*)", "") else set())
        tables = {name: self.files(name) for name in self.names if name in words and name not in given}
        for name in tables:
            self.columns_read.setdefault(name, set()).update(words)
        return run_sql(text, **tables, **given)

    def with_tables(self, **tables: Source | Callable[[], Source]) -> "Inputs":
        """These tables are added, or take the place of others. A function is called when its table is read."""

        def files(name: str) -> Source:
            given = tables[name] if name in tables else self.files(name)
            return given() if callable(given) else given

        return replace(self, files=files, names={*self.names, *tables})
