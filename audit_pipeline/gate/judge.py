"""Puts one expectation to Great Expectations, in pieces that are small enough for pandas."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import polars as pl

from audit_pipeline.gate.rules import Expect, one_of

BATCH_ROWS = 250_000

_ROW_BY_ROW = (
    *("ExpectColumnValuesToNotBeNull", "ExpectColumnValuesToBeBetween", "ExpectColumnValuesToBeInSet"),
    *("ExpectColumnPairValuesToBeEqual", "ExpectColumnPairValuesAToBeGreaterThanB"),
)
_UNIQUE = ("ExpectColumnValuesToBeUnique", "ExpectCompoundColumnsToBeUnique")
_PLAIN_ARGUMENTS = {"column", "column_list"}
_ROWS_REMEMBERED = 20
_passed: set[str] = set()


def holds(expect: Expect, evidence: pl.DataFrame) -> bool:
    """Whether every row meets the expectation."""
    rows = _columns(expect, evidence)
    if _is_uniqueness(expect):
        return holds(one_of("occurrences", 1), _known(rows).group_by(pl.all()).len("occurrences"))
    if not _is_row_by_row(expect):
        return bool(_validate(expect, rows, "BOOLEAN_ONLY").success)
    # Equal rows get equal verdicts, so each distinct one is judged once.
    batches = rows.iter_slices(BATCH_ROWS) if rows.height else [rows]
    return all(_distinct_rows_hold(expect, batch.unique()) for batch in batches)


def failing_rows(expect: Expect, evidence: pl.DataFrame, most: int) -> tuple[int, pl.DataFrame]:
    """How many rows fail, and the first of them. None do, if the expectation could not be evaluated."""
    if _is_uniqueness(expect):
        evidence = evidence.filter(_columns(expect, evidence).is_duplicated())
    count, named = 0, evidence.clear()
    for batch in evidence.iter_slices(BATCH_ROWS) if _is_row_by_row(expect) else [evidence]:
        result = _validate(expect, _columns(expect, batch), "SUMMARY").result
        if result.get("unexpected_count"):
            count += result["unexpected_count"]
            named = pl.concat([named, batch[result["partial_unexpected_index_list"]]]).head(most)
    return count, named


def _is_row_by_row(expect: Expect) -> bool:
    return expect.name in _ROW_BY_ROW and "mostly" not in expect.arguments


def _is_uniqueness(expect: Expect) -> bool:
    return expect.name in _UNIQUE and expect.arguments.keys() <= _PLAIN_ARGUMENTS


def _columns(expect: Expect, evidence: pl.DataFrame) -> pl.DataFrame:
    return evidence.select(list(dict.fromkeys(expect.columns)) or pl.all())


def _known(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.any_horizontal(pl.all().is_not_null()))


def _distinct_rows_hold(expect: Expect, rows: pl.DataFrame) -> bool:
    """Most evidence comes down to the same few values, such as one count of 0, and a call costs milliseconds."""
    if rows.height > _ROWS_REMEMBERED:
        return bool(_validate(expect, rows, "BOOLEAN_ONLY").success)
    arguments = {key: value for key, value in expect.arguments.items() if not key.startswith("column")}
    question = repr((expect.name, arguments, rows.dtypes, sorted(map(repr, rows.rows()))))
    if question not in _passed and _validate(expect, rows, "BOOLEAN_ONLY").success:
        _passed.add(question)
    return question in _passed


def _validate(expect: Expect, rows: pl.DataFrame, result_format: str) -> Any:
    gx = _great_expectations()
    from great_expectations.core.batch import Batch
    from great_expectations.execution_engine import PandasExecutionEngine
    from great_expectations.validator.validator import Validator

    # Lists are only checked for presence, and would each become a Python object.
    lists = [name for name, dtype in rows.schema.items() if dtype == pl.List]
    frame = rows.with_columns(pl.col(name).list.len() for name in lists).to_pandas()
    # A data source would build the same validator, after hashing the frame and copying its own settings.
    validator = Validator(PandasExecutionEngine(), batches=[Batch(frame)], data_context=_context())
    expectation = getattr(gx.expectations, expect.name)(**expect.arguments)
    (result,) = validator.graph_validate([expectation.configuration], {"result_format": result_format})
    return result


@cache
def _context() -> Any:
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = _great_expectations().get_context(mode="ephemeral")
    context.enable_analytics(False)
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context


@cache
def _great_expectations() -> Any:
    # These take a third of the import's time, and serve only expectations on distributions.
    with _imported_on_use("scipy.stats"), _imported_on_use("altair"):
        return import_module("great_expectations")


class _OnUse(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


@contextmanager
def _imported_on_use(name: str) -> Iterator[None]:
    """Whatever imports this module meanwhile gets a stand-in, which loads it when it is first used."""
    stand_in = sys.modules.setdefault(name, _OnUse(name))
    try:
        yield
    finally:
        if isinstance(stand_in, _OnUse) and sys.modules.get(name) is stand_in:
            del sys.modules[name]
