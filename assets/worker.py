"""A run as a Dask worker sees it: the job, on the run's own study, with a line back to where the run began."""

import pickle
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import dagster as dg
from distributed import Queue, get_client, get_worker

from audit_pipeline.assets.definitions import definitions_for
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.observed import settings_are_valid
from audit_pipeline.assets.resources import Caller, caller_resource
from audit_pipeline.errors import AuditError, GateError
from audit_pipeline.gate.build import Build
from audit_pipeline.gate.shared_build import joined_build
from audit_pipeline.raw.api.access import URL_VARIABLE, api_url
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.software import software_versions
from audit_pipeline.storage.study import Study

_ASSET_GRAPH_JOB = "__ASSET_JOB"
"""What the UI runs for a selection of assets. Dagster will not load it outside its code location."""


def setup(*, pulls: bool) -> dict[str, str]:
    """What a worker must have in common with the run, since what it makes is entered under the run's software."""
    software = {name: version for name, version in software_versions().items() if name not in ("python", "platform")}
    return software | ({URL_VARIABLE: sha256_json(api_url())} if pulls else {})


def worker_job(
    root: str, name: str, steps: list[str], lock: str, expected: dict[str, str], window: str | None, repeated: list[str]
) -> dg.JobDefinition:
    """Each worker loads this once for each run. One that finds the run's `lock` taken shares its folder and locks."""
    study, own = Study(Path(root)), setup(pulls=window is not None)
    if differing := sorted(key for key in expected if own.get(key) != expected[key]):
        raise AuditError(f"A worker differs from this command in {', '.join(differing)}. Match it, and restart it.")
    if not (study.config.is_file() and study.is_locked(lock)):
        raise AuditError(f"A worker does not see {study.root} and its locks. Share that folder, at the same path.")

    @dg.resource(config_schema=caller_resource().config_schema.as_field())
    def caller(context: dg.InitResourceContext) -> Iterator[Caller]:
        assert context.run and context.log
        worker, run_id = get_worker(), context.run.run_id
        context.log.info(f"Taken by worker {worker.name}.")
        joined = Caller(
            study,
            progress=lambda *told: worker.log_event(run_id, ["progress", *told]),
            paths=[Path(path) for path in pickle.loads(get_client().get_dataset(run_id))],
            announce=lambda *told: worker.log_event(run_id, ["announce", *told]),
        )
        try:
            yield from caller_resource(joined).resource_fn(context)  # type: ignore[call-arg]
        finally:
            if joined.error or joined.staged:
                Queue(run_id).put(pickle.dumps((_portable(joined.error, str(worker.name)), joined.staged)))

    @dg.resource(required_resource_keys={"caller"})
    def build(context: dg.InitResourceContext) -> Iterator[Build]:
        assert context.run
        with joined_build(study, STEPS, context.run.run_id, repeated, context.resources.caller.progress) as joined:
            yield joined

    days = [date.fromisoformat(window)] if window else []
    definitions = definitions_for(study, days, caller=caller, build=build)
    if name == _ASSET_GRAPH_JOB:
        assets = (key for key in definitions.resolve_all_asset_keys() if key.to_user_string() in steps)
        selection = dg.AssetSelection.assets(*assets) | dg.AssetSelection.checks(settings_are_valid)
        job = dg.define_asset_job(name := "selection", selection)
        definitions = dg.Definitions.merge(definitions, dg.Definitions(jobs=[job]))
    return definitions.resolve_job_def(name)


def _portable(error: BaseException | None, worker: str) -> AuditError | None:
    """Without a failed check's rules, or anything else that cannot be sent."""
    if isinstance(error, GateError):
        return GateError(str(error))
    if error is None or isinstance(error, AuditError):
        return error
    return AuditError(f"{type(error).__name__} on worker {worker}: {error}")
