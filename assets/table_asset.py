"""The decorator that defines an asset of the build: a table that is computed, checked, and only then published."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dagster as dg
import polars as pl

from audit_pipeline.assets.display import (
    REPORT_URL_VARIABLE,
    check_results,
    check_specs,
    column_schema,
    evaluation,
    lineage_metadata,
    plain_failure,
    preview,
    shown,
)
from audit_pipeline.assets.records import ANALYSIS
from audit_pipeline.evidence.lineage import column_lineage
from audit_pipeline.expectations.common import declared_rules
from audit_pipeline.gate.build import Build, Built
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.rules import Rule
from audit_pipeline.gate.step import Compute, Record, Step
from audit_pipeline.gate.validate import FailedChecksError
from audit_pipeline.snapshots.ad_parts import AD_PARTS
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.versions import function_version, module_version
from audit_pipeline.tables.enrich import TRAINING_ADS
from audit_pipeline.tables.publish import REPORT
from audit_pipeline.tables.raw import SOURCES
from audit_pipeline.tables.schema import Table

BUILDING = "Building"

STEPS: dict[str, Step] = {}
ASSETS: dict[str, dg.AssetsDefinition] = {}
"""Both by name, as they are defined. Take them from `graph`, which has them all, in order."""

_KINDS = {
    "enrich": {"polars", "parquet"},
    "classifier": {"scikitlearn"},
    "audit_duckdb": {"duckdb"},
    "report": {"html"},
}


def table_asset(
    table: Table,
    *,
    deps: Sequence[str] = (),
    rules: Sequence[Rule] = (),
    records: Sequence[Record] = (),
    in_parts: bool = False,
    shared: Callable[[Inputs], pl.DataFrame] | None = None,
) -> Callable[[Compute], dg.AssetsDefinition]:
    """`rules` come on top of those that follow from the table's declaration. `Step` explains the rest."""

    def define(compute: Compute) -> dg.AssetsDefinition:
        code = [function_version(compute, skipping=table_asset.__name__), module_version(Build.__module__)]
        version = sha256_json([*code, function_version(declared_rules), repr(table)])[:12]
        inputs = (*deps, AD_PARTS.name) if in_parts else tuple(deps)
        all_rules = (*declared_rules(table), *rules)
        # Dagster marks only the next asset as stale. Passed on, a new threshold marks all that it reaches.
        inherited = [r for name in deps if name in STEPS for r in STEPS[name].records if r in ANALYSIS.values()]
        all_records = tuple(dict.fromkeys([*records, *inherited]))
        return step_asset(Step(table, compute, inputs, all_rules, version, all_records, in_parts, shared))

    return define


def step_asset(step: Step) -> dg.AssetsDefinition:
    STEPS[step.name], ASSETS[step.name] = step, dagster_asset(step)
    return ASSETS[step.name]


def dagster_asset(step: Step, *, plans_checks: bool = True) -> dg.AssetsDefinition:
    """A check that a run has planned costs three events, and one that it only reports costs one. Both show alike."""
    # A browser opens no `file:` link from a page, so this leads to where `adaudit ui` now serves the report.
    url = os.environ.get(REPORT_URL_VARIABLE) if step.table is REPORT else None

    @dg.asset(
        name=step.name,
        group_name=step.table.stage,
        description=(f"**[Open the report]({url})**. " if url else "") + step.table.description,
        deps=[*step.inputs, *(record.name for record in step.records)],
        kinds=_KINDS.get(step.name) or _KINDS.get(step.table.stage, {"duckdb", "parquet"}),
        code_version=step.code_version,
        metadata=column_schema(step.table) | ({"report": dg.MetadataValue.url(url)} if url else {}),
        check_specs=check_specs(step.table, step.rules) if plans_checks else None,
        required_resource_keys={"caller", "build"},
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[Any]:
        def checks(results: list[dg.AssetCheckResult]) -> Sequence[object]:
            return results if plans_checks else [evaluation(context.asset_key, result) for result in results]

        build: Build = context.resources.build
        with plain_failure(context.resources.caller):
            try:
                built = build.run(step.name, context.run.run_id)
            except FailedChecksError as error:
                # Raising before any output keeps Dagster from counting the asset as materialized.
                yield from checks(check_results(error.verdicts))
                raise
            context.add_asset_metadata(_metadata(step, built, build))
            yield dg.MaterializeResult(data_version=dg.DataVersion(built.published.data_version))
            yield from checks(check_results(built.verdicts))
        build.progress(BUILDING, len(build.done), len(context.run.asset_selection or STEPS))

    return materialize


def _metadata(step: Step, built: Built, build: Build) -> dict[str, Any]:
    first, *others = build.files(step.name)
    metadata: dict[str, Any] = {
        "dagster/row_count": built.published.rows,
        "path": dg.MetadataValue.path(first.parent if others else first),
        "ledger_position": len(build.ledger),
        "preview": preview(built.head, built.head.height) if step.table is SOURCES else preview(built.head),
        "sha256": built.published.data_version,
        "check_results": dg.MetadataValue.url(f"/assets/{step.name}?view=checks"),
        **lineage_metadata(column_lineage(step, STEPS, built.columns_read)),
    }
    if file := {"audit_duckdb": build.study.database, "report": build.study.report}.get(step.name):
        metadata["path"] = dg.MetadataValue.path(file)
    if step.table is TRAINING_ADS:
        metadata["synthetic"] = "These ads are model-written."
    elif _is_synthetic(build):
        metadata["synthetic"] = "The study's ads are generated, and describe no real advertiser."
    return metadata | {name: shown(value) for name, value in built.metadata.items()}


def _is_synthetic(build: Build) -> bool:
    if build.stale_reason(SOURCES.name):
        return False
    return build.read(SOURCES.name, ["status", "is_synthetic"]).filter(status="active")["is_synthetic"].any()
