"""Files that were offered to a study and not read. The ledger keeps their names and the causes, and not their bytes."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from audit_pipeline.raw.limits import LARGEST_IN_MEMORY
from audit_pipeline.raw.register import registered_sources
from audit_pipeline.raw.tokens import without_tokens
from audit_pipeline.storage.files import sha256_file, sha256_json
from audit_pipeline.storage.ledger import Entry, append_entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.refusals import REFUSED_FILES

Refusal = dict[str, Any]

_LONGEST_CAUSE = 1000


def refusal(path: Path, inner_name: str, cause: str, *, is_skipped: bool = False) -> Refusal:
    sha256 = None
    with suppress(OSError):  # Being unreadable may be the very cause.
        # Hashing a file that was refused for its size would make the refusal slow.
        is_hashed = path.is_file() and not inner_name and path.stat().st_size <= LARGEST_IN_MEMORY
        sha256 = sha256_file(path) if is_hashed else None
    return described(path.name + inner_name, sha256, cause, is_skipped=is_skipped)


def described(name: str, sha256: str | None, cause: str, *, is_skipped: bool = False) -> Refusal:
    cause = " ".join(without_tokens(cause).split())
    return {
        "name": without_tokens(name),
        "original_sha256": sha256,
        "outcome": "skipped" if is_skipped else "refused",
        "cause": cause if len(cause) <= _LONGEST_CAUSE else f"{cause[:_LONGEST_CAUSE]}…",
    }


def record_refusals(study: Study, refusals: Sequence[Refusal], import_id: str | None = None) -> None:
    """`import_id` is that of the files which came with these and were read."""
    if refusals:
        append_entry(study, "refusal", {"beside_import": import_id, "refused": list(refusals)})


def refused_beside(ledger: list[Entry], import_id: str) -> list[str]:
    """The files that came with this import and were refused, each with its cause."""
    files = (file for entry in ledger if entry.get("beside_import") == import_id for file in entry["refused"])
    return [f"{file['name']}: {file['cause']}." for file in files if file["outcome"] == "refused"]


def refusals_version(study: Study, ledger: list[Entry]) -> str:
    """The same file, refused again for the same cause, makes nothing out of date."""
    return sha256_json(_rows(ledger))


def refused_files(ledger: list[Entry]) -> pl.DataFrame:
    rows = [
        row | {"refused_at": datetime.fromisoformat(row["refused_at"]).replace(tzinfo=None)} for row in _rows(ledger)
    ]
    return pl.DataFrame(rows, schema=REFUSED_FILES.schema)


def _rows(ledger: list[Entry]) -> list[dict[str, Any]]:
    if not (refusals := [entry for entry in ledger if entry["kind"] == "refusal"]):
        return []
    imports = [(entry, file) for entry in ledger if entry["kind"] == "import" for file in entry["files"]]
    held = {*registered_sources(ledger), *(file.get("original_sha256") for _, file in imports)} - {None}
    last_import = {file["name"]: entry for entry, file in imports}
    rows: dict[tuple[str, str | None, str | None], dict[str, Any]] = {}
    for entry in refusals:
        for file in entry["refused"]:
            name, sha256 = file["name"], file["original_sha256"]
            # A namesake that came in the same import is another file.
            later = last_import.get(name)
            is_mended = later and later["position"] > entry["position"] and later["import_id"] != entry["beside_import"]
            # Without a hash, only the cause tells two files of one name apart.
            key = name, sha256, None if sha256 else file["cause"]
            row = rows.setdefault(key, {"refusal_number": len(rows) + 1, "refused_at": entry["at"]})
            row.update(
                file_name=name,
                original_sha256=sha256,
                outcome=file["outcome"],
                cause=file["cause"],
                status="imported" if sha256 in held else "same_name_imported" if is_mended else "lacking",
            )
    return list(rows.values())
