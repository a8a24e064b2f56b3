"""What the daemon does by itself: the schedule and the sensors."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import wraps
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.imported import IMPORTS, imported_files
from audit_pipeline.assets.jobs import build_job, pull_job
from audit_pipeline.assets.pulled import fault_metadata
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import Build
from audit_pipeline.raw.api.access import environment_access
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.settings import CollectSettings, required_settings
from audit_pipeline.raw.api.window_checks import EVERY_QUERY_FINISHED
from audit_pipeline.raw.inbox import inbox_files
from audit_pipeline.raw.inbox_tokens import clean_inbox
from audit_pipeline.raw.register import import_ids, new_import_id
from audit_pipeline.storage.files import sha256_file, sha256_json
from audit_pipeline.storage.ledger import Entry, read_ledger, without_builds
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.pulls import API_PULLS

_EVERY_15_SECONDS: dict[str, Any] = {"minimum_interval_seconds": 15, "default_status": dg.DefaultSensorStatus.RUNNING}
_LULL, _LULL_IN_A_QUEUE = timedelta(seconds=10), timedelta(minutes=3)
"""A build waits for a pause in the pulls. So a quick backfill ends in one build, and a slow one has several."""


def _skipping_on_error(evaluate: Callable[..., Any]) -> Callable[..., Any]:
    """Shows what the user must put right as the tick's reason, without a traceback."""

    @wraps(evaluate)
    def guarded(context: Any) -> Any:
        try:
            return evaluate(context)
        except AuditError as error:
            return dg.SkipReason(str(error))

    return guarded


