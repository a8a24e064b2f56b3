"""Hashes, and writes that either happen whole or not at all."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_DISK_FAULT = re.compile("No space left on device|Disk quota exceeded|File too large|disk is full|disk I/O error")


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
        for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        if file.is_file() and "__pycache__" not in file.parts and not file.name.startswith(".")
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


def move_into_place(written: Path, target: Path) -> None:
    """Flush a finished file and rename it over the target."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with written.open("rb+") as file:
        os.fsync(file.fileno())
    written.replace(target)
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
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
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(target: Path, data: bytes, *, flush: bool = True) -> None:
    with written_aside(target, flush=flush) as temporary:
        temporary.write_bytes(data)
