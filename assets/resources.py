"""What a run is given: the study, and a line to whoever started it."""

import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import dagster as dg

from audit_pipeline.assets.instance import event_log_kept_open
from audit_pipeline.deployment import scheduler
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import Build, locked_build
from audit_pipeline.monitor.update import update_history
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.importing import Staged
from audit_pipeline.raw.inbox import inbox_files
from audit_pipeline.storage.study import Study


@dataclass
class Caller:
    """The command line fills this in. A run from the UI or a sensor gets the defaults."""

    study: Study = field(default_factory=Study.at)
    progress: Progress = no_progress
    paths: list[Path] = field(default_factory=list)
    """Files to import. They bypass the run's config, which is stored, since a file's name may hold a token."""
    staged: Staged | None = None
    error: BaseException | None = None
    announce: Callable[[str], None] | None = None
    """Told of a long wait, as the run's log is."""
    category_checks: list[Query] | None = None
    """Without these, the checks follow from the study's labels."""
    max_calls: int | None = None
    """For the category checks."""


def caller_resource(given: Caller | None = None) -> dg.ResourceDefinition:
    @dg.resource(
        description="The study named by ADAUDIT_STUDY, or ./study, and the files in its inbox to import.",
        config_schema={"inbox_files": dg.Field([str], default_value=[], description="Set by `watch_inbox`.")},
    )
    def caller(context: dg.InitResourceContext) -> Iterator[Caller]:
        chosen = given or Caller()
        if marks := set(context.resource_config["inbox_files"]):
            chosen.paths = [file.path for file in inbox_files(chosen.study) if file.mark in marks]
        run_id = str(context.run and context.run.run_id)
        with reported_to(chosen), sign_of_life(chosen.study, run_id), event_log_kept_open(chosen.study, run_id):
            yield chosen

    return caller


@contextmanager
def reported_to(caller: Caller) -> Iterator[None]:
    """Dagster keeps only an error's text, so the error itself is handed to the caller."""
    try:
        yield
    except Exception as error:
        caller.error = caller.error or error
        raise


def is_alive(study: Study, run_id: str) -> bool:
    """Whether a process is at work on the run. Dagster's own launcher does not notice one that was killed."""
    return any(study.is_locked(path.name) for path in study.locks.glob(f"run-{run_id}-*"))


@contextmanager
def sign_of_life(study: Study, run_id: str) -> Iterator[str]:
    """Gives the name of the lock that it holds."""
    study.root.mkdir(parents=True, exist_ok=True)
    name = f"run-{run_id}-{uuid.uuid4().hex[:8]}"  # Workers share a run.
    try:
        with study.lock(name):
            yield name
    finally:
        with suppress(OSError):  # Windows refuses while another process is trying the lock.
            (study.locks / name).unlink()


@dg.resource(required_resource_keys={"caller"}, description="Holds the study's lock and pins its ledger for one run.")
def build(context: dg.InitResourceContext) -> Iterator[Build]:
    assert context.run and context.instance
    keys = context.run.asset_selection
    # A run names its steps if it is part of an earlier one, executed again.
    selected = context.run.step_keys_to_execute or (keys and [key.to_user_string() for key in keys])
    caller = context.resources.caller
    with reported_to(caller), planned_build(caller, context.instance, selected or None) as planned:
        yield planned


@contextmanager
def planned_build(caller: Caller, instance: dg.DagsterInstance, selected: Collection[str] | None) -> Iterator[Build]:
    # The assets import this module.
    from audit_pipeline.assets.graph import STEPS
    from audit_pipeline.assets.observed import observe_records

    with locked_build(caller.study.create(), STEPS, caller.progress) as locked:
        observe_records(instance, locked.study, locked.ledger)  # A step reports any fault that concerns it.
        locked.plan(name for name in STEPS if selected is None or name in selected)
        yield locked
    with suppress(AuditError, OSError):  # That fails no build: `changes` tries again, and names the fault.
        update_history(caller.study)


def chosen_executor(caller: Caller) -> dg.ExecutorDefinition:
    if not (address := scheduler()):
        return dg.in_process_executor  # A process per step would spend longer on imports than on the work.

    @dg.executor(name="dask", requirements=dg.multiple_process_executor_requirements())
    def on_workers(context: dg.InitExecutorContext) -> dg.Executor:
        from audit_pipeline.assets.executor import StudyExecutor

        return StudyExecutor(address, caller)

    return on_workers
