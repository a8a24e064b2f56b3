"""Checks a bundle or a study: first every hash, then whether its results follow from its sources."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from audit_pipeline.errors import AuditError
from audit_pipeline.evidence import bag, integrity, timestamp
from audit_pipeline.evidence.aggregates import PROVENANCE
from audit_pipeline.evidence.builds import ledger_behind, published_assets, result_files
from audit_pipeline.evidence.outcome import Outcome
from audit_pipeline.evidence.results import check_results
from audit_pipeline.evidence.unpack import unpack
from audit_pipeline.gate.step import Step
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.files import sha256_file
from audit_pipeline.storage.ledger import Entry, entry_name, read_ledger, without_builds
from audit_pipeline.storage.manifest import read_manifest
from audit_pipeline.storage.study import RefusedError, Study
from audit_pipeline.wording import counted


@dataclass(frozen=True)
class Options:
    most_bytes: float = 20e9
    """What a bundle may unpack to; and then again, its raw sources."""
    fingerprint: str | None = None
    authority_certificate: Path | None = None
    encoder: Path | None = None
    ledger_entry: str | None = None
    """The hash of an entry that the ledger must still have."""


def verify(path: Path, steps: Mapping[str, Step], options: Options, progress: Progress = no_progress) -> Outcome:
    """AuditError if the path is neither a bundle nor a study, or is unsafe to open. Nothing in it is changed."""
    outcome = Outcome()
    if not path.exists():
        raise AuditError(f"{path}: no such bundle or study.")
    with tempfile.TemporaryDirectory(prefix="adaudit-verify-", ignore_cleanup_errors=True) as temporary:
        scratch = Path(temporary)
        folder = unpack(path, scratch / "bundle", options.most_bytes) if path.is_file() else path
        is_bundle = (folder / bag.DECLARATION).exists()
        study = Study.at(folder / bag.PAYLOAD if is_bundle else folder)
        if is_bundle:
            _check_bag(folder, options, outcome)
        elif options.fingerprint is not None or options.authority_certificate:
            raise AuditError(f"{path} is not a bundle, so it has no fingerprint or timestamp.")
        if is_bundle and (study.root / PROVENANCE).exists() and not study.ledger.exists():
            outcome.not_recomputed.append("Every table: this bundle holds aggregates only, and no sources.")
            if options.ledger_entry is not None:
                raise AuditError(f"{path} holds aggregates only, so it has no ledger.")
        elif is_bundle or study.config.exists():
            with _faults_noted(study, outcome), _between_builds(study):
                options = options if is_bundle else replace(options, most_bytes=float("inf"))
                _check_study(study.open(), steps, scratch, options, outcome, progress)
        else:
            raise AuditError(f"{path} is neither a bundle nor a study: it has no bagit.txt and no study.toml.")
    return outcome


def _check_bag(folder: Path, options: Options, outcome: Outcome) -> None:
    files, faults = bag.check_bag(folder)
    fingerprint = sha256_file(folder / bag.MANIFEST)
    outcome.faults += faults
    if not faults:
        outcome.checked.append(f"Bundle: {counted(files, 'file')} as listed. Its fingerprint is {fingerprint}.")
    if options.fingerprint is not None and options.fingerprint.strip().lower() != fingerprint:
        outcome.faults.append(f"The fingerprint is {fingerprint}, and not the one given. This is another bundle.")
    if not (folder / timestamp.FILE).exists():
        if options.authority_certificate:
            outcome.faults.append(f"The bundle has no {timestamp.FILE}.")
        elif not options.fingerprint:
            outcome.notes.append("No timestamp. Compare the fingerprint with one that reached you by another way.")
        return
    reply, manifest = (folder / timestamp.FILE).read_bytes(), (folder / bag.MANIFEST).read_bytes()
    roots = options.authority_certificate and timestamp.read_certificates(options.authority_certificate)
    try:
        at = timestamp.stamped_at(reply, manifest, roots or ())
    except AuditError as error:
        outcome.faults.append(str(error))
    else:
        if roots:
            outcome.checked.append(f"Timestamp: the authority signed this fingerprint at {at}.")
        else:
            outcome.notes.append(f"The timestamp claims {at}. Its signature was not checked: give --authority-cert.")


def _check_ledger(study: Study, required: str | None, outcome: Outcome) -> list[Entry]:
    ledger = read_ledger(study)
    head = f" The last one's hash is {ledger[-1]['hash']}." if ledger else ""
    outcome.checked.append(f"Ledger: an unbroken chain of {len(ledger):,}.{head}")
    outcome.faults += integrity.dropped_entries(study)
    outcome.notes += integrity.recorded_losses(ledger)
    if required is not None:
        if found := next((entry for entry in ledger if entry["hash"] == required.strip().lower()), None):
            outcome.checked.append(f"Ledger: the hash given is that of {entry_name(found)}, so all up to it is there.")
        else:
            outcome.faults.append("No ledger entry has the hash given: it was dropped, or the ledger was rewritten.")
    if stray := integrity.unentered_files(study, ledger):
        outcome.notes.append(
            f"No ledger entry names {counted(len(stray), 'stored file')}, such as {stray[0]}. "
            "A run is under way, was cut short or was refused; or an entry was dropped."
        )
    return ledger


def _check_study(
    study: Study, steps: Mapping[str, Step], scratch: Path, options: Options, outcome: Outcome, progress: Progress
) -> None:
    ledger = _check_ledger(study, options.ledger_entry, outcome)
    sources = integrity.stored_sources(ledger)
    damaged = integrity.source_faults(study, sources, options.most_bytes, progress)
    damaged_attachments = integrity.attachment_faults(study, ledger)
    outcome.faults += [*damaged.values(), *damaged_attachments]
    outcome.checked.append(f"Sources: {len(sources) - len(damaged):,} of {len(sources):,} have their recorded SHA-256.")

    assets = published_assets(ledger)
    if read_manifest(study).unrecorded:
        outcome.notes.append("A build was cut short, which can explain changed results. `adaudit run` finishes it.")
    outcome.faults += integrity.result_faults(study, assets)
    if missing := [path for path in result_files(assets) if not (study.root / path).exists()]:
        outcome.not_recomputed.append(f"Absent, so not compared: {', '.join(missing)}.")
    behind = ledger_behind(ledger, assets)
    if later := without_builds(ledger[len(behind) :]):
        kinds = ", ".join(sorted({entry["kind"] for entry in later}))
        outcome.notes.append(f"The results are as of ledger entry {len(behind):,}. Entered since: {kinds}.")
    if damaged_attachments or any((source := sources[sha256]) and source.status == "active" for sha256 in damaged):
        outcome.not_recomputed.append("Every table, since the record is damaged.")
    else:
        check_results(study, behind, assets, steps, scratch, options.encoder, outcome, progress)


@contextmanager
def _faults_noted(study: Study, outcome: Outcome) -> Iterator[None]:
    """What stops the check is one more fault, so that those found so far are still told."""
    try:
        yield
    except (AuditError, LookupError, TypeError, AttributeError, ValueError) as error:
        cause = str(error).replace(f"{study.root}{os.sep}", "")
        if not isinstance(error, AuditError):
            cause = f"The record is not in a form that this release can check ({type(error).__name__}: {cause})."
        # What merely cannot be read here is no sign of tampering.
        if not outcome.faults and (isinstance(error, RefusedError) or not isinstance(error, AuditError)):
            raise AuditError(cause) from None
        outcome.faults.append(cause)


@contextmanager
def _between_builds(study: Study) -> Iterator[None]:
    """A study that was never built here, or that cannot be written, has no build to wait for."""
    with ExitStack() as stack:
        if study.locks.is_dir() and not (study.locks / "build").is_symlink():
            with suppress(OSError):
                stack.enter_context(study.lock("build"))
        yield
