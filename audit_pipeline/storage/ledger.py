"""The append-only, hash-chained list of everything done to a study's record."""

import json
from datetime import UTC, datetime
from typing import Any

from audit_pipeline import __version__
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import sha256_json, write_atomically
from audit_pipeline.storage.study import FORMAT, Study, check_format

Entry = dict[str, Any]


def read_ledger(study: Study) -> list[Entry]:
    """Every entry, oldest first, after checking the chain."""
    if not study.ledger.exists():
        if study.config.exists() and study.raw.exists():
            raise AuditError(f"{study.ledger} is missing, though the study has sources. Restore it from a backup.")
        return []
    entries: list[Entry] = []
    for number, line in enumerate(study.ledger.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
        except ValueError:
            entry = None
        if not isinstance(entry, dict):
            raise _damaged(study, number, "it is not a ledger entry")
        check_format(entry.get("format"), study.ledger)
        if entry.get("hash") != _hash(entry):
            raise _damaged(study, number, "it was changed after it was written")
        if entry.get("previous") != (entries[-1]["hash"] if entries else None):
            raise _damaged(study, number, "an entry before it was removed or replaced")
        entries.append(entry)
    return entries


def append_entry(study: Study, kind: str, details: dict[str, Any]) -> Entry:
    with study.lock("ledger"):
        entries = read_ledger(study)
        entry = {
            "format": FORMAT,
            "position": len(entries) + 1,
            "at": datetime.now(UTC).isoformat(timespec="seconds"),
            "kind": kind,
            "adaudit": __version__,
            **details,
            "previous": entries[-1]["hash"] if entries else None,
        }
        entry["hash"] = _hash(entry)
        # Replacing the file, where a plain append could be cut short, means that no reader sees half an entry.
        earlier = study.ledger.read_bytes().rstrip() + b"\n" if entries else b""
        write_atomically(study.ledger, earlier + json.dumps(entry).encode() + b"\n")
    return entry


def _hash(entry: Entry) -> str:
    return sha256_json({key: value for key, value in entry.items() if key != "hash"})


def _damaged(study: Study, line: int, cause: str) -> AuditError:
    return AuditError(f"{study.ledger}, line {line}: {cause}. Restore the ledger from a backup.")
