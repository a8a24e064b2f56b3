"""What the daemon does by itself: the schedule and the sensors."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg

from audit_pipeline.assets.display import evaluation, fault_metadata
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.imported import IMPORTS, imported_files
from audit_pipeline.assets.jobs import build_job, pull_job
from audit_pipeline.assets.observed import RECORDS, STUDY_TOML, observe_records, settings_result
from audit_pipeline.assets.pulled import forget_other_windows
from audit_pipeline.assets.resources import is_alive
from audit_pipeline.gate.build import Build
from audit_pipeline.monitor.heartbeat import beat
from audit_pipeline.monitor.update import update_history
from audit_pipeline.monitor.webhook import WEBHOOK_VARIABLE, post_alerts, webhook_url
from audit_pipeline.raw.api.access import environment_access
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.settings import CollectSettings, collect_settings, required_settings
from audit_pipeline.raw.api.window_checks import EVERY_QUERY_FINISHED
from audit_pipeline.raw.inbox import inbox_files
from audit_pipeline.raw.inbox_tokens import clean_inbox
from audit_pipeline.raw.register import import_ids, new_import_id
from audit_pipeline.storage.files import file_listing, sha256_file, sha256_json
from audit_pipeline.storage.ledger import Entry, read_ledger, without_builds
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.pulls import API_PULLS
from audit_pipeline.wording import counted

_EVERY_15_SECONDS: dict[str, Any] = {"minimum_interval_seconds": 15, "default_status": dg.DefaultSensorStatus.RUNNING}
_LULL, _LULL_IN_A_QUEUE = timedelta(seconds=10), timedelta(minutes=3)
"""A build waits for a pause in the pulls. So a quick backfill ends in one build, and a slow one has several."""
_RETRIES = 3
"""For an interrupted build. More would go on for ever where it is the build that exhausts the memory."""
_SECONDS_TO_BEGIN = 30
_PARTITION, _STATE = "dagster/partition", "adaudit/state"


def pull_schedule(loaded: CollectSettings | None) -> dg.ScheduleDefinition:
    """Without settings, which then have a fault, it stays on: each tick fails and names the fault."""
    is_on = loaded is None or (loaded.queries and loaded.stand_in is None)

    @dg.schedule(
        job=pull_job,
        cron_schedule=(loaded or CollectSettings()).schedule,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING if is_on else dg.DefaultScheduleStatus.STOPPED,
    )
    def pull_newest(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Pulls the newest window, those missed or incomplete, and those whose ads may have run on."""
        study = Study.at()
        settings = required_settings(study)
        if settings.stand_in is None:
            environment_access()
        due = Plan(settings, read_ledger(study)).scheduled()
        waiting = _unstarted(context.instance, pull_job.name)
        keys = {window.key for window in due} - {run.tags.get(_PARTITION) for run in waiting}
        return [dg.RunRequest(run_key=key, partition_key=key) for key in sorted(keys)] or dg.SkipReason(
            "Nothing is due."
        )

    return pull_newest


