"""A build: one locked pass over a study, pinned to one position in its ledger."""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from filelock import Timeout
from msgspec.structs import replace

from audit_pipeline.errors import GateError
from audit_pipeline.gate.entry import STORED, note_failure, note_published, record_build, started
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.parts import stage_parts
from audit_pipeline.gate.signals import uninterrupted
from audit_pipeline.gate.staging import Staged, stage
from audit_pipeline.gate.step import Record, Shown, Step
from audit_pipeline.gate.validate import Verdict
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.snapshots.ad_parts import AD_PARTS
from audit_pipeline.storage.files import move_into_place, sha256_file, sha256_json
from audit_pipeline.storage.ledger import Entry, read_ledger
from audit_pipeline.storage.manifest import Published, part_path, read_manifest, write_manifest
from audit_pipeline.storage.sql import read_source, spilling_to
from audit_pipeline.storage.stamps import Stamps
from audit_pipeline.storage.study import Study

WAITING = "Waiting for another build of this study"
MANIFEST_LOCK = "manifest"

_HEAD_ROWS = 200


@dataclass(frozen=True)
class Built:
    head: pl.DataFrame
    """The table's first rows."""
    verdicts: list[Verdict]
    published: Published
    metadata: dict[str, Shown]
    columns_read: dict[str, set[str]]


