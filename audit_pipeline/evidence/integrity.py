"""Holds a study's stored files against the hashes in its ledger. Nothing is rebuilt here."""

import hashlib
from pathlib import Path

import zstandard

from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.evidence.bag import stays_inside
from audit_pipeline.evidence.builds import Made, last_build, result_files
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.raw.register import Source, registered_sources
from audit_pipeline.raw.store import raw_chunks, raw_path
from audit_pipeline.snapshots.attachments import attachments
from audit_pipeline.storage.files import is_hidden, sha256_file
from audit_pipeline.storage.ledger import Entry, entry_name, lost_head
from audit_pipeline.storage.manifest import read_manifest
from audit_pipeline.storage.named_files import config_hashes
from audit_pipeline.storage.study import RefusedError, Study
from audit_pipeline.wording import quoted


def stored_sources(ledger: list[Entry]) -> dict[str, Source | None]:
    """The ledger's sources, and as None each reply of the API that held no ad."""
    replies = [page["sha256"] for entry in ledger if entry["kind"] == "pull" for page in entry["pages"]]
    return {**dict.fromkeys(replies), **registered_sources(ledger)}


def source_faults(
    study: Study, sources: dict[str, Source | None], most_bytes: float = float("inf"), progress: Progress = no_progress
) -> dict[str, str]:
    """What is wrong with each source that is missing or changed. RefusedError past `most_bytes`, once unpacked."""
    faults, total = {}, 0
    for done, (sha256, source) in enumerate(sources.items(), 1):
        path, digest = raw_path(study, sha256), hashlib.sha256()
        name = f"{path.relative_to(study.root).as_posix()} ({source.file_names[0] if source else 'a stored reply'})"
        try:
            for chunk in raw_chunks(study, sha256):
                digest.update(chunk)
                if (total := total + len(chunk)) > most_bytes:
                    raise RefusedError(f"The raw sources unpack to over {most_bytes:,.0f} bytes. See --max-gb.")
        except FileNotFoundError:
            faults[sha256] = f"The source {name} is missing."
        except (zstandard.ZstdError, SourceError):
            faults[sha256] = f"The source {name} has changed: it no longer decompresses."
        else:
            if digest.hexdigest() != sha256:
                faults[sha256] = f"The source {name} has changed: its SHA-256 is now {digest.hexdigest()}."
        progress("Checking sources", done, len(sources))
    return faults


def attachment_faults(study: Study, ledger: list[Entry]) -> list[str]:
    return [
        f"The attachment {item.path} ({item.name}, of ad {item.ad_id}) {fault}."
        for item in attachments(ledger)
        if (fault := _fault(study.root / item.path, item.sha256))
    ]


def dropped_entries(study: Study) -> list[str]:
    """The chain cannot show that its end is gone. The study's note of its last entry can."""
    if (head := lost_head(study)) is None:
        return []
    return [
        f"{study.ledger.name} lacks its {entry_name(head)}: the end of it was dropped or rewritten. "
        "If you restored it from a backup, delete derived/ and run `adaudit run`, which records the loss."
    ]


def recorded_losses(ledger: list[Entry]) -> list[str]:
    return [
        f"The ledger had lost its end, up to {entry_name(entry['follows_loss_of'])}, when {entry_name(entry)} was "
        "written. It was cut short or restored from a backup, and what the lost entries said is unknown."
        for entry in ledger
        if "follows_loss_of" in entry
    ]


def unentered_files(study: Study, ledger: list[Entry]) -> list[str]:
    """Stored files that no entry names. A run that was killed leaves some, and so does a dropped entry."""
    entered = {raw_path(study, sha256) for sha256 in stored_sources(ledger)}
    entered |= {study.root / item.path for item in attachments(ledger)}
    stored = (*study.raw.glob("*/*.zst"), *study.attachments.glob("*"))
    return sorted(
        path.relative_to(study.root).as_posix() for path in stored if path not in entered and not is_hidden(path.name)
    )


def result_faults(study: Study, assets: dict[str, Made]) -> list[str]:
    """Results and derived files may be deleted, but not changed."""
    published = read_manifest(study).published.values()
    derived = {
        path: sha256 for asset in published for path, sha256 in asset.files.items() if path.startswith("derived/")
    }
    return [
        f"{path} has changed since it was built."
        for path, sha256 in (derived | result_files(assets)).items()
        if sha256_file(_within(study, path)) not in (sha256, None)
    ]


def changed_config(study: Study, assets: dict[str, Made]) -> list[str]:
    if not assets:
        return []
    then, now = last_build(assets)["config_files"], config_hashes(study)
    return sorted(name for name in {*then, *now} if then.get(name) != now.get(name))


def _fault(path: Path, sha256: str) -> str | None:
    found = sha256_file(path)
    return None if found == sha256 else "is missing" if found is None else "has changed"


def _within(study: Study, path: str) -> Path:
    if not stays_inside(path):
        raise AuditError(f"A build is said to have written {quoted(path)}, which is outside the study.")
    return study.root / path
