"""Which columns of its inputs each column comes from. Where that is not known for sure, nothing is claimed."""

import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from audit_pipeline.gate.inputs import EVERY_COLUMN
from audit_pipeline.gate.step import Step
from audit_pipeline.tables.schema import Column, Table

Origin = tuple[str, str]

_OTHERWISE = "*"


def column_lineage(step: Step, steps: Mapping[str, Step], read: Mapping[str, set[str]]) -> dict[str, list[Origin]]:
    """`read` is what the step's computation read of each input, since some inputs are there only for its rules."""
    # Only a row about one ad can be taken to carry over a column, and only from rows about that ad.
    tables = (steps[name].table for name in step.inputs if name in read and name != "ad_parts")
    inputs = [table for table in tables if "ad_id" in table.names and "ad_id" in step.table.key]
    stated, lineage = stated_for(step.table), {}
    for column in step.table.columns:
        origins = (
            _origins(_statement(stated, step.table, column.name), column.name, steps)
            or _copied_from(column, step.table, inputs, read)
            or _origins(stated.get(_OTHERWISE, ""), column.name, steps)
        )
        if origins:
            lineage[column.name] = origins
    return lineage


def stated_for(table: Table) -> dict[str, str]:
    """What the table and lineage.toml say of it: origins by pattern of column names."""
    stated: dict[str, str] = {}
    for tables, columns in [(table.name, table.lineage), *_stated().items()]:
        if any(fnmatchcase(table.name, pattern) for pattern in tables.split()):
            for patterns, origins in columns.items():
                stated |= {pattern: origins for pattern in patterns.split() if pattern not in stated}
    return stated


@cache
def _stated() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("lineage.toml").read_text("utf-8"))


def _statement(stated: dict[str, str], table: Table, column: str) -> str:
    for pattern, origins in stated.items():
        if pattern != _OTHERWISE and fnmatchcase(column, pattern):
            return origins
    figure, _, end = column.rpartition("_")
    is_interval = end in ("low", "high") and figure in table.names
    return f"{origins} PAGES" if is_interval and (origins := _statement(stated, table, figure)) else ""


def _origins(statement: str, column: str, steps: Mapping[str, Step]) -> list[Origin]:
    names = (name for word in statement.split() for name in _stated()["shorthand"].get(word, word).split())
    found = []
    for table, pattern in (name.replace("=", column).split(".") for name in names):
        found += [(table, name) for name in steps[table].table.names if fnmatchcase(name, pattern)]
    return list(dict.fromkeys(found))


def _copied_from(column: Column, table: Table, inputs: list[Table], read: Mapping[str, set[str]]) -> list[Origin]:
    """A shared name is not enough: the declaration must be the same, and a figure must be about the same thing."""
    holders = [
        parent
        for parent in inputs
        for twin in parent.columns
        if (twin.name, twin.kind, twin.description) == (column.name, column.kind, column.description)
        and not read[parent.name].isdisjoint((column.name, EVERY_COLUMN))
        and (column.kind in ("text", "texts") or column.name in table.key or parent.key == table.key)
    ]
    if len(holders) > 1:  # Inputs are joined on their keys. Of any other column, there is no telling whose was kept.
        holders = [parent for parent in holders if column.name in table.key and column.name in parent.key]
    return [(parent.name, column.name) for parent in holders]
