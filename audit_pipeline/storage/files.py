"""Hashes, and writes that either happen whole or not at all."""

import errno
import hashlib
import json
import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

FOLDER_SETTINGS = (".DS_Store", "Thumbs.db", "desktop.ini")
"""Finder and Explorer leave these in folders that they show."""

_DISK_FAULT = re.compile(
    "No space left on device|not enough space on the disk|Dis[kc] quota exceeded|File too large|disk is full"
    "|disk I/O error"
)
_IN_USE = (5, 32)
"""Windows' codes for a file that some program has open: access denied, and sharing violation."""
_PAUSES = (0.01, 0.05, 0.1, 0.2, 0.5, 1, 1, 2, 5)


def is_hidden(name: str) -> bool:
    """Whether a file is the system's and not the user's. Office keeps a `~$` file beside each open document."""
    return name.startswith((".", "~$")) or name in FOLDER_SETTINGS


def in_path_order(paths: Iterable[Path]) -> list[Path]:
    """The same on every system. Windows would ignore letter case."""
    return sorted(paths, key=lambda path: path.parts)


def sha256_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def sha256_json(value: object) -> str:
    return sha256_bytes(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def sha256_file(path: Path) -> str | None:
    """The file's hash, or None if it is missing."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return None


def code_version(*paths: Path) -> str:
    """A hash of the code and data in these files and folders, so that no change goes unversioned."""
    files = [
        file
        for path in paths
        for file in (in_path_order(path.rglob("*")) if path.is_dir() else [path])
        if file.is_file() and "__pycache__" not in file.parts and not is_hidden(file.name)
    ]
    return sha256_json([sha256_bytes(file.read_bytes().replace(b"\r\n", b"\n")) for file in files])[:12]


def file_listing(paths: Sequence[Path]) -> str:
    """A hash of the names, sizes and dates of these files and folders, which is the same wherever they are shared."""
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    return sha256_json(sorted((str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files))


def failed_to_write(error: BaseException | None) -> str | None:
    """What a library said of a full or failing disk. DuckDB, polars and SQLite each raise an error of their own."""
    while error is not None:
        if found := _DISK_FAULT.search(str(error)):
            return found[0]
        error = error.__cause__ or error.__context__
    return None


def replace_file(written: Path, target: Path, *, is_derived: bool = False) -> None:
    """Renames over the target. Windows refuses while a virus scanner or a reader has either file open, so this waits.

    DuckDB does let its open file be renamed. So a target that can be rebuilt is moved out of the way, to beside
    `written`, though a kill at that moment would leave none.
    """
    for pause in (*_PAUSES, None):
        try:
            written.replace(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
        if is_derived and _swapped(written, target):
            return
        if pause:
            time.sleep(pause)
    cause = "it is open in another program, or read-only, and was left as it was. Close it, and run this again"
    raise PermissionError(errno.EACCES, cause, str(target))


def _swapped(written: Path, target: Path) -> bool:
    with suppress(OSError):
        earlier = target.replace(written.with_name(f"{uuid.uuid4().hex}.old"))
        try:
            written.replace(target)
            return True
        except OSError:
            earlier.replace(target)
    return False


def move_into_place(written: Path, target: Path, *, is_derived: bool = False) -> None:
    """Flush a finished file and rename it over the target."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with written.open("rb+") as file:
        os.fsync(file.fileno())
    replace_file(written, target, is_derived=is_derived)
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network drives cannot flush a folder.
                raise
        finally:
            os.close(folder)


@contextmanager
def written_aside(target: Path, *, flush: bool = True) -> Iterator[Path]:
    """A temporary path that replaces the target if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        if flush:
            move_into_place(temporary, target)
        else:
            replace_file(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(target: Path, data: bytes, *, flush: bool = True) -> None:
    with written_aside(target, flush=flush) as temporary:
        temporary.write_bytes(data)
