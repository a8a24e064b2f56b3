"""One asset of the build: its table, how to compute it, and the rules that it must pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.rules import Rule
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.schema import Table


@dataclass(frozen=True)
class Markdown:
    """Rendered in the Dagster UI, so it must hold no text from an ad."""

    text: str


Shown = Markdown | Path | str | int | float


@dataclass(frozen=True)
class Output:
    """A table with the files that are published along with it."""

    frame: pl.DataFrame
    files: dict[Path, Path] = field(default_factory=dict)
    """For each path in the study, the scratch file that replaces it; or the path itself, if it is in place."""
    metadata: dict[str, Shown] = field(default_factory=dict)
    """What the Dagster UI shows with the materialization. It is no part of the table's version."""


Compute = Callable[[Inputs], pl.DataFrame | Output | Iterator[pl.DataFrame]]
"""A table that is too large to hold is given as several frames, no two of which share a key."""


@dataclass(frozen=True)
class Record:
    """A part of the study's settings or ledger that steps read."""

    name: str
    description: str
    version: Callable[[Study, list[Entry]], str]


@dataclass(frozen=True)
class Step:
    table: Table
    compute: Compute
    inputs: tuple[str, ...]
    rules: tuple[Rule, ...]
    code_version: str
    records: tuple[Record, ...] = ()
    in_parts: bool = False
    """Whether an ad's rows follow from that ad alone, so that it is computed for one part of the ads at a time."""
    shared: Callable[[Inputs], pl.DataFrame] | None = None
    """What such a step must know of the whole study. Each part is given it as the table `shared`."""

    @property
    def name(self) -> str:
        return self.table.name
