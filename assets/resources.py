"""What a run is given: the study, and a line to whoever started it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import dagster as dg

from audit_pipeline.gate.build import Build, locked_build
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


@dg.resource(description="The study named by ADAUDIT_STUDY, or ./study.")
def default_caller() -> Caller:
    return Caller()


@dg.resource(
    description="The study named by ADAUDIT_STUDY, or ./study, and the files in its inbox to import.",
    config_schema={"inbox_files": dg.Field([str], default_value=[], description="Set by the sensor `watch_inbox`.")},
)
def inbox_caller(context: dg.InitResourceContext) -> Caller:
    study, marks = Study.at(), set(context.resource_config["inbox_files"])
    return Caller(study, paths=[file.path for file in inbox_files(study) if file.mark in marks] if marks else [])


@dg.resource(required_resource_keys={"caller"}, description="Holds the study's lock and pins its ledger for one run.")
def build(context: dg.InitResourceContext) -> Iterator[Build]:
    caller: Caller = context.resources.caller
    from audit_pipeline.assets.graph import STEPS

    with locked_build(caller.study.create(), STEPS, caller.progress) as locked:
        keys = context.run.asset_selection if context.run else None
        selected = [name for name in STEPS if keys is None or dg.AssetKey(name) in keys]
        if context.run and context.run.step_keys_to_execute:  # Part of an earlier run, executed again.
            selected = [name for name in selected if name in context.run.step_keys_to_execute]
        locked.plan(selected)
        yield locked
