"""Spreads work as a Dagster run on the Dask executor, a step for each part. Needs the `cluster` extra."""

import logging
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import dagster as dg
from dagster_dask import dask_executor
from distributed import Client, KilledWorker, get_client, get_worker

import audit_pipeline
from audit_pipeline.assets.instance import QUIET, study_instance
from audit_pipeline.deployment import SCHEDULER_VARIABLE, WORKER_OPTIONS, Item, Result
from audit_pipeline.errors import AuditError
from audit_pipeline.progress import Progress
from audit_pipeline.storage.software import software_versions
from audit_pipeline.storage.study import Study

_PARTS_PER_WORKER = 4
"""Enough to even out the load and to lose little with a worker. Each part costs a step's overhead."""
_SECONDS_TO_CONNECT = 10
_RESUME = "See that the scheduler and the database are up, and run this again."


@dataclass(frozen=True)
class DaskWorkers:
    """Parts and results pass through the scheduler's memory. A run's config is stored, and a path may hold a token."""

    scheduler: str
    study: Study
    progress: Progress
    announce: Callable[[str], None] | None = None

    def spread(self, activity: str, work: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> list[Result]:
        if not items:
            return []
        batch = uuid.uuid4().hex[:12]
        with self._connected() as client, self._held(batch):
            count = min(len(items), _PARTS_PER_WORKER * self._workers_at(client))
            edges = [len(items) * number // count for number in range(count + 1)]
            # Dask takes two steps of one name for one task, even in different runs.
            parts = {f"part_{number}_{batch}": items[a:b] for number, (a, b) in enumerate(pairwise(edges), 1)}
            try:
                for name, part in parts.items():
                    client.publish_dataset(pickle.dumps((work, part)), name=name)
                client.subscribe_topic(batch, self._listener(activity, {name: len(parts[name]) for name in parts}))
                self.progress(activity, 0, len(items))
                self._run(activity, batch, list(parts))
                return [pickle.loads(client.get_dataset(f"{name}_result")) for name in parts]
            finally:
                self.progress(activity, len(items), len(items))
                _forget(client, batch)

    @contextmanager
    def _connected(self) -> Iterator[Client]:
        for name in ("distributed", "distributed.client"):  # They print a traceback for each lost connection.
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            client = Client(self.scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except OSError:
            raise AuditError(
                f"No Dask scheduler answers at {self.scheduler}. Start it, or unset {SCHEDULER_VARIABLE}."
            ) from None
        except TypeError as error:  # What Dask raises for tls:// without certificates.
            raise AuditError(f"Dask cannot connect to {self.scheduler}: {error}") from None
        with client:
            yield client

    @contextmanager
    def _held(self, batch: str) -> Iterator[None]:
        """A worker that finds this lock taken sees the same folder and the same locks, and its caller is alive."""
        lock = self.study.lock(f"workers-{batch}")
        try:
            with lock:
                yield
        finally:
            Path(lock.lock_file).unlink(missing_ok=True)

    def _workers_at(self, client: Client) -> int:
        threads = client.nthreads()
        if set(threads.values()) != {1}:
            fault = "a worker with several threads, which Dagster cannot use" if threads else "no worker"
            command = f"dask worker {self.scheduler} {WORKER_OPTIONS}"
            raise AuditError(f"The scheduler has {fault}. Start each as `{command}`.")
        return len(threads)

    def _listener(self, activity: str, sizes: dict[str, int]) -> Callable[[tuple[float, Any]], None]:
        finished: set[str] = set()

        def listen(event: tuple[float, Any]) -> None:
            _, news = event
            if "finished" in news:
                finished.add(news["finished"])
                self.progress(activity, sum(sizes[name] for name in finished), sum(sizes.values()))
            elif self.announce:
                self.announce(news["message"])

        return listen

    def _run(self, activity: str, batch: str, names: list[str]) -> None:
        job = dg.build_reconstructable_job(
            __name__,
            parts_job.__name__,
            reconstructable_kwargs={"name": activity.lower().replace(" ", "_"), "parts": ",".join(names)},
            # By default this is the current folder, whose modules a worker would then load.
            reconstructor_working_directory=str(Path(audit_pipeline.__file__).parents[1]),
        )
        shared = {"study": str(self.study.root), "batch": batch, "software": _software()}
        config = {
            "execution": {"config": {"cluster": {"existing": {"address": self.scheduler}}}},
            "ops": {name: {"config": shared} for name in names},
        }
        with study_instance(self.study) as instance:
            try:
                result = dg.execute_job(job, instance, config | QUIET)
            except KilledWorker:
                raise AuditError(f"{activity}: one part ended several workers. They may need more memory.") from None
            except Exception as error:
                cause = str(error).partition("\n")[0] or type(error).__name__
                raise AuditError(f"{activity} failed on the workers: {cause}. {_RESUME}") from error
        if not result.success:
            errors = (event.step_failure_data.error for event in result.get_step_failure_events())
            causes = ((error.cause or error).message.split(": ", 1)[-1].strip() for error in errors if error)
            cause = next(causes, f"run {result.run_id} was cut off. {_RESUME}")
            raise AuditError(f"{activity} failed on the workers: {cause}")


def parts_job(name: str, parts: str) -> dg.JobDefinition:
    @dg.job(name=name, executor_def=dask_executor)
    def job() -> None:
        for part in parts.split(","):
            do_part.alias(part)()

    return job


@dg.op(out=dg.Out(dg.Nothing), config_schema={"study": str, "batch": str, "software": dg.Permissive()})
def do_part(context: dg.OpExecutionContext) -> None:
    worker, config, name = get_worker(), context.op_config, context.op_handle.name
    context.log.info(f"Taken by worker {worker.name}.")
    try:
        _check_fit(Study(Path(config["study"])), config["batch"], config["software"])
        work, part = pickle.loads(get_client().get_dataset(name))
        result = work(part)
    except AuditError as error:
        raise dg.Failure(f"{error} (worker {worker.name})") from None
    get_client().publish_dataset(pickle.dumps(result), name=f"{name}_result", override=True)
    context.log.info(f"Finished by worker {worker.name}.")
    worker.log_event(config["batch"], {"finished": name})


def tell_caller(message: str) -> None:
    """For work that runs as a part."""
    get_worker().log_event(dg.OpExecutionContext.get().op_config["batch"], {"message": message})


def _check_fit(study: Study, batch: str, software: dict[str, str]) -> None:
    ours = _software()
    if differing := sorted(name for name in software if ours.get(name) != software[name]):
        raise AuditError(f"A worker's software differs ({', '.join(differing)}). Install the same, and restart it.")
    if not (study.config.is_file() and study.is_locked(f"workers-{batch}")):
        raise AuditError(f"A worker does not see {study.root} and its locks. Share that folder, at the same path.")


def _software() -> dict[str, str]:
    """A worker's answers are remembered under this process's code version, so it must run the same code."""
    return {name: version for name, version in software_versions().items() if name not in ("python", "platform")}


def _forget(client: Client, batch: str) -> None:
    if client.status == "running":
        with suppress(OSError):  # A scheduler that is gone holds nothing.
            for name in client.list_datasets():
                if batch in str(name):
                    client.unpublish_dataset(name)
