"""The raw store: each source once, compressed, named by the SHA-256 of its bytes."""

from pathlib import Path

import zstandard

from audit_pipeline.storage.files import sha256_bytes, write_atomically
from audit_pipeline.storage.study import Study


def raw_path(study: Study, sha256: str) -> Path:
    return study.raw / sha256[:2] / f"{sha256}.zst"


def read_raw(study: Study, sha256: str) -> bytes | None:
    """The source's bytes, or None if they are missing or no longer have that hash."""
    try:
        data = zstandard.decompress(raw_path(study, sha256).read_bytes())
    except (FileNotFoundError, zstandard.ZstdError):
        return None
    return data if sha256_bytes(data) == sha256 else None


def store_raw(study: Study, sha256: str, data: bytes) -> None:
    """Store the bytes unless a sound copy is there. A damaged copy is thereby repaired."""
    if read_raw(study, sha256) is None:
        write_atomically(raw_path(study, sha256), zstandard.compress(data, level=1))
