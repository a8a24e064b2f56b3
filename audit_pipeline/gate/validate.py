"""Runs rules through Great Expectations and names the rows that fail."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from audit_pipeline.errors import GateError
from audit_pipeline.gate.judge import failing_rows, holds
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
    verdicts = [_verdict(rule, table, frame, inputs) for rule in rules]
    if not all(verdict.passed for verdict in verdicts):
        raise FailedChecksError(table.name, verdicts)
    return verdicts


def _verdict(rule: Rule, table: Table, frame: pl.DataFrame, inputs: Tables) -> Verdict:
    key = list(table.key if rule.key is None else rule.key)
    checked = [name for expect in rule.expectations for name in expect.columns]
    try:
        evidence = rule.evidence(frame, inputs) if rule.evidence else frame
        evidence = evidence.select(list(dict.fromkeys([*key, *checked])))
    except pl.exceptions.PolarsError as error:
        return Verdict(rule, 0, (Fault(f"could not be checked: {str(error).splitlines()[0]}", 0),))
    # Listing failed rows costs a second pass, so it is asked for only after a failure.
    faults = [_explain(expect, evidence, key) for expect in rule.expectations if not holds(expect, evidence)]
    if faults and rule.detail:
        faults += [fault for fault in _verdict(rule.detail, table, frame, inputs).faults if fault.rows]
    return Verdict(rule, evidence.height, tuple(faults))


def _explain(expect: Expect, evidence: pl.DataFrame, key: list[str]) -> Fault:
    shown = evidence.select(list(dict.fromkeys([*key, *expect.columns])))
    count, rows = failing_rows(expect, shown.sort(key) if key else shown, ROWS_NAMED)
    if not count:
        return Fault(f"could not be checked for: {expect.fault}", 0)
    examples = [", ".join(f"{name}={_value(value)}" for name, value in row.items()) for row in rows.to_dicts()]
    return Fault(expect.fault, count, tuple(examples))


def _value(value: object) -> str:
    return "NULL" if value is None else quoted(value) if isinstance(value, str) else str(value)
