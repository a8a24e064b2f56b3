"""Expectations that Great Expectations lacks. Most take many columns, since it spends 10 ms on each of its own."""

import re
from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.expectations.row_conditions import RowConditionType
from great_expectations.render import LegacyRendererType, RenderedStringTemplateContent
from great_expectations.render.renderer.renderer import renderer
from great_expectations.validator.validator import ValidationDependencies

Unexpected = dict[tuple[str, ...], Any]
"""For each set of columns that is judged together, a mask of the rows that fail."""

_ROWS_LISTED = 20


class RowExpectation(BatchExpectation, ABC):  # type: ignore[misc]
    """Judges each row, and reports as the expectations on one column do."""

    row_condition: RowConditionType = None
    template: ClassVar[str]

    @abstractmethod
    def unexpected(self, rows: pd.DataFrame) -> Unexpected: ...

    def get_validation_dependencies(self, execution_engine: Any = None, runtime_configuration: Any = None) -> Any:
        """It reads the rows themselves, and needs no metric."""
        return ValidationDependencies(result_format={"result_format": "SUMMARY"})

    def _validate(self, metrics: Any, runtime_configuration: Any = None, execution_engine: Any = None) -> Any:
        rows = execution_engine.get_domain_records({"batch_id": self.batch_id, "row_condition": self.row_condition})
        failed = {columns: mask for columns, mask in self.unexpected(rows).items() if mask.any()}
        index = rows.index[np.logical_or.reduce(list(failed.values()))] if failed else rows.index[:0]
        result = {
            "element_count": len(rows),
            "unexpected_count": len(index),
            "unexpected_percent": 100 * len(index) / max(len(rows), 1),
            "partial_unexpected_index_list": index[:_ROWS_LISTED].tolist(),
            "details": {"unexpected_columns": [name for columns in failed for name in columns]},
        }
        return {"success": not failed, "result": result}

    @classmethod
    @renderer(renderer_type=LegacyRendererType.PRESCRIPTIVE)  # type: ignore[untyped-decorator]
    def _prescriptive_renderer(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None
    ) -> list[RenderedStringTemplateContent]:
        expectation = (configuration or result.expectation_config).to_domain_obj()
        params, template = {name: _listed(value) for name, value in expectation if value is not None}, cls.template
        if expectation.row_condition:
            params["condition"], template = expectation.row_condition.column.name, f"If $condition: {template}"
        # As parameters, and not as part of the template, values are escaped.
        content = {"template": template, "params": params, "styling": (runtime_configuration or {}).get("styling")}
        return [RenderedStringTemplateContent(string_template=content)]


def _listed(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_listed([each])}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(f"({_listed(each)})" if isinstance(each, list | tuple) else _listed(each) for each in value)
    return "no limit" if value is None else str(value)


class ExpectColumnsToNotBeNull(RowExpectation):
    column_list: list[str]
    template = "$column_list must never be null."

    def unexpected(self, rows: pd.DataFrame) -> Unexpected:
        return {(name,): rows[name].array.isna() for name in self.column_list}


class ExpectColumnsToBeNull(RowExpectation):
    column_list: list[str]
    template = "$column_list must be null."

    def unexpected(self, rows: pd.DataFrame) -> Unexpected:
        return {(name,): ~rows[name].array.isna() for name in self.column_list}


class ExpectColumnsToBeKnownExactlyWhere(RowExpectation):
    column_list: list[str]
    where: str
    template = "$column_list must be known where $where, and null elsewhere."

    def unexpected(self, rows: pd.DataFrame) -> Unexpected:
        return {(name,): rows[name].notna() != rows[self.where].eq(True) for name in self.column_list}


class ExpectColumnsToBeInSets(RowExpectation):
    column_list: list[str]
    value_sets: dict[str, list[str]]
    patterns: dict[str, str]
    """For some columns, what is allowed besides."""
    template = "Values must belong to these sets: $value_sets."

    def unexpected(self, rows: pd.DataFrame) -> Unexpected:
        found: Unexpected = {}
        for name, allowed in self.value_sets.items():
            others = {value for value in rows[name].unique() if isinstance(value, str)} - set(allowed)
            if name in self.patterns:
                others = {value for value in others if not re.search(self.patterns[name], value)}
            if others:
                found[name,] = rows[name].isin(others)
        return found


class ExpectColumnsToBeInRanges(RowExpectation):
    column_list: list[str]
    ranges: dict[str, list[Any]]
    template = "Values must be finite and lie in these ranges: $ranges."

    def unexpected(self, rows: pd.DataFrame) -> Unexpected:
        found: Unexpected = {}
        for name, (least, most) in self.ranges.items():
            values = rows[name].to_numpy()
            found[name,] = np.isinf(values) | (values < least) | (values > (np.inf if most is None else most))
        return found


class ExpectKeyToBeUnique(RowExpectation):
    column_list: list[str]
    template = "No two rows may have the same $column_list."

    def unexpected(self, rows: pd.DataFrame) -> Unexpected:
        return {tuple(self.column_list): rows.duplicated(self.column_list, keep=False)}


class ExpectColumnPairValuesToBeClose(RowExpectation):
    column_A: str
    column_B: str
    tolerance: float
    template = "$column_A must equal $column_B to within $tolerance, or both must be null."

    def unexpected(self, rows: pd.DataFrame) -> Unexpected:
        left, right = (rows[name].to_numpy(float) for name in (self.column_A, self.column_B))
        is_close = np.isclose(left, right, rtol=0, atol=self.tolerance, equal_nan=True) & ~np.isinf(left)
        return {(self.column_A, self.column_B): ~is_close}


class ExpectColumnPairValuesToDiffer(RowExpectation):
    column_A: str
    column_B: str
    template = "$column_A must differ from $column_B."

    def unexpected(self, rows: pd.DataFrame) -> Unexpected:
        return {(self.column_A, self.column_B): rows[self.column_A] == rows[self.column_B]}


class ExpectColumnsToBeInOrder(RowExpectation):
    column_list: list[str]
    sequences: list[list[str]]
    tolerance: float
    template = "In each of $sequences, no value may exceed the next by more than $tolerance."

    def unexpected(self, rows: pd.DataFrame) -> Unexpected:
        pairs = (pair for sequence in self.sequences for pair in pairwise(sequence))
        return {(low, high): rows[low].to_numpy() > rows[high].to_numpy() + self.tolerance for low, high in pairs}


class ExpectColumnsToSumToOnePerGroup(RowExpectation):
    column_list: list[str]
    group_by: list[str]
    tolerance: float
    template = "$column_list must sum to 1 for each $group_by, to within $tolerance."

    def unexpected(self, rows: pd.DataFrame) -> Unexpected:
        groups = rows.groupby(self.group_by, dropna=False, sort=False)
        return {
            (name,): abs(groups[name].transform("sum", min_count=1).to_numpy(float) - 1) > self.tolerance
            for name in self.column_list
        }
