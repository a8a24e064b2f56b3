"""A file as UTF-8, which is all that the readers take; or else what kind of file it is."""

import codecs

from audit_pipeline.errors import SourceError, UnrelatedFileError
from audit_pipeline.raw.containers.content import Content, Stream, whole
from audit_pipeline.storage.text import CODE_PAGES, decoded, encoding_of

_NAMES = {name: f"windows-{name[2:]}" for name in CODE_PAGES}
_BINARY = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\x1f\x8b": "a gzip archive",
    b"PAR1": "a parquet file",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file; save a workbook as plain .xlsx",
    b"%PDF": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}
_MOST_NULS = 200
_SOUND_PER_STRAY = 2
"""In a code page, two neighbours such as ß“ may be valid UTF-8 by chance, so only a clear majority tells."""


def is_wide(encoding: str | None) -> bool:
    return bool(encoding and encoding.startswith(("utf-16", "utf-32")))


def text_of(data: Content) -> tuple[Content, str]:
    """As `to_utf8`, but a large file that already is UTF-8 stays out of memory."""
    if isinstance(data, Stream) and all(map(_needs_no_change, data.chunks())):
        return data.without_prefix(codecs.BOM_UTF8), "utf-8"
    return to_utf8(whole(data))


def _needs_no_change(lines: bytes) -> bool:
    # chardet lets the last character be cut short.
    return lines.isascii() or (encoding_of(lines) == "utf-8" and not lines.decode(errors="replace").endswith("\ufffd"))


def to_utf8(data: bytes, code_pages: tuple[str, ...] = CODE_PAGES) -> tuple[bytes, str]:
    """The file as UTF-8 without a byte order mark, and the encoding that it was in."""
    data = data.removeprefix(codecs.BOM_UTF8)
    encoding = encoding_of(data, code_pages)
    if not is_wide(encoding):
        require_text(data)
    if encoding in CODE_PAGES:
        require_ungarbled(data)
    converted = decoded(data, encoding).encode()
    return (data, "utf-8") if converted == data or not encoding else (converted, _NAMES.get(encoding, encoding))


def require_text(start: bytes) -> None:
    for magic, kind in _BINARY.items():
        if start.startswith(magic):
            raise UnrelatedFileError(f"it is {kind}")
    if start[257:262] == b"ustar" and b"\x00" in start[:257]:
        raise UnrelatedFileError("it is a tar archive; unpack it first")
    if start[:4096].count(b"\x00") > _MOST_NULS:
        raise UnrelatedFileError("it is not a text file")


def require_ungarbled(data: bytes) -> None:
    """One stray byte in UTF-8 must not turn every other accent into two wrong letters."""
    try:
        data.decode()
    except UnicodeDecodeError as error:
        sound = data.decode(errors="ignore")
        sequences = len(sound) - len(sound.encode("ascii", errors="ignore"))
        if sequences >= _SOUND_PER_STRAY * (len(data) - len(sound.encode())):
            raise SourceError(f"it is cut short or damaged: byte {error.start:,} is not valid UTF-8") from None
