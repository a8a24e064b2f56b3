"""How a module declares steps of the build. None of those modules imports Dagster."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import polars as pl

import audit_pipeline
from audit_pipeline import expectations
from audit_pipeline.expectations.common import declared_rules
from audit_pipeline.gate.rules import Rule
from audit_pipeline.gate.step import Inputs, Product, Step
from audit_pipeline.storage.files import code_version
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.schema import Table

Compute = Callable[[Inputs], pl.DataFrame | Product]


@cache
def stage_version(stage: str) -> str:
    """Covers the stage's logic, the rules and wiring in files named after it, and what every stage shares."""
    package, suites = Path(audit_pipeline.__file__).parent, Path(expectations.__file__).parent
    own = [file for folder in (suites, Path(__file__).parent) for file in sorted(folder.glob(f"{stage}*.py"))]
    shared = (package / "tables", package / "gate", package / "wording.py", suites / "common.py", Path(__file__))
    return code_version(package / stage, *own, *shared)


class Steps(dict[str, Step]):
    """Steps by name, each after those that it reads."""

    def add(
        self,
        table: Table,
        inputs: str,
        rules: tuple[Rule, ...],
        record_version: Callable[[Study, list[Entry]], str] | None = None,
    ) -> Callable[[Compute], Compute]:
        def declare(compute: Compute) -> Compute:
            all_rules = (*declared_rules(table), *rules)
            version, parents = stage_version(table.stage), tuple(inputs.split())
            self[table.name] = Step(table, compute, parents, all_rules, version, record_version, may_run_ahead=True)
            return compute

        return declare
