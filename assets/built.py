"""One Dagster asset for each step of the build."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from audit_pipeline.assets.display import (
    check_results,
    check_specs,
    column_schema,
    lineage_metadata,
    plain_failure,
    preview,
    shown,
)
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.evidence.lineage import column_lineage
from audit_pipeline.gate.build import Build, Built
from audit_pipeline.gate.step import Step
from audit_pipeline.gate.validate import FailedChecksError
from audit_pipeline.tables.enrich import TRAINING_ADS
from audit_pipeline.tables.raw import IMPORTED_FILES, SOURCES

BUILDING = "Building"

_KINDS = {"classifier": {"scikitlearn"}, "audit_duckdb": {"duckdb"}, "report": {"html"}}
_SOURCES_PREVIEWED = 200


def step_asset(step: Step) -> dg.AssetsDefinition:
    @dg.asset(
        name=step.name,
        group_name=step.table.stage,
        description=step.table.description,
        deps=[IMPORTED_FILES.name, "api_pulls"] if step.table is SOURCES else step.inputs,
        kinds=_KINDS.get(step.name, {"polars", "parquet"}),
        code_version=step.code_version,
        metadata=column_schema(step.table),
        check_specs=check_specs(step.table, step.rules),
        required_resource_keys={"caller", "build"},
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[Any]:
        build: Build = context.resources.build
        with plain_failure(context.resources.caller):
            try:
                built = build.run(step.name, context.run.run_id)
            except FailedChecksError as error:
                # Raising before any output keeps Dagster from counting the asset as materialized.
                yield from check_results(error.verdicts)
                raise
            yield dg.MaterializeResult(
                data_version=dg.DataVersion(built.published.data_version),
                metadata=_metadata(step, built, build),
                check_results=check_results(built.verdicts),
            )
        build.progress(BUILDING, len(build.done), len(context.run.asset_selection or STEPS))

    return materialize


def _metadata(step: Step, built: Built, build: Build) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "dagster/row_count": built.frame.height,
        "path": dg.MetadataValue.path(build.path(step.name)),
        "ledger_position": len(build.ledger),
        "preview": preview(built.frame, _SOURCES_PREVIEWED) if step.table is SOURCES else preview(built.frame),
        "sha256": built.published.data_version,
        "check_results": dg.MetadataValue.url(f"/assets/{step.name}?view=checks"),
        **lineage_metadata(column_lineage(step, STEPS, built.columns_read)),
    }
    if file := {"audit_duckdb": build.study.database, "report": build.study.report}.get(step.name):
        metadata["path"] = dg.MetadataValue.path(file)
    if step.table is TRAINING_ADS:
        metadata["synthetic"] = "These ads are model-written."
    elif not build.objection(SOURCES.name) and build.read(SOURCES.name).filter(status="active")["is_synthetic"].any():
        metadata["synthetic"] = "The study's ads are generated, and describe no real advertiser."
    return metadata | {name: shown(value) for name, value in built.metadata.items()}


BUILT_ASSETS = [step_asset(step) for step in STEPS.values()]
