"""The folder into which files are dropped for import. They are left where they are."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.options import country_code
from audit_pipeline.storage.files import is_hidden, sha256_json, write_atomically
from audit_pipeline.storage.study import Study

_UNFINISHED = (".crdownload", ".download", ".part", ".partial", ".tmp")
_SECONDS_AT_REST = 5


@dataclass(frozen=True)
class InboxFile:
    path: Path
    mark: str
    """Changes when the file does. It stands in for the name, which may hold a token."""
    country: str | None
    is_at_rest: bool


def inbox_folder(study: Study) -> Path:
    return study.root / "inbox"


def inbox_files(study: Study) -> list[InboxFile]:
    """A subfolder named by a country code gives its files that country."""
    files = []
    for path in sorted(inbox_folder(study).rglob("*")):
        parts = path.relative_to(inbox_folder(study)).parts
        if path.suffix.lower() in _UNFINISHED or any(map(is_hidden, parts)):
            continue
        with suppress(OSError):  # Gone meanwhile, or a link that leads nowhere.
            stat = path.stat()
            if path.is_file():
                mark = mark_of(study, path, stat)
                # A copy can keep the original's modification time, so the time of the last change counts.
                # On Windows that is the time of creation, so the other counts too.
                is_at_rest = min(time.time() - stat.st_ctime, abs(time.time() - stat.st_mtime)) > _SECONDS_AT_REST
                files.append(InboxFile(path, mark, _country(parts[0]) if len(parts) > 1 else None, is_at_rest))
    return files


def mark_of(study: Study, path: Path, stat: os.stat_result) -> str:
    note = _note(study, path, stat)
    return note.read_text("utf-8") if note.exists() else note.name


def keep_mark(study: Study, file: InboxFile, stat: os.stat_result, *paths: Path) -> None:
    """So that a file is not imported again for having lost its tokens."""
    for path in paths:
        write_atomically(_note(study, path, stat), file.mark.encode())


def _note(study: Study, path: Path, stat: os.stat_result) -> Path:
    parts = path.relative_to(inbox_folder(study)).parts
    return study.locks / "inbox-marks" / sha256_json([parts, stat.st_size, stat.st_mtime_ns])[:16]


def _country(folder: str) -> str | None:
    try:
        return country_code(folder)
    except AuditError:
        return None
