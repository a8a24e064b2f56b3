"""Puts one expectation to Great Expectations, in pieces that are small enough for pandas."""

from collections import defaultdict

import polars as pl

from audit_pipeline.gate.rules import Expect, one_of
from audit_pipeline.gate.validator import Outcome, validate

BATCH_ROWS = 250_000

_ROW_BY_ROW = (
    *("ExpectColumnValuesToNotBeNull", "ExpectColumnValuesToBeBetween", "ExpectColumnValuesToBeInSet"),
    *("ExpectColumnPairValuesToBeEqual", "ExpectColumnPairValuesAToBeGreaterThanB"),
)
_UNIQUE = ("ExpectColumnValuesToBeUnique", "ExpectCompoundColumnsToBeUnique")
_PLAIN_ARGUMENTS = {"column", "column_list"}
_ROWS_REMEMBERED = 20
_passed: defaultdict[str, set[str]] = defaultdict(set)
"""For each expectation, the rows that Great Expectations has passed in this process."""


def holds(expect: Expect, evidence: pl.DataFrame) -> bool:
    """Whether every row meets the expectation."""
    rows = _columns(expect, evidence)
    if _is_uniqueness(expect):
        return holds(one_of("occurrences", 1), _known(rows).group_by(pl.all()).len("occurrences"))
    if not _is_row_by_row(expect):
        return _validate(expect, rows, "BOOLEAN_ONLY").success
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
    """Most evidence comes down to the same few rows, such as a count of 0, and a call costs milliseconds."""
    if not 0 < rows.height <= _ROWS_REMEMBERED:
        return _validate(expect, rows, "BOOLEAN_ONLY").success
    arguments = {key: value for key, value in expect.arguments.items() if not key.startswith("column")}
    passed, found = _passed[repr((expect.name, arguments, rows.dtypes))], set(map(repr, rows.rows()))
    if not found <= passed and _validate(expect, rows, "BOOLEAN_ONLY").success:
        passed |= found
    return found <= passed


def _validate(expect: Expect, rows: pl.DataFrame, result_format: str) -> Outcome:
    # Lists are only checked for presence, and would each become a Python object.
    lists = [name for name, dtype in rows.schema.items() if dtype == pl.List]
    frame = rows.with_columns(pl.col(name).list.len() for name in lists).to_pandas()
    return validate(expect.name, expect.arguments, frame, result_format)
