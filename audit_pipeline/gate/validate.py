"""Runs rules through Great Expectations, which is imported only then, and names the rows that fail."""

import gc
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any

import duckdb
import polars as pl

from audit_pipeline.errors import GateError
from audit_pipeline.gate.rules import Expect, Rule, Tables
from audit_pipeline.tables.schema import Table
from audit_pipeline.wording import counted, quoted

ROWS_NAMED = 10
_MANY_ROWS = 20_000

_OF_PRESENCE = {
    "ExpectColumnValuesToNotBeNull",
    "ExpectColumnsToNotBeNull",
    "ExpectColumnsToBeNull",
    "ExpectColumnsToBeKnownExactlyWhere",
}
_OF_GROUPS = {"ExpectKeyToBeUnique", "ExpectColumnsToSumToOnePerGroup"}
_one_batch_at_a_time = Lock()
_uncollected_rows: list[int] = []


@dataclass(frozen=True)
class Fault:
    description: str
    rows: int
    examples: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.examples:
            return self.description
        more = "; ..." if self.rows > len(self.examples) else ""
        return f"{self.description} in {counted(self.rows, 'row')}: {'; '.join(self.examples)}{more}"


@dataclass(frozen=True)
class Verdict:
    rule: Rule
    rows_checked: int
    faults: tuple[Fault, ...]

    @property
    def passed(self) -> bool:
        return not self.faults


class FailedChecksError(GateError):
    def __init__(self, asset: str, verdicts: Sequence[Verdict]) -> None:
        self.verdicts = verdicts
        lines = [f"  {verdict.rule.name}: {fault}" for verdict in verdicts for fault in verdict.faults]
        super().__init__(
            "\n".join([f"{asset} failed its checks, so it and all that follows were left as they were:", *lines])
        )


def enforce(table: Table, frame: pl.DataFrame, rules: Sequence[Rule], inputs: Tables) -> list[Verdict]:
    """Every rule's verdict, if all pass; otherwise FailedChecksError, which carries them."""
    verdicts: dict[str, Verdict] = {}
    for together in by_evidence(rules):
        verdicts |= {verdict.rule.name: verdict for verdict in _verdicts(table, frame, together, inputs)}
    in_order = [verdicts[rule.name] for rule in rules]
    if not all(verdict.passed for verdict in in_order):
        raise FailedChecksError(table.name, in_order)
    return in_order


def by_evidence(rules: Sequence[Rule]) -> list[list[Rule]]:
    """Rules on the same rows make one suite, and are validated together."""
    suites = defaultdict(list)
    for rule in rules:
        suites[rule.evidence].append(rule)
    return list(suites.values())


def with_expressions(rows: pl.DataFrame, expects: Sequence[Expect]) -> pl.DataFrame:
    """Adds each expression and condition as a column of that name."""
    conditions = {expect.condition for expect in expects if expect.condition}
    names = {name for expect in expects for name in expect.columns} | conditions
    return rows.with_columns(pl.sql_expr(name).alias(name) for name in sorted(names - set(rows.columns)))


def to_pandas(rows: pl.DataFrame, expects: Sequence[Expect]) -> Any:
    """Only the checked columns. Great Expectations hashes them twice, so a text that is not read comes as a number."""
    conditions = {expect.condition for expect in expects if expect.condition}
    checked = {name for expect in expects for name in expect.columns} | conditions

    def prepared(values: pl.Series) -> pl.Series:
        if values.name in conditions:
            return values.fill_null(False)
        if values.dtype.is_decimal():
            return values.cast(pl.Float64)
        if values.dtype.is_float():
            return values.fill_nan(float("-inf"))  # pandas would take NaN for an unknown value, which passes.
        uses = {expect.name for expect in expects if values.name in expect.columns} - _OF_PRESENCE
        if not uses and values.dtype in (pl.String, pl.List):
            return values.str.len_bytes() if values.dtype == pl.String else values.list.len()
        if uses - _OF_GROUPS <= {"ExpectColumnsToBeInSets"} and values.dtype == pl.String:
            categorical = values.cast(pl.Categorical(pl.Categories.random()))
            return categorical if uses - _OF_GROUPS else categorical.to_physical()
        return values

    return (pl.DataFrame([prepared(rows[name]) for name in sorted(checked)]) if checked else rows).to_pandas()


