"""Dagster's Dask executor, with what a study needs around it. Needs the `cluster` extra."""

import logging
import pickle
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dagster as dg
from dagster_dask.executor import DaskExecutor, PlanOrchestrationContext
from dask.task_spec import DataNode
from distributed import Client, KilledWorker, Queue

import audit_pipeline
from audit_pipeline.assets import worker
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.resources import Caller, planned_build, sign_of_life
from audit_pipeline.deployment import SCHEDULER_VARIABLE, WORKER_OPTIONS
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.shared_build import shared
from audit_pipeline.storage.files import file_listing
from audit_pipeline.tables.pulls import API_PULLS

_SECONDS_TO_CONNECT = 10
_PARTITION = "dagster/partition"

_started_here: dict[str, dg.JobDefinition] = {}


class StudyExecutor(DaskExecutor):  # type: ignore[misc]
    """The run's own process holds its locks. Each step goes to a worker, which joins the run."""

    def __init__(self, scheduler: str, caller: Caller) -> None:
        super().__init__("existing", {"address": scheduler})
        self._scheduler, self._caller = scheduler, caller

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        try:
            yield from self._execute(plan_context, execution_plan)
        except Exception as error:
            self._caller.error = _explained(error)
            raise self._caller.error from None

    def _execute(self, context: Any, plan: Any) -> Iterator[dg.DagsterEvent]:
        run, keys, build = context.dagster_run, plan.step_keys_to_execute, None
        with ExitStack() as stack:
            lock = stack.enter_context(sign_of_life(self._caller.study.create(), run.run_id))
            stack.enter_context(self._line_to_workers(run.run_id))
            if names := [name for name in STEPS if name in keys]:
                build = stack.enter_context(planned_build(self._caller, context.instance, names))
                stack.enter_context(shared(build, run.run_id))
            window = run.tags[_PARTITION] if API_PULLS.name in keys else None
            job = _reconstructable(
                worker.worker_job,
                root=str(self._caller.study.root),
                name=run.job_name,
                steps=list(keys),
                lock=lock,
                expected=worker.setup(pulls=window is not None),
                window=window,
                repeated=sorted(build.repeated) if build else [],
            )
            for event in super().execute(_RunOnWorkers(context, job), plan):
                if build and event.is_step_failure and event.step_key in names:
                    build.failed.add(event.step_key)
                yield event

    @contextmanager
    def _line_to_workers(self, run_id: str) -> Iterator[None]:
        """All of this stays in the scheduler's memory. A run's config is stored, and a path may hold a token."""
        caller = self._caller

        def listen(event: tuple[float, Any]) -> None:
            _, (kind, *told) = event
            if listener := getattr(caller, kind):
                listener(*told)

        with _connected(self._scheduler) as client:
            client.subscribe_topic(run_id, listen)
            client.publish_dataset(pickle.dumps([str(path.absolute()) for path in caller.paths]), name=run_id)
            outcomes = Queue(run_id, client)
            try:
                yield
                for error, staged in map(pickle.loads, outcomes.get(batch=True)):
                    caller.error, caller.staged = caller.error or error, staged
            finally:
                if client.status == "running":
                    with suppress(OSError):  # A scheduler that is gone holds nothing.
                        client.unpublish_dataset(run_id)
                        outcomes.close()


class _RunOnWorkers(PlanOrchestrationContext):  # type: ignore[misc]
    """Changes what the Dask executor sends to the workers, which it has no setting for."""

    def __init__(self, context: Any, job: Any) -> None:
        super().__init__(context.plan_data, context.log, context.executor, context.output_capture)
        self._run, self._job = context.dagster_run, job

    @property
    def job_name(self) -> str:
        """It names each task after this and the step, and Dask takes two tasks of one name for one."""
        return f"{self._run.job_name}-{self._run.run_id}"

    @property
    def dagster_run(self) -> Any:
        """As data, since Dask looks inside any other tuple, and a partitioned run has parts that refuse this."""
        return DataNode(None, self._run)

    @property
    def run_config(self) -> Any:
        return self._run.run_config

    @property
    def reconstructable_job(self) -> Any:
        """From the code location, a worker would load the study in its own environment, as it first found it."""
        return self._job


def execute_on_workers(
    job: dg.JobDefinition, partition_key: str | None = None, **options: Any
) -> dg.JobExecutionResult:
    """For the command line. Dagster starts such a run only from a job that it can load by name."""
    _started_here[key := uuid.uuid4().hex] = job
    try:
        tags = {_PARTITION: partition_key} if partition_key else {}
        return dg.execute_job(_reconstructable(started_here, key=key), tags=tags, **options)
    finally:
        del _started_here[key]


def started_here(key: str) -> dg.JobDefinition:
    return _started_here[key]


def seen_by_workers(scheduler: str, paths: Sequence[Path]) -> bool:
    """Whether every worker has the same files at these paths. None has this process's pipes."""
    if not all(path.is_file() or path.is_dir() for path in paths):
        return False
    paths = [path.absolute() for path in paths]
    with _connected(scheduler) as client:
        return set(client.run(file_listing, paths).values()) == {file_listing(paths)}


def _reconstructable(load: Any, **arguments: Any) -> Any:
    # By default the working directory is the current folder, whose modules a worker would then load.
    home = str(Path(audit_pipeline.__file__).parents[1])
    return dg.build_reconstructable_job(load.__module__, load.__name__, None, arguments, home)


@contextmanager
def _connected(scheduler: str) -> Iterator[Client]:
    for name in ("distributed", "distributed.client"):  # They print a traceback for each lost connection.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except OSError:
        raise AuditError(
            f"No Dask scheduler answers at {scheduler}. Start it, or unset {SCHEDULER_VARIABLE}."
        ) from None
    except TypeError as error:  # What Dask raises for tls:// without certificates.
        raise AuditError(f"Dask cannot connect to {scheduler}: {error}") from None
    with client:
        if set((threads := client.nthreads()).values()) != {1}:
            fault = "a worker with several threads, which Dagster cannot use" if threads else "no worker"
            raise AuditError(f"The scheduler has {fault}. Start each as `dask worker {scheduler} {WORKER_OPTIONS}`.")
        yield client


def _explained(error: Exception) -> AuditError:
    if isinstance(error, AuditError):
        return error
    if isinstance(error, KilledWorker):
        return AuditError("One step ended several workers. They may need more memory.")
    cause = str(error).partition("\n")[0] or type(error).__name__
    return AuditError(f"The run failed: {cause}. See that the scheduler and the database are up, and run this again.")
