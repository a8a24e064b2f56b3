"""One asset of the build: its table, how to compute it, and the rules that it must pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import polars as pl

from audit_pipeline.deployment import Workers
from audit_pipeline.gate.rules import Rule, Tables
from audit_pipeline.progress import Progress
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.schema import Table


class Inputs(Tables, Protocol):
    """What a step may use."""

    @property
    def study(self) -> Study: ...

    @property
    def ledger(self) -> list[Entry]: ...

    @property
    def progress(self) -> Progress: ...

    @property
    def scratch(self) -> Path: ...

    @property
    def workers(self) -> Workers | None: ...

    def path(self, name: str) -> Path: ...

    def parts(self, name: str, columns: list[str] | None = None) -> Iterator[pl.DataFrame]: ...


@dataclass(frozen=True)
class Markdown:
    """Rendered in the Dagster UI, so it must hold no text from an ad."""

    text: str


@dataclass(frozen=True)
class Link:
    url: str


Shown = Markdown | Link | Path | str | int | float


@dataclass(frozen=True)
class Product:
    """A table with the files that are published along with it."""

    frame: pl.DataFrame
    files: dict[Path, Path] = field(default_factory=dict)
    """For each path in the study, the scratch file that replaces it; or the path itself, if it is in place."""
    metadata: dict[str, Shown] = field(default_factory=dict)
    """What the Dagster UI shows with the materialization. It is no part of the table's version."""


@dataclass(frozen=True)
class Step:
    table: Table
    compute: Callable[[Inputs], pl.DataFrame | Product]
    inputs: tuple[str, ...]
    rules: tuple[Rule, ...]
    code_version: str
    record_version: Callable[[Study, list[Entry]], str] | None = None
    """For a step that reads the study's record: a hash of the part that it depends on."""
    may_run_ahead: bool = False
    """Whether it may be computed in a thread beside other steps, and twice if it fails."""

    @property
    def name(self) -> str:
        return self.table.name
