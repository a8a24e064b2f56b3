"""Runs the jobs in this process, on the study's own Dagster instance, so that they show in its UI."""

import json
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import dagster as dg

from audit_pipeline.assets.definitions import build_job, definitions_for, import_job
from audit_pipeline.assets.imported import IMPORTS, imported_files
from audit_pipeline.assets.instance import local_instance
from audit_pipeline.assets.resources import Caller
from audit_pipeline.errors import AuditError
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.raw.importing import Staged
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.raw.register import import_ids
from audit_pipeline.storage.files import write_atomically
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study

INSTANCE_SETTINGS = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
}


def open_instance(study: Study) -> dg.DagsterInstance:
    """The study's instance, with a partition for each import in the ledger."""
    with study.lock("dagster"):
        # This file can name classes to load, so one that came with a stranger's study is never used.
        write_atomically(study.dagster_home / "dagster.yaml", json.dumps(INSTANCE_SETTINGS, indent=2).encode())
        instance = local_instance(study.dagster_home, INSTANCE_SETTINGS)
        instance.add_dynamic_partitions(str(IMPORTS.name), import_ids(read_ledger(study)))
    return instance


def run_import(
    study: Study, paths: Sequence[Path], options: ImportOptions | None = None, progress: Progress = no_progress
) -> Staged:
    """Import files and folders as one new partition. AuditError if none could be."""
    options = options or ImportOptions()
    caller = Caller(study.create(), progress, list(paths))
    key = f"{datetime.now(UTC):%Y-%m-%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    config = {"config": {"country": options.country, "date_order": options.date_order}}
    with open_instance(study) as instance:
        instance.add_dynamic_partitions(str(IMPORTS.name), [key])
        try:
            _execute(import_job.name, caller, instance, {"ops": {imported_files.op.name: config}}, partition_key=key)
        finally:
            if key not in import_ids(read_ledger(study)):
                instance.delete_dynamic_partition(str(IMPORTS.name), key)
    assert caller.staged is not None
    return caller.staged


def run_build(study: Study, assets: Sequence[str] | None = None, progress: Progress = no_progress) -> None:
    """Materialize these assets, or all. GateError if one fails its checks or may not read its inputs."""
    selection = None if assets is None else [dg.AssetKey(name) for name in assets]
    with open_instance(study.open()) as instance:
        _execute(build_job.name, Caller(study, progress), instance, {}, asset_selection=selection)


def _execute(job: str, caller: Caller, instance: dg.DagsterInstance, config: dict[str, Any], **options: Any) -> None:
    job_definition = definitions_for(caller).resolve_job_def(job)
    run_id = str(uuid.uuid4())
    result = job_definition.execute_in_process(
        run_config={**config, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        instance=instance,
        run_id=run_id,
        raise_on_error=False,
        **options,
    )
    if not result.success:
        raise caller.error or AuditError(f"Run {run_id} did not finish. `adaudit ui` shows its log.")
