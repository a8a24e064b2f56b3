"""A step's table, computed, checked and written aside. Nothing can read it until a build publishes it."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import polars as pl

from audit_pipeline.errors import GateError
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.rules import Rule
from audit_pipeline.gate.step import Output, Shown, Step
from audit_pipeline.gate.validate import Verdict, enforce
from audit_pipeline.storage.files import sha256_file
from audit_pipeline.storage.manifest import Part

_ROW_GROUP = 50_000


@dataclass
class Staged:
    step: Step
    scratch: Path
    parts: list[Part] = field(default_factory=list)
    parquet: list[Path] = field(default_factory=list)
    """Where each part is now: in the scratch folder, or in place if it is kept."""
    files: dict[Path, Path] = field(default_factory=dict)
    metadata: dict[str, Shown] = field(default_factory=dict)
    rows_checked: dict[str, int] = field(default_factory=dict)
    basis: str = ""

    @property
    def verdicts(self) -> list[Verdict]:
        return [Verdict(rule, self.rows_checked.get(rule.name, 0), ()) for rule in self.step.rules]

    def add(self, result: object, inputs: Inputs, version: str = "", *, is_whole: bool = False) -> None:
        """Checks a step's result, and writes it as the next part."""
        if isinstance(result, Output):
            self.files, self.metadata, result = result.files, result.metadata, result.frame
        assert isinstance(result, pl.DataFrame)
        frame = self.step.table.arrange(result)
        rules = [rule for rule in self.step.rules if is_whole or not rule.across_parts]
        self._check(rules, frame, inputs.with_tables(**{self.step.name: frame}))
        self.write(frame, version)

    def write(self, frame: pl.DataFrame, version: str) -> None:
        write_parquet(frame, path := self.scratch / f"{uuid.uuid4().hex}.parquet")
        self.keep(Part(str(sha256_file(path)), frame.height, version), path)

    def keep(self, part: Part, path: Path) -> None:
        self.parts.append(part)
        self.parquet.append(path)

    def check_across_parts(self, inputs: Inputs) -> None:
        rules = [rule for rule in self.step.rules if rule.across_parts]
        self._check(rules, self.step.table.schema.to_frame(), inputs.with_tables(**{self.step.name: self.parquet}))

    def _check(self, rules: Sequence[Rule], frame: pl.DataFrame, inputs: Inputs) -> None:
        # What only a rule reads is no part of the table's lineage.
        for verdict in enforce(self.step.table, frame, rules, replace(inputs, columns_read={})) if rules else ():
            self.rows_checked[verdict.rule.name] = self.rows_checked.get(verdict.rule.name, 0) + verdict.rows_checked


def stage(step: Step, inputs: Inputs) -> Staged:
    staged, result = Staged(step, inputs.scratch), step.compute(inputs)
    if isinstance(result, pl.DataFrame | Output):
        staged.add(result, inputs, is_whole=True)
        return staged
    for frame in result:
        staged.add(frame, inputs)
    if not staged.parts:
        staged.add(step.table.schema.to_frame(), inputs)
    key = ", ".join(f'"{name}"' for name in step.table.key)
    repeated = f"SELECT 1 FROM staged GROUP BY {key} HAVING count(*) > 1 LIMIT 1"
    if staged.parts[1:] and inputs.sql(repeated, staged=staged.parquet).height:
        raise GateError(f"Two parts of {step.name} share a key, so it and all that follows were left as they were.")
    staged.check_across_parts(inputs)
    return staged


def write_parquet(frame: pl.DataFrame, target: Path | IO[bytes]) -> None:
    # One chunk and fixed row groups make the bytes, and so the version, depend on the content alone.
    frame.rechunk().write_parquet(target, row_group_size=_ROW_GROUP)
