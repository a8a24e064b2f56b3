"""Finds the tokens in inbox files that were not read. Such a file may be anything, so only sure ones count."""

import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from audit_pipeline.errors import SourceError
from audit_pipeline.raw import limits
from audit_pipeline.raw.containers.binary_tables import PARQUET_START, ZIP_START
from audit_pipeline.raw.containers.encoding import is_wide, require_text
from audit_pipeline.raw.tokens import remove_plain_tokens, remove_text_tokens, remove_tokens, without_tokens
from audit_pipeline.storage.text import encoding_of

CANNOT_BE_OPENED = (SourceError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
"""Damaged, locked by a password, packed in an unknown way, or past a limit."""

_START = 2**16
_CHUNK = 8 * 2**20
_SHORTEST_TOKEN = 30
_WRAPPED_BASE64 = re.compile(rb"[A-Za-z0-9+/]{60,76}\r?\n[A-Za-z0-9+/=]{1,76}\r?(?:\n|\Z)")


def unread_holders(path: Path, read: Collection[str]) -> set[str]:
    """The inner names, besides those `read`, of what holds a token. An archive with one in a name ends in a slash."""
    search = _Search(path.stat().st_size, read)
    with suppress(*CANNOT_BE_OPENED), path.open("rb") as file:
        search.walk(file, "", 0)
    return search.holders


def cleaned_pieces(source: Any) -> Iterator[tuple[bytes, int]]:
    """A file that is no archive, and the tokens that each piece lost. A change of length would break a binary file."""
    start = source.read(_START)
    if start.startswith(PARQUET_START) or (b"\0" in start and is_wide(encoding_of(start))):
        data = start + source.read(limits.LARGEST_IN_MEMORY)
        limits.require_fits_in_memory(len(data))
        yield remove_tokens(data) if data.startswith(PARQUET_START) else remove_text_tokens(data, _is_sure)
        return
    is_text = _is_text(start)
    while chunk := start + source.read(_CHUNK) + source.readline(limits.LARGEST_IN_MEMORY):
        yield remove_plain_tokens(chunk, _is_sure) if is_text else (chunk, 0)
        start = b""


def _is_text(start: bytes) -> bool:
    try:
        require_text(start)
    except SourceError:
        return False
    return b"\0" not in start


def _is_sure(match: re.Match[bytes]) -> bool:
    """Not a variable's name in a script, nor a line of an attachment that happens to start as a token does."""
    text, start = match.string, match.start(1)
    line_before = text.rfind(b"\n", max(start - 80, 0), max(start - 1, 0)) + 1
    is_base64 = text[start - 1 : start] == b"\n" and any(_WRAPPED_BASE64.match(text, at) for at in (line_before, start))
    return len(match[1]) >= _SHORTEST_TOKEN and not is_base64


class _Search:
    def __init__(self, packed: int, read: Collection[str]) -> None:
        self.packed, self.read = packed, read
        self.unpacked = 0
        self.holders: set[str] = set()

    def walk(self, source: Any, name: str, depth: int) -> None:
        if name in self.read or depth > limits.DEEPEST_ARCHIVE:
            return
        start = source.peek(4)
        if start.startswith(b"\x1f\x8b"):
            with gzip.GzipFile(fileobj=source) as unpacked:
                while chunk := unpacked.read(_CHUNK):
                    self._allow(len(chunk))
                unpacked.seek(0)
                self.walk(unpacked, name, depth + 1)
        elif start.startswith(ZIP_START):
            self._walk_zip(source, name, depth)
        elif any(removed for _, removed in cleaned_pieces(source)):
            self.holders.add(name)

    def _walk_zip(self, source: Any, name: str, depth: int) -> None:
        with zipfile.ZipFile(source) as archive:
            self._allow(sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                if without_tokens(member.filename) != member.filename:
                    self.holders.add(f"{name}/")
                with archive.open(member) as inner, suppress(*CANNOT_BE_OPENED):
                    self.walk(inner, without_tokens(f"{name}/{member.filename}"), depth + 1)

    def _allow(self, size: int) -> None:
        self.unpacked += size
        limits.require_modest_expansion(self.unpacked, self.packed)
