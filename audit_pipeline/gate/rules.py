"""How a suite states what good data is, as plain data and without importing Great Expectations.

Wherever a column is named, an SQL expression on the columns may stand, such as `accepted + rejected`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from audit_pipeline.storage.sql import words_in


class Tables(Protocol):
    def read(self, name: str, columns: list[str] | None = None) -> pl.DataFrame: ...

    def sql(self, query: str | Path, /, **given: object) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Expect:
    """A class of Great Expectations, or of `custom_expectations`, by name and with its arguments."""

    name: str
    arguments: dict[str, Any]
    fault: str
    """What is wrong with a row that fails it."""
    condition: str | None = None

    @property
    def columns(self) -> list[str]:
        named = [self.arguments[key] for key in ("column", "column_A", "column_B", "where") if key in self.arguments]
        return [*named, *self.arguments.get("column_list", []), *self.arguments.get("group_by", [])]

    def where(self, condition: str) -> "Expect":
        """The same, of only those rows that meet an SQL condition."""
        return replace(self, condition=condition, fault=f"{self.fault} where {condition}")


@dataclass(frozen=True)
class Rule:
    """One blocking check."""

    name: str
    description: str
    expectations: tuple[Expect, ...]
    evidence: str | Callable[[pl.DataFrame, Tables], pl.DataFrame] | None = None
    """The rows to check, where they are not the table's own: a query on the table, called `this`, and its inputs."""
    key: tuple[str, ...] | None = None
    """The columns that name a failing row, where they are not the table's key."""
    across_parts: bool = False
    """Whether it needs all parts of the table at once. Its query then reads the table under its own name."""

    def rows(self, frame: pl.DataFrame, tables: Tables) -> pl.DataFrame:
        if isinstance(self.evidence, str):
            # Handing a column to DuckDB copies it.
            named = words_in(self.evidence).intersection(frame.columns)
            return tables.sql(self.evidence, this=frame if "*" in self.evidence or not named else frame.select(named))
        return self.evidence(frame, tables) if self.evidence else frame


def not_null(*columns: str) -> Expect:
    if len(columns) == 1:
        return Expect("ExpectColumnValuesToNotBeNull", {"column": columns[0]}, f"{columns[0]} is missing")
    return Expect("ExpectColumnsToNotBeNull", {"column_list": columns}, "a value is missing")


def null(*columns: str) -> Expect:
    return Expect("ExpectColumnsToBeNull", {"column_list": columns}, "a value is given")


def known_exactly_where(condition: str, *columns: str) -> Expect:
    fault = f"{', '.join(columns)} is not given exactly where {condition}"
    return Expect("ExpectColumnsToBeKnownExactlyWhere", {"column_list": columns, "where": condition}, fault)


def between(column: str, least: float | None, most: float | None) -> Expect:
    fault = f"below {least:g}" if most is None else f"above {most:g}" if least is None else f"not {least:g} to {most:g}"
    arguments = {"column": column, "min_value": least, "max_value": most}
    return Expect("ExpectColumnValuesToBeBetween", arguments, f"{column} is {fault}")


def negative(column: str) -> Expect:
    arguments = {"column": column, "max_value": 0, "strict_max": True}
    return Expect("ExpectColumnValuesToBeBetween", arguments, f"{column} is not below 0")


def one_of(column: str, *values: object) -> Expect:
    fault = f"{column} is not {' or '.join(map(str, values))}"
    return Expect("ExpectColumnValuesToBeInSet", {"column": column, "value_set": list(values)}, fault)


def matches(column: str, regex: str) -> Expect:
    return Expect("ExpectColumnValuesToMatchRegex", {"column": column, "regex": regex}, f"{column} is unlike {regex}")


def unique(*columns: str) -> Expect:
    """An unknown value counts as a value."""
    return Expect("ExpectKeyToBeUnique", {"column_list": columns}, f"{', '.join(columns)} occurs more than once")


def equal(left: str, right: str) -> Expect:
    """A value on one side only fails too."""
    arguments = {"column_A": left, "column_B": right, "ignore_row_if": "both_values_are_missing"}
    return Expect("ExpectColumnPairValuesToBeEqual", arguments, f"{left} differs from {right}")


def close(left: str, right: str, tolerance: float) -> Expect:
    """A value on one side only fails too."""
    arguments = {"column_A": left, "column_B": right, "tolerance": tolerance}
    return Expect("ExpectColumnPairValuesToBeClose", arguments, f"{left} differs from {right}")


def different(left: str, right: str) -> Expect:
    """Rows with either value unknown pass."""
    return Expect("ExpectColumnPairValuesToDiffer", {"column_A": left, "column_B": right}, f"{left} equals {right}")


def at_least(left: str, right: str) -> Expect:
    """Rows with either value unknown pass."""
    arguments = {"column_A": left, "column_B": right, "or_equal": True, "ignore_row_if": "either_value_is_missing"}
    return Expect("ExpectColumnPairValuesAToBeGreaterThanB", arguments, f"{left} is less than {right}")


def in_order(*sequences: tuple[str, ...], tolerance: float = 0) -> Expect:
    """In each sequence of columns, no value is above the next. Unknown values pass."""
    columns = tuple(dict.fromkeys(name for sequence in sequences for name in sequence))
    arguments = {"column_list": columns, "sequences": sequences, "tolerance": tolerance}
    return Expect("ExpectColumnsToBeInOrder", arguments, "values are out of order")


def sum_to_one(*columns: str, per: Iterable[str], tolerance: float = 0) -> Expect:
    """Each column, over the rows of a group. A group with no known value passes."""
    arguments = {"column_list": columns, "group_by": (group := tuple(per)), "tolerance": tolerance}
    fault = f"{' or '.join(columns)} does not sum to 1 for each {', '.join(group)}"
    return Expect("ExpectColumnsToSumToOnePerGroup", arguments, fault)
