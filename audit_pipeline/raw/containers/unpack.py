"""Opens a file, and each file inside a zip or gzip archive. Nothing is unpacked to disk, where a token could stay."""

import gzip
import hashlib
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from audit_pipeline.errors import EmptyFileError, SourceError, UnrelatedFileError
from audit_pipeline.raw import limits
from audit_pipeline.raw.containers.binary_tables import PARQUET_START, WORKBOOK_PART, ZIP_START, damage_named
from audit_pipeline.raw.containers.content import Content, Stream
from audit_pipeline.raw.containers.encoding import is_wide, require_text
from audit_pipeline.raw.own_folders import own_members
from audit_pipeline.storage.text import encoding_of

Opener = Callable[[], Any]
"""Gives a context manager of a binary file, from its start."""

_GZIP_START = b"\x1f\x8b"
_READ_WHOLE = 32 * 2**20
_CHUNK = 8 * 2**20
_ONE_DOCUMENT = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\[|\{\s*\n)")


class Member(NamedTuple):
    inner_name: str
    """Empty for the file itself; else a slash and its path within the archive."""
    content: Content | SourceError
    """A stream can be read only until the next member is asked for."""
    is_unpacked: bool
    original_sha256: Callable[[], str]
    """Of the file as it came, which for a member is the archive."""


def members(path: Path) -> Iterator[Member]:
    if (size := path.stat().st_size) > limits.LARGEST_FILE:
        raise SourceError(f"it has {size:,} bytes, and the limit is {limits.LARGEST_FILE:,}; split it")
    open_file: Opener = partial(path.open, "rb")
    if not path.is_file():  # A pipe can be read only once.
        with open_file() as pipe:
            piped = pipe.read(limits.LARGEST_IN_MEMORY + 1)
        limits.require_fits_in_memory(size := len(piped))
        open_file = partial(io.BytesIO, piped)
    return _Unpacker(open_file, size).walk("", open_file, size, 0)


def load(open_file: Opener, size: int = 0) -> Content:
    """Small files and single documents in memory, and large files of lines as a stream."""
    with open_file() as file:
        start: bytes = file.read(min(size or _READ_WHOLE, _READ_WHOLE) + 1)
        if len(start) <= min(size or _READ_WHOLE, _READ_WHOLE):
            return start
    if not (start.startswith((ZIP_START, PARQUET_START)) or is_wide(encoding_of(start[:_CHUNK]))):
        require_text(start)
        if b"\n" in start and not _ONE_DOCUMENT.match(start):
            return Stream(partial(_chunks, open_file))
    limits.require_fits_in_memory(size)
    with open_file() as file:
        data: bytes = file.read(limits.LARGEST_IN_MEMORY + 1)
    limits.require_fits_in_memory(len(data))
    return data


def _chunks(open_file: Opener) -> Iterator[bytes]:
    with open_file() as file:
        while chunk := file.read(_CHUNK):
            chunk += file.readline(limits.LARGEST_IN_MEMORY)
            limits.require_fits_in_memory(len(chunk))
            yield chunk


class _Unpacker:
    def __init__(self, open_file: Opener, packed: int) -> None:
        self.sha256 = cache(partial(_sha256, open_file))
        self.packed = packed
        self.unpacked = self.files = 0

    def walk(self, name: str, open_file: Opener, size: int, depth: int) -> Iterator[Member]:
        try:
            with open_file() as file:
                start = file.read(4)
            if start.startswith(_GZIP_START):
                unpacked = self._gzip_size(open_file, depth)
                yield from self.walk(name, partial(_gunzipped, open_file), unpacked, depth + 1)
            elif start == ZIP_START:
                yield from self._zip(name, open_file, size, depth)
            else:
                yield Member(name, load(open_file, size), depth > 0, self.sha256)
        except SourceError as error:
            yield Member(name, error, depth > 0, self.sha256)

    def _zip(self, name: str, open_file: Opener, size: int, depth: int) -> Iterator[Member]:
        # Seeking in a packed file means unpacking it again, so an inner archive is held in memory.
        with io.BytesIO(load(open_file, size)) if depth else open_file() as file:  # type: ignore[arg-type]
            with damage_named("zip archive or workbook"):
                archive = zipfile.ZipFile(file)
            names = archive.namelist()
            if WORKBOOK_PART in names:
                yield Member(name, load(open_file, size), depth > 0, self.sha256)
                return
            if {"[Content_Types].xml", "mimetype"} & set(names):
                raise UnrelatedFileError("it is an office document; of those, only .xlsx workbooks are read")
            inner = sorted(filter(_is_visible, archive.infolist()), key=lambda member: member.filename)
            self._allow(sum(member.file_size for member in inner), len(inner), depth)
            if not inner:
                raise EmptyFileError("it is an empty archive")
            if any(member.flag_bits & 1 for member in inner):
                raise SourceError("it needs a password; unpack it first")
            with damage_named("zip archive"):
                own = own_members(archive)
            yield from (Member(f"{name}/{folder}".rstrip("/"), error, True, self.sha256) for folder, error, _ in own)
            left_out = tuple(start for _, _, starts in own for start in starts)
            for member in (member for member in inner if not f"{member.filename}/".startswith(left_out)):
                open_member = partial(_unzipped, archive, member)
                yield from self.walk(f"{name}/{member.filename}", open_member, member.file_size, depth + 1)

    def _gzip_size(self, open_file: Opener, depth: int) -> int:
        """A gzip file does not state it, so it is measured, for no longer than the limit allows."""
        size = 0
        with open_file() as file, damage_named("gzip file"), gzip.open(file) as unpacked:
            while chunk := unpacked.read(_CHUNK):
                limits.require_modest_expansion(size := size + len(chunk), file.tell())
                self._allow(len(chunk), 0, depth)
        return size

    def _allow(self, size: int, files: int, depth: int) -> None:
        self.unpacked += size
        self.files += files
        limits.require_modest_expansion(self.unpacked, self.packed)
        if self.files > limits.MOST_MEMBERS:
            raise SourceError(f"it holds more than {limits.MOST_MEMBERS:,} files, which is the limit; split it")
        if depth >= limits.DEEPEST_ARCHIVE:
            raise SourceError(f"it is an archive within {depth} others, which is past the limit; unpack it first")


def _sha256(open_file: Opener) -> str:
    with open_file() as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_visible(member: zipfile.ZipInfo) -> bool:
    parts = member.filename.split("/")
    return bool(parts[-1]) and not any(part == "__MACOSX" or (part[:1] == "." and part.strip(".")) for part in parts)


@contextmanager
def _gunzipped(open_file: Opener) -> Iterator[gzip.GzipFile]:
    with open_file() as file, damage_named("gzip file"), gzip.GzipFile(fileobj=file) as unpacked:
        yield unpacked


@contextmanager
def _unzipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with damage_named("part of a zip archive"), archive.open(member) as file:
        yield file