def expectation(expect: Expect, **more: Any) -> Any:
    from great_expectations import expectations
    from great_expectations.expectations.row_conditions import Column

    from audit_pipeline.gate import custom_expectations

    if expect.condition:
        more["row_condition"] = Column(expect.condition) == True  # noqa: E712
    kind = getattr(custom_expectations, expect.name, None) or getattr(expectations, expect.name)
    return kind(**expect.arguments, **more)


def quiet_context() -> Any:
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.enable_analytics(False)
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context


@cache
def _any_frame() -> Any:
    asset = quiet_context().data_sources.add_pandas("study").add_dataframe_asset("rows")
    gc.freeze()  # So that a collection need not walk all that has been imported.
    return asset.add_batch_definition_whole_dataframe("all")


def _validate(rows: pl.DataFrame, expects: Sequence[Expect], result_format: str) -> dict[int, Any]:
    """The results that are no success, by the number of their expectation."""
    # Great Expectations leaves each frame in a cycle, so the parts of a large table would pile up.
    if sum(_uncollected_rows) + rows.height > _MANY_ROWS:
        gc.collect()
        _uncollected_rows.clear()
    _uncollected_rows.append(rows.height)
    frame = to_pandas(rows, expects)
    with _one_batch_at_a_time:
        from great_expectations import ExpectationSuite

        batch = _any_frame().get_batch({"dataframe": frame})
        numbered = [expectation(expect, meta={"number": number}) for number, expect in enumerate(expects)]
        results = batch.validate(ExpectationSuite("rules", numbered), result_format=result_format).results
    return {result.expectation_config.meta["number"]: result for result in results if not result.success}


def _verdicts(table: Table, frame: pl.DataFrame, rules: list[Rule], inputs: Tables) -> list[Verdict]:
    # pandas has other types than those declared, so these are compared first.
    if wrong := _wrong_types(table, frame):
        return [
            Verdict(rule, 0, (wrong if rule.name == "schema" else Fault("could not be checked", 0),)) for rule in rules
        ]
    try:
        rows = with_expressions(rules[0].rows(frame, inputs), [each for rule in rules for each in rule.expectations])
    except (pl.exceptions.PolarsError, duckdb.Error) as error:
        return [Verdict(rule, 0, (Fault(f"could not be checked: {str(error).splitlines()[0]}", 0),)) for rule in rules]
    due = [(rule, expect) for rule in rules for expect in rule.expectations if _has_rows(expect, rows)]
    # Listing failed rows costs a second pass, so it is asked for only after a failure.
    failed = (
        [due[number] for number in sorted(_validate(rows, [each for _, each in due], "BOOLEAN_ONLY"))] if due else []
    )
    return [
        Verdict(rule, rows.height, tuple(_explain(each, rows, rule, table) for own, each in failed if own is rule))
        for rule in rules
    ]


def _has_rows(expect: Expect, rows: pl.DataFrame) -> bool:
    return bool(rows[expect.condition].any() if expect.condition else rows.height or not expect.columns)


def _wrong_types(table: Table, frame: pl.DataFrame) -> Fault | None:
    found = frame.schema
    wrong = tuple(
        f"column={name!r}, type='{found.get(name, 'absent')}', declared_type='{declared}'"
        for name, declared in table.schema.items()
        if found.get(name) != declared
    )
    return Fault(f"a column is absent or of another type: {'; '.join(wrong)}", 0) if wrong else None


def _explain(expect: Expect, rows: pl.DataFrame, rule: Rule, table: Table) -> Fault:
    key = [name for name in (table.key if rule.key is None else rule.key) if name in rows.columns]
    rows = rows.sort(key) if key else rows
    (outcome,) = _validate(rows, [expect], "SUMMARY").values()
    if not (count := outcome.result.get("unexpected_count")):
        is_observed = "observed_value" in outcome.result
        return Fault(expect.fault if is_observed else f"could not be checked for: {expect.fault}", 0)
    columns = outcome.result.get("details", {}).get("unexpected_columns", expect.columns)
    named = rows[outcome.result["partial_unexpected_index_list"][:ROWS_NAMED], list(dict.fromkeys([*key, *columns]))]
    examples = [", ".join(f"{name}={_value(value)}" for name, value in row.items()) for row in named.to_dicts()]
    return Fault(expect.fault, count, tuple(examples))


def _value(value: object) -> str:
    return "NULL" if value is None else quoted(value) if isinstance(value, str) else str(value)
