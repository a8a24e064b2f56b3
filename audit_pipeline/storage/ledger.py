"""The append-only, hash-chained list of everything done to a study's record."""

import json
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

_last_checked: tuple[bytes, tuple[Entry, ...]] = (b"", ())
"""The last ledger that this process found sound. One that starts with the same bytes is checked from there on."""


def read_ledger(study: Study) -> list[Entry]:
    """Every entry, oldest first, after checking the chain."""
    global _last_checked
    if not study.ledger.exists():
        if study.config.exists() and study.raw.exists():
            raise AuditError(f"{study.ledger} is missing, though the study has sources. Restore it from a backup.")
        return []
    data, (checked, known) = study.ledger.read_bytes(), _last_checked
    if not data.startswith(checked):
        checked, known = b"", ()
    entries = list(known)
    for number, line in enumerate(data[len(checked) :].splitlines(), checked.count(b"\n") + 1):
        if line.strip():
            entries.append(_next_entry(study, number, line, entries))
    if data.endswith(b"\n"):
        _last_checked = data, tuple(entries)
    return entries


def append_entry(study: Study, kind: str, details: dict[str, Any]) -> Entry:
    with study.lock("ledger"):
        entries = read_ledger(study)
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
            **({"follows_loss_of": lost} if (lost := lost_head(study, entries)) else {}),
            "previous": entries[-1]["hash"] if entries else None,
        }
        entry["hash"] = _hash(entry)
        # Replacing the file, where a plain append could be cut short, means that no reader sees half an entry.
        earlier = study.ledger.read_bytes().rstrip() + b"\n" if entries else b""
        write_atomically(study.ledger, earlier + as_lines([entry]))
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


def lost_head(study: Study, ledger: list[Entry] | None = None) -> Entry | None:
    """The entry that this study last wrote, if it is noted and the ledger no longer has it."""
    try:
        head = dict(json.loads(head_path(study).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    # The note is written after its entry, so it is read before: a run may be adding to both.
    return None if any(entry["hash"] == head.get("hash") for entry in ledger or read_ledger(study)) else head


def head_path(study: Study) -> Path:
    return study.root / ".ledger-head.json"


def entry_name(entry: Entry) -> str:
    return f"{quoted(entry.get('kind'))} entry {quoted(entry.get('position'))}"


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
