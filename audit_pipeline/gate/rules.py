"""How a suite states what good data is, without importing Great Expectations."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import polars as pl


class Tables(Protocol):
    def read(self, name: str, columns: list[str] | None = None) -> pl.DataFrame: ...

    def sql(self, query: str | Path, /, **given: object) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Expect:
    """A Great Expectations class by name, with its arguments."""

    name: str
    arguments: dict[str, Any]
    fault: str
    """What is wrong with a row that fails it."""

    @property
    def columns(self) -> list[str]:
        named = [self.arguments[key] for key in ("column", "column_A", "column_B") if key in self.arguments]
        return [*named, *self.arguments.get("column_list", [])]


@dataclass(frozen=True)
class Rule:
    """One blocking check."""

    name: str
    description: str
    expectations: tuple[Expect, ...]
    evidence: Callable[[pl.DataFrame, Tables], pl.DataFrame] | None = None
    """Derives the rows to check from the table and its inputs. Without it, the table itself is checked."""
    key: tuple[str, ...] | None = None
    """The columns that name a failing row, where they are not the table's key."""
    detail: "Rule | None" = None
    """For a rule on aggregates: a slower one, run after a failure to name the rows."""
    across_parts: bool = False
    """Whether it needs the whole of a table that is in parts. Its evidence then reads that table by name."""


def not_null(column: str) -> Expect:
    return Expect("ExpectColumnValuesToNotBeNull", {"column": column}, f"{column} is missing")


def between(column: str, least: float | None, most: float | None) -> Expect:
    fault = f"below {least:g}" if most is None else f"above {most:g}" if least is None else f"not {least:g} to {most:g}"
    arguments = {"column": column, "min_value": least, "max_value": most}
    return Expect("ExpectColumnValuesToBeBetween", arguments, f"{column} is {fault}")


def one_of(column: str, *values: object) -> Expect:
    fault = f"{column} is not {' or '.join(map(str, values))}"
    return Expect("ExpectColumnValuesToBeInSet", {"column": column, "value_set": list(values)}, fault)


def unique(*columns: str) -> Expect:
    fault = f"{', '.join(columns)} occurs more than once"
    if len(columns) == 1:
        return Expect("ExpectColumnValuesToBeUnique", {"column": columns[0]}, fault)
    return Expect("ExpectCompoundColumnsToBeUnique", {"column_list": list(columns)}, fault)


def equal(left: str, right: str) -> Expect:
    """A value on one side only fails too."""
    arguments = {"column_A": left, "column_B": right, "ignore_row_if": "both_values_are_missing"}
    return Expect("ExpectColumnPairValuesToBeEqual", arguments, f"{left} differs from {right}")


def at_least(left: str, right: str) -> Expect:
    """Rows with either value unknown pass."""
    arguments = {"column_A": left, "column_B": right, "or_equal": True, "ignore_row_if": "either_value_is_missing"}
    return Expect("ExpectColumnPairValuesAToBeGreaterThanB", arguments, f"{left} is less than {right}")
