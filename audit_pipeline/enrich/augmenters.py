"""The contract for plug-ins that add a table and its checks, and how the installed ones are found."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, get_args

import polars as pl

from audit_pipeline.errors import AuditError
from audit_pipeline.gate.rules import Rule, Tables
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.tables.schema import Kind, Table
from audit_pipeline.wording import quoted

GROUP = "adaudit.augmenters"

# These names become paths, SQL identifiers and Dagster keys.
_NAME = re.compile(r"[a-z][a-z0-9_]*")


@dataclass(frozen=True)
class Context:
    """What an augmenter knows of the study."""

    root: Path
    """The study's folder, where relative paths in the settings start."""
    settings: Mapping[str, Any]
    """The section `[augmenters.<table name>]` of study.toml, or nothing."""
    cache: Path
    """A folder of its own that outlives a build. It may not exist, and the user may delete it."""
    progress: Progress = no_progress


@dataclass(frozen=True, kw_only=True)
class Augmenter:
    table: Table
    inputs: tuple[str, ...]
    """The tables that `compute` and the rules may read."""
    compute: Callable[[Tables, Context], pl.DataFrame]
    rules: tuple[Rule, ...]
    """At least one, besides those that the table's declaration implies."""
    version: str
    """Must change whenever the same inputs would give other rows."""
    fingerprint: Callable[[Context], str] | None = None
    """Must change whenever an outside file that `compute` reads does. It is called often."""


@dataclass(frozen=True)
class Plugin:
    """An installed augmenter."""

    name: str
    augmenter: Augmenter


def discover() -> list[Plugin]:
    """Every installed augmenter, in an order that does not depend on how they were installed."""
    plugins = []
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: (entry.name, entry.value)):
        name = f"{entry.name} (from {entry.dist.name if entry.dist else entry.value})"
        with blamed_on(name, "could not be loaded"):
            augmenter = entry.load()
            if not isinstance(augmenter, Augmenter):
                raise AuditError(f"{entry.value} is not an Augmenter.")
            _check(augmenter)
        plugins.append(Plugin(name, augmenter))
    return plugins


@contextmanager
def blamed_on(plugin: str, what: str) -> Iterator[None]:
    """Turns whatever a plug-in raises into a message that names it."""
    try:
        yield
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, AuditError) else f"{type(error).__name__}: {error}"
        raise AuditError(f"The augmenter {plugin} {what}: {reason}") from error


def _check(augmenter: Augmenter) -> None:
    table = augmenter.table
    if not augmenter.rules or not all(rule.expectations for rule in augmenter.rules):
        raise AuditError("it needs at least one rule, and each rule needs an expectation.")
    for name in (table.name, table.stage, *table.names, *(rule.name for rule in augmenter.rules)):
        if not _NAME.fullmatch(name):
            raise AuditError(f"the name {quoted(name)} must be lower-case letters, digits and underscores.")
    if len(set(table.names)) < len(table.names):
        raise AuditError("two of its columns have the same name.")
    for column in table.columns:
        if column.kind not in get_args(Kind):
            raise AuditError(f"the kind of {column.name} must be one of {', '.join(get_args(Kind))}.")
    if not table.key or not set(table.key) <= set(table.names):
        raise AuditError("its table's key must be a tuple of one or more of its columns.")
    if not isinstance(augmenter.inputs, tuple | list):
        raise AuditError("its inputs must be a tuple of table names.")
    if not isinstance(augmenter.version, str) or not augmenter.version:
        raise AuditError('its version must be text, such as "1".')
    # The build uses tables as keys, so a list in a declaration would fail there, far from its cause.
    hash(table)