@dg.sensor(**_EVERY_15_SECONDS)
def observe_study(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Marks what a change to study.toml or the ledger makes stale, and fails the check of a mistyped study.toml."""
    study = Study.at()
    # A build has pinned the ledger, and must not be credited with what came after.
    if not study.config.exists() or study.is_locked("build"):
        return dg.SensorResult(skip_reason="There is no study yet, or a build is under way.")
    observe_records(context.instance, study, read_ledger(study))
    result = settings_result(study)
    if (state := sha256_json(repr(result))) == context.cursor:
        return dg.SensorResult(skip_reason="Observed.")
    return dg.SensorResult(asset_events=[evaluation(STUDY_TOML.key, result)], cursor=state)


@dg.sensor(job=build_job, **_EVERY_15_SECONDS)
def follow_ledger(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Keeps one partition for each import in the ledger, and folds any number of changes into one build."""
    study, instance = Study.at(), context.instance
    whole_ledger = read_ledger(study)
    ledger = without_builds(whole_ledger)
    partitions = _partition_requests(instance, import_ids(ledger))

    def skip(reason: str, cursor: str | None = None) -> dg.SensorResult:
        return dg.SensorResult(skip_reason=reason, cursor=cursor, dynamic_partitions_requests=partitions)

    if not any(entry["kind"] in ("import", "pull") for entry in ledger):
        return skip("The study has no source yet.")
    if study.is_locked("build") or _unstarted(instance, build_job.name):
        return skip("A build is under way.")
    lull = _LULL_IN_A_QUEUE if _unstarted(instance) else _LULL
    if ledger[-1]["kind"] == "pull" and datetime.now(UTC) - datetime.fromisoformat(ledger[-1]["at"]) < lull:
        return skip("Pulls are under way.")
    # A build that a step failed, or that someone terminated, is not tried again until something changes.
    tags = {_STATE: _state(study.open(), ledger)}
    ended = {entry["run_id"] for entry in whole_ledger if entry["kind"] == "build" and entry["outcome"] == "failed"}
    failed = instance.get_runs(dg.RunsFilter(tags=tags, statuses=[dg.DagsterRunStatus.FAILURE]))
    interruptions = sum(run.run_id not in ended for run in failed)
    if (attempt := f"{tags[_STATE]} {min(interruptions, _RETRIES)}") == context.cursor:
        return skip("Nothing has changed.")
    if not (stale := Build(study, STEPS).out_of_date()):
        return skip("Everything is up to date.", attempt)
    request = dg.RunRequest(asset_selection=[dg.AssetKey(name) for name in stale], tags=tags)
    return dg.SensorResult([request], cursor=attempt, dynamic_partitions_requests=partitions)


def _state(study: Study, ledger: list[Entry]) -> str:
    versions = [*(step.code_version for step in STEPS.values()), *(record.version(study, ledger) for record in RECORDS)]
    return sha256_json([ledger[-1]["hash"], sha256_file(study.config), versions])


def _partition_requests(instance: dg.DagsterInstance, imports: list[str]) -> list[Any]:
    known = instance.get_dynamic_partitions(str(IMPORTS.name))
    missing = [key for key in imports if key not in known]
    latest = (instance.get_runs(dg.RunsFilter(tags={_PARTITION: key}), limit=1) for key in set(known) - set(imports))
    fruitless = [run.tags[_PARTITION] for runs in latest for run in runs if run.is_failure_or_canceled]
    changes = ((IMPORTS.build_add_request, missing), (IMPORTS.build_delete_request, fruitless))
    return [request(keys) for request, keys in changes if keys]


@dg.sensor(**_EVERY_15_SECONDS)
def fail_dead_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Fails each run whose process has died, which would keep its place in the queue for ever.

    It also leaves the daemon's own sign of life, for `adaudit status`.
    """
    study, instance = Study.at(), context.instance
    if study.config.exists():
        ended = dg.RunsFilter(
            job_name=pull_job.name, statuses=[dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
        )
        beat(study, any(run.is_failure for run in instance.get_runs(ended, limit=1)))
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
        if not is_alive(study, run.run_id):
            last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
            if all(time.time() - event.timestamp > _SECONDS_TO_BEGIN for event in last):
                instance.report_run_failed(run, "The process of this run has died.")
    return dg.SkipReason("Every run under way has a process.")


@dg.sensor(**_EVERY_15_SECONDS)
def send_alerts(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Posts each alert once to the webhook in ADAUDIT_WEBHOOK_URL. A post that fails also fails the tick."""
    study, url = Study.at(), webhook_url()
    # The study knows what was sent. The cursor only spares reading that, and moves once nothing is left.
    state = sha256_json([file_listing([study.database, study.history]), bool(url)])
    if state == context.cursor or not study.database.exists():
        return dg.SensorResult(skip_reason="Nothing is new.")
    history = update_history(study)
    if url and (sent := post_alerts(study, history, url)):
        return dg.SensorResult(skip_reason=f"Posted {counted(sent, 'alert')}.")
    return dg.SensorResult(skip_reason="No alert waits." if url else f"{WEBHOOK_VARIABLE} is not set.", cursor=state)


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
def follow_queries(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """After `[collect]` is edited, a window shows as pulled and passed only if it is so by the new settings."""
    study = Study.at()
    settings = collect_settings(study)
    state = sha256_json([settings.partition, settings.stand_in, [query.id for query in settings.queries]])
    if state == context.cursor or not settings.queries:
        return dg.SensorResult(skip_reason="There is no new query.")
    plan = Plan(settings, read_ledger(study))
    forget_other_windows(context.instance, plan)
    verdicts = []
    for window in plan.begun:
        faults = EVERY_QUERY_FINISHED.faults(study, plan, window)
        if faults or context.cursor:
            verdicts += _verdict(context.instance, window.key, faults)
    return dg.SensorResult(asset_events=verdicts, cursor=state)


def _verdict(instance: dg.DagsterInstance, key: str, faults: list[str]) -> list[dg.AssetCheckEvaluation]:
    """The UI shows a verdict only if it names the window's latest materialization, as those of that run do."""
    asset = dg.AssetKey(API_PULLS.name)
    pulls = instance.fetch_materializations(dg.AssetRecordsFilter(asset, asset_partitions=[key]), limit=1).records
    kind = dg.DagsterEventType.ASSET_CHECK_EVALUATION
    events = [event for pull in pulls if pull.run_id for event in instance.all_logs(pull.run_id, kind)]
    targets = [told.target_materialization_data for event in events if (told := event.asset_check_evaluation)]
    name, metadata = EVERY_QUERY_FINISHED.name, fault_metadata(faults)
    return [dg.AssetCheckEvaluation(asset, name, not faults, metadata, target, partition=key) for target in targets[:1]]


def _unstarted(instance: dg.DagsterInstance, job: str | None = None) -> list[dg.DagsterRun]:
    statuses = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING]
    return list(instance.get_runs(dg.RunsFilter(job_name=job, statuses=statuses)))