def pull_schedule(loaded: CollectSettings) -> dg.ScheduleDefinition:
    is_on = loaded.queries and loaded.stand_in is None

    @dg.schedule(
        job=pull_job,
        cron_schedule=loaded.schedule,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING if is_on else dg.DefaultScheduleStatus.STOPPED,
    )
    @_skipping_on_error
    def pull_newest(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Pulls the newest window, those missed or incomplete, and those whose ads may have run on."""
        study = Study.at()
        settings = required_settings(study)
        if settings.stand_in is None:
            environment_access()
        due = Plan(settings, read_ledger(study)).scheduled()
        waiting = _unstarted(context.instance, pull_job.name)
        keys = {window.key for window in due} - {run.tags.get("dagster/partition") for run in waiting}
        return [dg.RunRequest(run_key=key, partition_key=key) for key in sorted(keys)] or dg.SkipReason(
            "Nothing is due."
        )

    return pull_newest


@dg.sensor(job=build_job, **_EVERY_15_SECONDS)
@_skipping_on_error
def follow_ledger(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Restores the ledger's imports as partitions, and folds any number of changes to the record into one build."""
    study = Study.at()
    ledger = without_builds(read_ledger(study))
    known = context.instance.get_dynamic_partitions(str(IMPORTS.name))
    missing = [key for key in import_ids(ledger) if key not in known]
    restore = [IMPORTS.build_add_request(missing)] if missing else []

    def skip(reason: str, cursor: str | None = None) -> dg.SensorResult:
        return dg.SensorResult(skip_reason=reason, cursor=cursor, dynamic_partitions_requests=restore)

    if not any(entry["kind"] in ("import", "pull") for entry in ledger):
        return skip("The study has no source yet.")
    if study.is_locked("build") or _unstarted(context.instance, build_job.name):
        return skip("A build is under way.")
    lull = _LULL_IN_A_QUEUE if _unstarted(context.instance) else _LULL
    if ledger[-1]["kind"] == "pull" and datetime.now(UTC) - datetime.fromisoformat(ledger[-1]["at"]) < lull:
        return skip("Pulls are under way.")
    # Each state of the record gets one build, so a build that fails is not tried again until something changes.
    if (state := _state(study, ledger)) == context.cursor:
        return skip("Nothing has changed.")
    if not (stale := Build(study, STEPS).out_of_date()):
        return skip("Everything is up to date.", state)
    request = dg.RunRequest(asset_selection=[dg.AssetKey(name) for name in stale])
    return dg.SensorResult([request], cursor=state, dynamic_partitions_requests=restore)


def _state(study: Study, ledger: list[Entry]) -> str:
    steps = [(step.code_version, [record.version(study, ledger) for record in step.records]) for step in STEPS.values()]
    return sha256_json([ledger[-1]["hash"], sha256_file(study.config), steps])


def _remove_inbox_tokens(context: dg.HookContext) -> None:
    caller = context.resources.caller
    clean_inbox(caller.study, caller.paths)


inbox_job = dg.define_asset_job(
    "import_inbox",
    [imported_files],
    description="Import files from the inbox, and then take the access tokens out of them.",
    hooks={
        dg.success_hook(name="remove_inbox_tokens", required_resource_keys={"caller"})(_remove_inbox_tokens),
        # An import fails when every file is refused.
        dg.failure_hook(name="remove_refused_tokens", required_resource_keys={"caller"})(_remove_inbox_tokens),
    },
)


@dg.sensor(job=inbox_job, **_EVERY_15_SECONDS)
def watch_inbox(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Imports each new or changed file in the study's inbox folder, once it has stopped changing."""
    seen = set((context.cursor or "").split())
    files = [file for file in inbox_files(Study.at()) if file.is_at_rest or file.mark in seen]
    by_country: dict[str | None, list[str]] = {}
    for file in files:
        if file.mark not in seen:
            by_country.setdefault(file.country, []).append(file.mark)
    if not by_country:
        return dg.SensorResult(skip_reason="No new file.")
    keys = {country: new_import_id() for country in by_country}
    requests = [
        dg.RunRequest(
            partition_key=keys[country],
            run_config={
                "resources": {"caller": {"config": {"inbox_files": marks}}},
                "ops": {imported_files.op.name: {"config": {"country": country}}},
            },
        )
        for country, marks in by_country.items()
    ]
    added = [IMPORTS.build_add_request(list(keys.values()))]
    return dg.SensorResult(requests, cursor=" ".join(file.mark for file in files), dynamic_partitions_requests=added)


@dg.sensor(**_EVERY_15_SECONDS)
@_skipping_on_error
def follow_queries(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """After the queries are edited, fails the check of each pulled window that lacks one of them."""
    study = Study.at()
    settings = required_settings(study)
    if (state := sha256_json([settings.partition, [query.id for query in settings.queries]])) == context.cursor:
        return dg.SensorResult(skip_reason="The queries have not changed.")
    plan = Plan(settings, read_ledger(study))
    verdicts = []
    for window in plan.begun:
        faults = EVERY_QUERY_FINISHED.faults(study, plan, window)
        if faults or context.cursor:
            verdicts += _verdict(context.instance, window.key, faults)
    return dg.SensorResult(asset_events=verdicts, cursor=state)


def _verdict(instance: dg.DagsterInstance, key: str, faults: list[str]) -> list[dg.AssetCheckEvaluation]:
    """The UI shows a verdict only if it names the window's latest materialization. Without one, there is none."""
    asset = dg.AssetKey(API_PULLS.name)
    latest = instance.fetch_materializations(dg.AssetRecordsFilter(asset, asset_partitions=[key]), limit=1).records
    if not latest:
        return []
    target = AssetCheckEvaluationTargetMaterializationData(
        storage_id=latest[0].storage_id, run_id=latest[0].run_id, timestamp=latest[0].timestamp
    )
    metadata = fault_metadata(faults)
    return [dg.AssetCheckEvaluation(asset, EVERY_QUERY_FINISHED.name, not faults, metadata, target, partition=key)]


def _unstarted(instance: dg.DagsterInstance, job: str | None = None) -> list[dg.DagsterRun]:
    statuses = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING]
    return list(instance.get_runs(dg.RunsFilter(job_name=job, statuses=statuses)))
