"""What a run is given: the study, and a line to whoever started it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import dagster as dg

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.gate.build import Build, locked_build
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.raw.importing import Staged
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


@dg.resource(description="The study named by ADAUDIT_STUDY, or ./study.")
def default_caller() -> Caller:
    return Caller()


@dg.resource(required_resource_keys={"caller"}, description="Holds the study's lock and pins its ledger for one run.")
def build(context: dg.InitResourceContext) -> Iterator[Build]:
    caller: Caller = context.resources.caller
    with locked_build(caller.study.create(), STEPS, caller.progress) as locked:
        yield locked