class Build:
    """Reads gated tables and runs steps. Only `locked_build` and `joined_build` give one that may run steps."""

    def __init__(self, study: Study, steps: Mapping[str, Step], progress: Progress = no_progress) -> None:
        self.study = study
        self.steps = steps
        self.progress = progress
        self.ledger = read_ledger(study)
        self.manifest = read_manifest(study)
        self.scratch = study.derived / f"scratch-{uuid.uuid4().hex[:8]}"
        self.stamps = Stamps(study)
        self.done: set[str] = set()
        self._planned: set[str] = set()
        self.repeated: set[str] = set()
        self.failed: set[str] = set()
        self._was_stopped = False
        self._hashed: set[str] = set()
        self._stale_reasons: dict[str, str | None] = {}
        self._record_versions: dict[Record, str] = {}

    def stale_reason(self, name: str) -> str | None:
        """Why this asset may not be read, or None if it and all that it rests on are current."""
        if name not in self._stale_reasons:
            upstream = (self.stale_reason(parent) for parent in self.steps[name].inputs)
            self._stale_reasons[name] = next(filter(None, upstream), None) or self._own_reason(self.steps[name])
        return self._stale_reasons[name]

    def out_of_date(self) -> list[str]:
        return [name for name in self.steps if self.stale_reason(name)]

    def files(self, name: str) -> list[Path]:
        """The asset's parquet, if it may be read. It is hashed first, whatever its stamps say."""
        if name not in self._hashed and not self.stale_reason(name):
            self._hashed.add(name)
            files = [file for file in self.manifest.published[name].files.items() if not file[0].startswith(STORED)]
            if not all(self.stamps.has_hash(path, expected, trust_stamp=False) for path, expected in files):
                self._stale_reasons.clear()
        if reason := self.stale_reason(name):
            raise GateError(f"Refusing to read {name}: {reason}. Run the build from there, or `adaudit run`.")
        return [part_path(self.study, name, part.sha256) for part in self.manifest.published[name].parts]

    def read(self, name: str, columns: list[str] | None = None) -> pl.DataFrame:
        return read_source(self.files(name), columns)

    def sql(self, query: str | Path, /, **given: object) -> pl.DataFrame:
        return Inputs(self.study, self.ledger, self.scratch, self.files, self.steps).sql(query, **given)

    def plan(self, names: Iterable[str]) -> None:
        """The steps that are to run. One that is current already is computed and checked whole again."""
        self._planned = set(names)
        self.repeated = {name for name in self._planned if not self.stale_reason(name)}

    def begin(self, run_id: str) -> None:
        """From now on the build has an entry, which reaches the ledger however it ends."""
        self.manifest.unrecorded = self.manifest.unrecorded or started(self.study, self.ledger, run_id)

    def run(self, name: str, run_id: str) -> Built:
        """Compute and check one asset, and publish it if it passes."""
        try:
            with spilling_to(self.scratch):
                return self._run(self.steps[name], run_id)
        except Exception:
            self.failed.add(name)
            raise
        except BaseException:
            self._was_stopped = True
            raise

    def close(self) -> None:
        _clear_scratch(self.study)
        if (entry := self.manifest.unrecorded) is not None:
            for name in sorted(self.failed - self.done):  # Also a step that was refused its inputs.
                entry["failed"].setdefault(name, [])
        record_build(self.study, self.manifest, was_interrupted=self._is_cut_short())
        self.stamps.save()

    def after(self, names: set[str]) -> set[str]:
        """The steps that rest on any of these."""
        found: set[str] = set()
        for name, step in self.steps.items():
            if not (names.isdisjoint(step.inputs) and found.isdisjoint(step.inputs)):
                found.add(name)
        return found

    def _is_cut_short(self) -> bool:
        """Whether it was stopped, or a planned step has not run though no failure stands in its way."""
        return self._was_stopped or bool(self._planned - self.done - self.failed - self.after(self.failed))

    def _run(self, step: Step, run_id: str) -> Built:
        for parent in step.inputs:
            self.files(parent)
        self.begin(run_id)
        try:
            # Taken afresh and beforehand, so that they never vouch for a setting that was changed meanwhile.
            self._record_versions |= {record: record.version(self.study, self.ledger) for record in step.records}
            versions, inputs = self._versions(step), self._inputs(step)
            staged = stage_parts(step, inputs, versions) if step.in_parts else stage(step, inputs)
            if any(record.version(self.study, self.ledger) != versions[record.name] for record in step.records):
                raise GateError(f"The study's settings changed while {step.name} was being built. Run it again.")
            head = pl.read_parquet(staged.parquet, n_rows=_HEAD_ROWS, glob=False)
            with self._changing() as entry, uninterrupted():  # No file is published without the ledger's knowing.
                published = self._publish(staged, versions, run_id)
                note_published(entry, step, published, head)
                # A power cut can only lose the news that a table is built, so the one flush comes at the end.
                write_manifest(self.study, self.manifest, flush=False)
                self.done.add(step.name)
                self._delete_superseded(step.name)
        except Exception as error:
            with self._changing() as entry:
                self.manifest.failures[step.name] = str(error).encode(errors="backslashreplace").decode()
                self._stale_reasons.clear()
                note_failure(entry, step.name, error)
                write_manifest(self.study, self.manifest)
            raise
        return Built(head, staged.verdicts, published, staged.metadata, inputs.columns_read)

    @contextmanager
    def _changing(self) -> Iterator[Entry]:
        """Around each change to the manifest. Gives the build's entry."""
        assert self.manifest.unrecorded
        yield self.manifest.unrecorded

    def _inputs(self, step: Step) -> Inputs:
        published = self.manifest.published
        previous = published.get(step.name)
        is_usable = previous and previous.inputs and previous.code_version == step.code_version
        if not is_usable or step.name in self.repeated or step.name in self.manifest.failures:
            previous = None
        return Inputs(
            self.study, self.ledger, self.scratch, self.files, step.inputs, self.progress, published, previous
        )

    def _publish(self, staged: Staged, versions: dict[str, str], run_id: str) -> Published:
        step, earlier = staged.step, self.manifest.published
        parts = [part.sha256 for part in staged.parts]
        known = {part_path(self.study, step.name, sha256): sha256 for sha256 in parts}
        placed = {
            part_path(self.study, step.name, sha256): path for sha256, path in zip(parts, staged.parquet, strict=True)
        }
        hashes = {}
        for target, source in (staged.files | placed).items():
            path = target.relative_to(self.study.root).as_posix()
            hashes[path] = known.get(target) or str((self.stamps.sha256 if source == target else sha256_file)(source))
            if source != target:
                move_into_place(source, target, is_derived=True)
            self.stamps.note(path, hashes[path])
        before = {part.inputs: part for part in earlier[step.name].parts} if step.name in earlier else {}
        if any(part.inputs and before.get(part.inputs, part) != part for part in staged.parts):
            # The same inputs gave other rows, as another processor may, so nothing that follows can be built upon.
            earlier |= {name: replace(earlier[name], inputs={}) for name in self.after({step.name}) & earlier.keys()}
        earlier[step.name] = Published(
            data_version=sha256_json(parts) if parts[1:] else parts[0],
            code_version=step.code_version,
            inputs=versions,
            files=hashes,
            rows=sum(part.rows for part in staged.parts),
            checks=[rule.name for rule in step.rules],
            run_id=run_id,
            parts=staged.parts,
            ad_parts=[part.sha256 for part in earlier[AD_PARTS.name].parts] if AD_PARTS.name in step.inputs else [],
            basis=staged.basis,
            input_bases={name: earlier[name].basis for name in step.inputs if earlier[name].basis},
        )
        self.manifest.failures.pop(step.name, None)
        self._hashed.add(step.name)
        self._stale_reasons.clear()
        return earlier[step.name]

    def _delete_superseded(self, name: str) -> None:
        published = self.manifest.published
        for table in {name, AD_PARTS.name} & published.keys():
            used = {part.sha256 for part in published[table].parts}
            if table == AD_PARTS.name:
                used.update(*(published[other].ad_parts for other in published.keys() & self.steps.keys()))
            for path in part_path(self.study, table, "").parent.glob("*.parquet"):
                if path.stem not in used:
                    with suppress(OSError):
                        path.unlink()

    def _own_reason(self, step: Step) -> str | None:
        published = self.manifest.published.get(step.name)
        if step.name in self.manifest.failures:
            return f"the latest attempt to build {step.name} failed"
        if published is None:
            return f"{step.name} has not been built"
        if published.code_version != step.code_version:
            return f"{step.name} was built by other code"
        if published.inputs != self._versions(step):
            return f"the inputs of {step.name} have changed since it was built"
        for path, expected in published.files.items():
            if not self.stamps.has_hash(path, expected):
                return f"{path} is missing or has changed since {step.name} passed its checks"
        return None

    def _versions(self, step: Step) -> dict[str, str]:
        for record in set(step.records) - self._record_versions.keys():
            self._record_versions[record] = record.version(self.study, self.ledger)
        versions = {parent: self.manifest.published[parent].data_version for parent in step.inputs}
        return versions | {record.name: self._record_versions[record] for record in step.records}


@contextmanager
def locked_build(study: Study, steps: Mapping[str, Step], progress: Progress = no_progress) -> Iterator[Build]:
    """A build that holds the study's lock, after waiting for any other. If it runs a step, it enters the ledger."""
    lock = study.lock("build")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        progress(WAITING, 0, 1)
        lock.acquire()
        progress(WAITING, 1, 1)
    try:
        with study.lock(MANIFEST_LOCK):  # A worker may still be in a step of a build that was killed.
            build = Build(study, steps, progress)
            record_build(study, build.manifest, was_interrupted=True)
        _clear_scratch(study)
        build.scratch.mkdir(parents=True)
        try:
            yield build
        finally:
            with uninterrupted():
                build.close()
    finally:
        lock.release()


def _clear_scratch(study: Study) -> None:
    for folder in study.derived.glob("scratch*"):
        shutil.rmtree(folder, ignore_errors=True)
