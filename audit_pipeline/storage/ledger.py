"""The append-only, hash-chained list of everything done to a study's record."""

import json
import os
import stat
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from audit_pipeline import __version__
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import sha256_json, write_atomically
from audit_pipeline.storage.software import software_id, software_versions
from audit_pipeline.storage.study import FORMAT, Study, check_format
from audit_pipeline.wording import quoted

Entry = dict[str, Any]

_OPENING = b'{"format": '

_last_checked: tuple[bytes, tuple[Entry, ...]] = (b"", ())
"""The last ledger that this process found sound. One that starts with the same bytes is checked from there on."""

_last_seen: tuple[tuple[int, ...] | None, list[Entry]] = (None, [])
"""The file as this process last read or wrote it. If it has not been touched since, appending need not read it."""


def read_ledger(study: Study) -> list[Entry]:
    """Every entry, oldest first, after checking the chain. A last line whose writing was cut short is passed over."""
    global _last_checked, _last_seen
    _last_seen = None, []
    if not study.ledger.exists():
        if study.config.exists() and study.raw.exists():
            raise AuditError(f"{study.ledger} is missing, though the study has sources. Restore it from a backup.")
        return []
    # In this order, since another process may be appending.
    head, stamp, data = _noted_head(study), _stamp(study), study.ledger.read_bytes()
    checked, known = _last_checked if data.startswith(_last_checked[0]) else (b"", ())
    entries = list(known)
    for number, line in enumerate(data[len(checked) :].splitlines(keepends=True), checked.count(b"\n") + 1):
        # An entry is noted once it is whole, so if a noted one is cut short, that was done later.
        if line.strip() and not (_is_torn(line) and _lost(head, entries) is None):
            entries.append(_next_entry(study, number, line, entries))
    if data.endswith(b"\n"):
        _last_checked, _last_seen = (data, tuple(entries)), (stamp, list(entries))
    return entries


def append_entry(study: Study, kind: str, details: dict[str, Any]) -> Entry:
    global _last_seen
    with study.lock("ledger"):
        entries = _ready_to_append(study)
        entry = {
            "format": FORMAT,
            "position": len(entries) + 1,
            "at": now(),
            "kind": kind,
            "adaudit": __version__,
            "software": software_id(),
            **({} if versions_of(entries, software_id()) else {"versions": software_versions()}),
            **details,
            # The note of the last entry is about to be replaced, so the chain takes over what it showed.
            **({"follows_loss_of": lost} if (lost := _lost(_noted_head(study), entries)) else {}),
            "previous": entries[-1]["hash"] if entries else None,
        }
        entry["hash"] = _hash(entry)
        with study.ledger.open("ab") as file:
            file.write(as_lines([entry]))
            file.flush()
            os.fsync(file.fileno())
        entries.append(entry)
        _last_seen = _stamp(study), entries
        with suppress(OSError):  # The entry is made, whatever becomes of this note of it.
            write_atomically(head_path(study), json.dumps(head_of([entry])).encode(), flush=False)
    return entry


def as_lines(entries: list[Entry]) -> bytes:
    return "".join(f"{json.dumps(entry)}\n" for entry in entries).encode()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def without_builds(ledger: list[Entry]) -> list[Entry]:
    """The entries that can change a table. A build's only says what was made from them."""
    return [entry for entry in ledger if entry["kind"] != "build"]


def versions_of(ledger: list[Entry], software: str | None) -> dict[str, str]:
    """What a `software` id stands for. The first entry with that id spells it out."""
    return next((entry["versions"] for entry in ledger if "versions" in entry and entry["software"] == software), {})


def head_of(ledger: list[Entry]) -> Entry:
    """Enough of the last entry to tell if it is dropped, which the chain cannot show."""
    return {key: ledger[-1][key] for key in ("position", "kind", "hash")}


def lost_head(study: Study) -> Entry | None:
    """The entry that this study last wrote, if it is noted and the ledger no longer has it."""
    # The note is written after its entry, so it is read before: a run may be adding to both.
    return _lost(_noted_head(study), read_ledger(study))


def head_path(study: Study) -> Path:
    return study.root / ".ledger-head.json"


def entry_name(entry: Entry) -> str:
    return f"{quoted(entry.get('kind'))} entry {quoted(entry.get('position'))}"


def _noted_head(study: Study) -> Entry | None:
    try:
        return dict(json.loads(head_path(study).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _lost(head: Entry | None, ledger: list[Entry]) -> Entry | None:
    return None if head is None or any(entry["hash"] == head.get("hash") for entry in reversed(ledger)) else head


def _ready_to_append(study: Study) -> list[Entry]:
    """The entries, once the file is this study's alone and ends with a whole line. The caller holds the lock."""
    stamp, entries = _last_seen
    if stamp is None or stamp != _stamp(study):
        entries = read_ledger(study)
        if _stamp(study) is None or not study.ledger.read_bytes().endswith(b"\n"):
            # Replaced, since a reader in the midst of a file that is cut and added to would join two half lines.
            write_atomically(study.ledger, as_lines(entries))
    return entries


def _stamp(study: Study) -> tuple[int, ...] | None:
    """None if the ledger is missing, or is a link, through which an entry would reach another file too."""
    with suppress(FileNotFoundError):
        found = study.ledger.lstat()
        if stat.S_ISREG(found.st_mode) and found.st_nlink == 1:
            return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None


def _is_torn(line: bytes) -> bool:
    """Whether this is the start of an entry, and no more. After a power cut, what was not written reads as zeros."""
    if line.endswith((b"\n", b"\r")) or not _OPENING.startswith(line.rstrip(b"\0")[: len(_OPENING)]):
        return False
    try:
        json.JSONDecoder().raw_decode(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return True
    return False


def _next_entry(study: Study, number: int, line: bytes, entries: list[Entry]) -> Entry:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        entry = None
    if not isinstance(entry, dict):
        raise _damaged(study, number, "it is not a ledger entry")
    check_format(entry.get("format"), study.ledger)
    if entry.get("hash") != _hash(entry):
        raise _damaged(study, number, f"it was changed after it was written ({entry_name(entry)})")
    if entry.get("previous") != (entries[-1]["hash"] if entries else None):
        place = f"follows {entry_name(entries[-1])}" if entries else "comes first"
        raise _damaged(study, number, f"an entry before it was removed or replaced ({entry_name(entry)} {place})")
    return entry


def _hash(entry: Entry) -> str:
    return sha256_json({key: value for key, value in entry.items() if key != "hash"})


def _damaged(study: Study, line: int, cause: str) -> AuditError:
    return AuditError(f"{study.ledger}, line {line}: {cause}. Restore the ledger from a backup.")
