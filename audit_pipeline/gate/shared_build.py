"""A build whose steps run in other processes. The one that began it holds the build's lock and makes its entry."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from audit_pipeline.errors import GateError
from audit_pipeline.gate.build import MANIFEST_LOCK, Build
from audit_pipeline.gate.signals import uninterrupted
from audit_pipeline.gate.step import Step
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.manifest import read_manifest, write_manifest
from audit_pipeline.storage.study import Study


@contextmanager
def shared(build: Build, run_id: str) -> Iterator[None]:
    """Within this, other processes may join a locked build. The caller adds to `build.failed` the steps that fail."""
    build.begin(run_id)
    write_manifest(build.study, build.manifest)
    try:
        yield
    finally:
        with uninterrupted(), build.study.lock(MANIFEST_LOCK):
            build.manifest = read_manifest(build.study)
            build.done = set((build.manifest.unrecorded or {}).get("built", ()))
            # Workers also try the steps after a failure. Those are refused their inputs, and did not fail themselves.
            build.failed -= build.after(build.failed)
            build.close()


class _JoinedBuild(Build):
    def __init__(self, study: Study, steps: Mapping[str, Step], progress: Progress, run_id: str) -> None:
        super().__init__(study, steps, progress)
        self._run_id = run_id
        with self._changing() as entry:
            self.ledger = self.ledger[: entry["ledger_position"]]

    @contextmanager
    def _changing(self) -> Iterator[Entry]:
        """Takes in what other processes have published, and keeps them from publishing meanwhile."""
        with self.study.lock(MANIFEST_LOCK):
            self.manifest = read_manifest(self.study)
            entry = self.manifest.unrecorded
            if not entry or entry["run_id"] != self._run_id:
                raise GateError("The build that this step is part of has ended, so the step publishes nothing.")
            self.done = set(entry["built"])
            self._stale_reasons.clear()
            yield entry


@contextmanager
def joined_build(
    study: Study, steps: Mapping[str, Step], run_id: str, repeated: Collection[str], progress: Progress = no_progress
) -> Iterator[Build]:
    """This run's shared build, at the position in the ledger that it began at. `repeated` is as it planned."""
    build = _JoinedBuild(study, steps, progress, run_id)
    build.repeated = set(repeated)
    build.scratch.mkdir(parents=True)
    try:
        yield build
    finally:
        shutil.rmtree(build.scratch, ignore_errors=True)
        build.stamps.save()
