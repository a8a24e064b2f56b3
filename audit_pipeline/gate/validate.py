"""Runs rules through Great Expectations and names the rows that fail."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl

from audit_pipeline.errors import GateError
from audit_pipeline.gate.rules import Expect, Rule, Tables
from audit_pipeline.tables.schema import Table
from audit_pipeline.wording import counted, quoted

ROWS_NAMED = 10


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
    # Polars gathers the next rule's evidence while Great Expectations, which is bound to one core, judges this one's.
    with ThreadPoolExecutor(1) as pool:
        gathered = pool.map(lambda rule: _evidence(rule, table, frame, inputs), rules)
        verdicts = [
            _judge(rule, evidence, table, frame, inputs) for rule, evidence in zip(rules, gathered, strict=True)
        ]
    if not all(verdict.passed for verdict in verdicts):
        raise FailedChecksError(table.name, verdicts)
    return verdicts


def _key(rule: Rule, table: Table) -> list[str]:
    return list(table.key if rule.key is None else rule.key)


def _checked(expectations: Iterable[Expect]) -> list[str]:
    return list(dict.fromkeys(name for expect in expectations for name in expect.columns))


def _evidence(rule: Rule, table: Table, frame: pl.DataFrame, inputs: Tables) -> pl.DataFrame | Fault:
    try:
        evidence = rule.evidence(frame, inputs) if rule.evidence else frame
        return evidence.select(list(dict.fromkeys([*_key(rule, table), *_checked(rule.expectations)])))
    except pl.exceptions.PolarsError as error:
        return Fault(f"could not be checked: {str(error).splitlines()[0]}", 0)


def _judge(rule: Rule, evidence: pl.DataFrame | Fault, table: Table, frame: pl.DataFrame, inputs: Tables) -> Verdict:
    import great_expectations as gx

    if isinstance(evidence, Fault):
        return Verdict(rule, 0, (evidence,))
    batch = _batch(evidence.select(_checked(rule.expectations)))
    suite = gx.ExpectationSuite(
        f"{table.name}.{rule.name}",
        expectations=[_expectation(expect, number) for number, expect in enumerate(rule.expectations)],
    )
    # Listing failed rows costs a second pass, so it is asked for only after a failure.
    results = batch.validate(suite, result_format="BOOLEAN_ONLY").results
    passed = {result.expectation_config.meta["number"] for result in results if result.success}
    faults = [
        _explain(expect, evidence, _key(rule, table)) for n, expect in enumerate(rule.expectations) if n not in passed
    ]
    if faults and rule.detail:
        by_row = _judge(rule.detail, _evidence(rule.detail, table, frame, inputs), table, frame, inputs)
        faults += [fault for fault in by_row.faults if fault.rows]
    return Verdict(rule, evidence.height, tuple(faults))


def _batch(frame: pl.DataFrame) -> Any:
    # Lists are only checked for presence, and would each become a Python object.
    lists = [name for name, dtype in frame.schema.items() if dtype == pl.List]
    converted = frame.with_columns(pl.col(name).list.len() for name in lists).to_pandas()
    return _batch_definition().get_batch({"dataframe": converted})


def _explain(expect: Expect, evidence: pl.DataFrame, key: list[str]) -> Fault:
    evidence = evidence.sort(key) if key else evidence
    result = _batch(evidence.select(expect.columns)).validate(_expectation(expect, 0), result_format="SUMMARY").result
    if not result.get("unexpected_count"):
        return Fault(f"could not be checked for: {expect.fault}", 0)
    shown = list(dict.fromkeys([*key, *expect.columns]))
    rows = evidence.select(shown)[result["partial_unexpected_index_list"][:ROWS_NAMED]]
    examples = [", ".join(f"{name}={_value(value)}" for name, value in row.items()) for row in rows.to_dicts()]
    return Fault(expect.fault, result["unexpected_count"], tuple(examples))


def _value(value: object) -> str:
    return "NULL" if value is None else quoted(value) if isinstance(value, str) else str(value)


def _expectation(expect: Expect, number: int) -> Any:
    from great_expectations import expectations

    return getattr(expectations, expect.name)(**expect.arguments, meta={"number": number})


@cache
def _batch_definition() -> Any:
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.enable_analytics(False)
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source = context.data_sources.add_pandas("adaudit")
    return source.add_dataframe_asset("table").add_batch_definition_whole_dataframe("whole")
