"""The raw store: each source once, compressed, named by the SHA-256 of its bytes."""

import hashlib
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import zstandard

from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.raw.containers.content import Content, chunks_of
from audit_pipeline.raw.containers.unpack import load
from audit_pipeline.raw.limits import LARGEST_FILE
from audit_pipeline.storage.files import sha256_file, write_atomically, written_aside
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import quoted

HashOf = Callable[[Path], str | None]
"""Gives a file's SHA-256, or None if it is missing."""

_CHUNK = 2**20


def raw_path(study: Study, sha256: str) -> Path:
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise AuditError(f"{quoted(sha256)} is not the SHA-256 of a source.")
    return study.raw / sha256[:2] / f"{sha256}.zst"


def read_raw(study: Study, sha256: str) -> bytes | None:
    """The source's bytes, or None if they are missing or no longer have that hash."""
    data = raw_content(study, sha256)
    return None if data is None else b"".join(chunks_of(data))


def raw_content(study: Study, sha256: str) -> Content | None:
    """As `read_raw`, but a large source stays out of memory."""
    return load(partial(_opened, study, sha256)) if _has_its_hash(study, sha256) else None


def raw_chunks(study: Study, sha256: str) -> Iterator[bytes]:
    """The stored bytes piece by piece, unchecked."""
    with _opened(study, sha256) as file:
        while chunk := file.read(_CHUNK):
            yield chunk
            if file.tell() > LARGEST_FILE:
                raise SourceError(f"it unpacks to more than {LARGEST_FILE:,} bytes, which no source does")


def _has_its_hash(study: Study, sha256: str) -> bool:
    digest = hashlib.sha256()
    try:
        for chunk in raw_chunks(study, sha256):
            digest.update(chunk)
    except (FileNotFoundError, zstandard.ZstdError, SourceError):
        return False
    return digest.hexdigest() == sha256


def is_intact(study: Study, sha256: str, hash_of: HashOf = sha256_file) -> bool:
    """Whether the stored copy has its hash. Compressed bytes that have passed once are not unpacked again."""
    packed = hash_of(raw_path(study, sha256))
    receipt = study.derived / "verified" / sha256
    with suppress(FileNotFoundError):
        if packed and receipt.read_bytes() == packed.encode():
            return True
    if not packed or not _has_its_hash(study, sha256):
        return False
    write_atomically(receipt, packed.encode(), flush=False)
    return True


def store_raw(study: Study, sha256: str, data: Content, size: int | None = None) -> None:
    """Store the bytes unless a sound copy is there. A damaged copy is thereby repaired. A stream needs its size."""
    if is_intact(study, sha256):
        return
    packer = zstandard.ZstdCompressor(level=1).compressobj(len(data) if isinstance(data, bytes) else size or -1)
    with written_aside(raw_path(study, sha256)) as temporary, temporary.open("wb") as file:
        try:
            file.writelines(map(packer.compress, chunks_of(data)))
            file.write(packer.flush())
        except zstandard.ZstdError:
            raise SourceError("it changed while it was being read; import it once it is complete") from None


@contextmanager
def _opened(study: Study, sha256: str) -> Iterator[io.BufferedReader]:
    with raw_path(study, sha256).open("rb") as file:
        yield io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file))
