"""The asset through which files enter a study: one partition per import."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from audit_pipeline.assets.display import (
    check_results,
    check_specs,
    column_schema,
    fault_metadata,
    plain_failure,
    preview,
)
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.resources import Caller
from audit_pipeline.errors import AuditError
from audit_pipeline.expectations import raw as raw_rules
from audit_pipeline.expectations.common import declared_rules
from audit_pipeline.gate.build import Build
from audit_pipeline.gate.validate import FailedChecksError, enforce
from audit_pipeline.raw import importing
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.raw.refusals import refused_beside
from audit_pipeline.raw.register import import_ids
from audit_pipeline.skew.plan import register_plan
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.storage.versions import module_version
from audit_pipeline.tables.raw import IMPORTED_FILES

IMPORTS = dg.DynamicPartitionsDefinition(name="imports")

_RULES = (*declared_rules(IMPORTED_FILES), *raw_rules.IMPORTED_FILES)
_FILES_PREVIEWED = 200

with warnings.catch_warnings():
    # Checks per partition are a preview feature. Without them, one import's pass would hide another's failure.
    warnings.simplefilter("ignore", dg.PreviewWarning)
    _CHECKS = check_specs(IMPORTED_FILES, _RULES, partitions_def=IMPORTS)
    _EVERY_FILE_READ = dg.AssetCheckSpec(
        "every_file_read",
        asset=IMPORTED_FILES.name,
        description="No file that came with this import was refused.",
        blocking=True,
        partitions_def=IMPORTS,
    )


class PartlyRefusedError(AuditError):
    """The other files are in the study."""


class ImportConfig(dg.Config):
    paths: list[str] = Field(default=[], description="Files or folders, by their full paths.")
    country: str | None = Field(default=None, description="The country of audience shares that name none.")
    date_order: str | None = Field(default=None, description="dmy or mdy, for dates such as 01/02/2024.")
    unit: str | None = Field(default=None, description="people or percent, for a table with a column per group.")


@dg.asset(
    group_name=IMPORTED_FILES.stage,
    description=IMPORTED_FILES.description,
    partitions_def=IMPORTS,
    kinds={"json", "csv", "parquet"},
    code_version=module_version(importing.__name__),
    metadata=column_schema(IMPORTED_FILES),
    check_specs=[*_CHECKS, _EVERY_FILE_READ],
    required_resource_keys={"caller"},
)
def imported_files(context: dg.AssetExecutionContext, config: ImportConfig) -> Iterator[Any]:
    caller: Caller = context.resources.caller
    metadata: dict[str, Any] = {}
    with plain_failure(caller), dropped_unless_admitted(context.instance, caller.study, context.partition_key):
        study = caller.study.create()
        if paths := [*caller.paths, *(Path(path).expanduser() for path in config.paths)]:
            register_plan(study)  # Before the data, so that the ledger shows which came first.
            options = ImportOptions(config.country, config.date_order, config.unit)
            staged = caller.staged = importing.stage_files(study, paths, options, caller.progress)
            metadata = {name: "\n".join(lines) for name in ("skipped", "notes") if (lines := getattr(staged, name))}
            frame = IMPORTED_FILES.arrange(staged.frame)
        else:
            frame = IMPORTED_FILES.arrange(importing.recheck_import(study, context.partition_key))
        try:
            verdicts = enforce(IMPORTED_FILES, frame, _RULES, Build(study, STEPS))
        except FailedChecksError as error:
            if paths:
                importing.turn_away(study, staged, [told.rule.name for told in error.verdicts if not told.passed])
            yield from check_results(error.verdicts)
            raise
        if paths:
            importing.admit(study, context.partition_key, staged, context.run.run_id, [rule.name for rule in _RULES])
        refused = staged.refused if paths else refused_beside(read_ledger(study), context.partition_key)
        every_file_read = dg.AssetCheckResult(
            check_name=_EVERY_FILE_READ.name,
            passed=not refused,
            # Checking an import again can mend nothing, so it only warns.
            severity=dg.AssetCheckSeverity.ERROR if paths else dg.AssetCheckSeverity.WARN,
            metadata=fault_metadata(refused),
        )
        results = [*check_results(verdicts), every_file_read]
        if paths and refused:
            yield from results
            raise PartlyRefusedError("\n".join(["These were refused. The other files are imported.", *refused]))
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(sha256_json(frame["source_sha256"].to_list())),
        metadata={
            "dagster/row_count": frame.height,
            "path": dg.MetadataValue.path(study.raw),
            "preview": preview(frame, _FILES_PREVIEWED),
            **metadata,
        },
        check_results=results,
    )


@contextmanager
def dropped_unless_admitted(instance: dg.DagsterInstance, study: Study, key: str) -> Iterator[None]:
    """A partition that holds no import would fail every later "Materialize all". Its run stays, and says why."""
    try:
        yield
    finally:
        if key not in import_ids(read_ledger(study)):
            instance.delete_dynamic_partition(str(IMPORTS.name), key)
