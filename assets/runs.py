"""Runs the jobs for the command line, on the study's own Dagster instance, so that they show in its UI."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg

from audit_pipeline.assets import resources
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.imported import IMPORTS, PartlyRefusedError, dropped_unless_admitted, imported_files
from audit_pipeline.assets.instance import QUIET, study_instance
from audit_pipeline.assets.jobs import build_job, import_job, pull_job
from audit_pipeline.assets.pulled import IncompleteError, category_job, forget_other_windows, pull_asset
from audit_pipeline.assets.resources import Caller
from audit_pipeline.assets.table_asset import dagster_asset
from audit_pipeline.deployment import scheduler
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.signals import interruptible
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.api.rounds import visits
from audit_pipeline.raw.api.settings import CollectSettings
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.raw.importing import Staged
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.raw.register import import_ids, new_import_id
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.pulls import API_PULLS


def open_instance(study: Study) -> dg.DagsterInstance:
    """The study's instance, with a partition for each import in the ledger."""
    instance = study_instance(study)
    with study.lock("dagster"):
        instance.add_dynamic_partitions(str(IMPORTS.name), import_ids(read_ledger(study)))
    return instance


def run_import(
    study: Study, paths: Sequence[Path], options: ImportOptions | None = None, progress: Progress = no_progress
) -> Staged:
    """Import files and folders as one new partition. AuditError if none could be."""
    options = options or ImportOptions()
    caller = Caller(study.create(), progress, list(paths))
    key = new_import_id()
    config: dict[str, Any] = {
        "config": {"paths": [], "country": options.country, "date_order": options.date_order, "unit": options.unit}
    }
    with open_instance(study) as instance:
        instance.add_dynamic_partitions(str(IMPORTS.name), [key])
        # The step drops its own partition, but may never start if the workers refuse it.
        with suppress(PartlyRefusedError), dropped_unless_admitted(instance, study, key):
            job = _job(import_job, [imported_files], caller)
            _run(job, caller, instance, {"ops": {imported_files.op.name: config}}, partition_key=key)
    assert caller.staged is not None
    return caller.staged


def run_build(study: Study, assets: Sequence[str] | None = None, progress: Progress = no_progress) -> None:
    """Materialize these assets, or all. GateError if one fails its checks or may not read its inputs."""
    caller, names = Caller(study, progress), list(STEPS if assets is None else assets)
    chosen = [dagster_asset(STEPS[name], plans_checks=False) for name in names]
    job = _job(dg.define_asset_job(build_job.name, chosen), chosen, caller)
    with open_instance(study.open()) as instance:
        _run(job, caller, instance, {}, asset_selection=[dg.AssetKey(name) for name in names])


def run_pulls(
    study: Study,
    settings: CollectSettings,
    windows: Sequence[Window],
    progress: Progress = no_progress,
    announce: Callable[[str], None] | None = None,
    *,
    again: bool = False,
    max_calls: int | None = None,
    build: Callable[[], object] | None = None,
) -> None:
    """A run for each visit to a window that needs it. One that leaves it incomplete fails, and the others go on."""
    caller = Caller(study, progress, announce=announce)
    job = _job(pull_job, [pull_asset(settings.spanning(list(windows)))], caller)
    plan = Plan(settings, read_ledger(study))
    with open_instance(study) as instance:
        forget_other_windows(instance, plan)
        shown = instance.get_materialized_partitions(dg.AssetKey(API_PULLS.name))
        needed = [window for window in windows if again or plan.due(window) or window.key not in shown]
        for visit in visits(study, settings, needed, again=again, max_calls=max_calls, build=build, progress=progress):
            config = {"ops": {API_PULLS.name: {"config": visit.options}}}
            with suppress(IncompleteError):
                _run(job, caller, instance, config, partition_key=visit.window.key)


def run_category_checks(
    study: Study,
    queries: list[Query] | None = None,
    announce: Callable[[str], None] | None = None,
    max_calls: int | None = None,
) -> None:
    caller = Caller(study, announce=announce, category_checks=queries, max_calls=max_calls)
    with open_instance(study) as instance, suppress(IncompleteError):
        _run(_job(category_job, [], caller), caller, instance, {})


def _job(job: Any, assets: Sequence[dg.AssetsDefinition], caller: Caller) -> dg.JobDefinition:
    """Among only its own assets, which is much quicker than resolving the whole code location."""
    given = {"caller": resources.caller_resource(caller), "build": resources.build}
    return dg.Definitions(
        assets, jobs=[job], resources=given, executor=resources.chosen_executor(caller)
    ).resolve_job_def(job.name)


def _run(
    job: dg.JobDefinition, caller: Caller, instance: dg.DagsterInstance, config: dict[str, Any], **options: Any
) -> None:
    caller.error = None
    with interruptible():  # Dagster forgets a signal that comes after a run's last step, and the next run would start.
        result = _execute(job, caller, run_config=config | QUIET, instance=instance, raise_on_error=False, **options)
    if not result.success:
        raise caller.error or AuditError(f"Run {result.run_id} did not finish. `adaudit ui` shows its log.")


def _execute(
    job: dg.JobDefinition, caller: Caller, **options: Any
) -> dg.ExecuteInProcessResult | dg.JobExecutionResult:
    if (address := scheduler()) and job.name != category_job.name:
        from audit_pipeline.assets.executor import execute_on_workers, seen_by_workers

        if seen_by_workers(address, caller.paths):
            return execute_on_workers(job, **options)
    return job.execute_in_process(**options)
