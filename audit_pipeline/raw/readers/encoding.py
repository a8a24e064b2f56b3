"""Which character encoding a file is in."""

import codecs

from audit_pipeline.errors import SourceError, UnrelatedFileError
from audit_pipeline.raw.readers.content import Content, Stream, whole

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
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


def wide_encoding(data: bytes) -> str | None:
    """The UTF-16 or UTF-32 variant that the file is in, if any."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:16]
    if len(start) >= 4 and not any(start[1::2]) and all(start[::2]):
        return "utf-16-le"
    if len(start) >= 4 and not any(start[::2]) and all(start[1::2]):
        return "utf-16-be"
    return None


def decode_wide(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise SourceError(f"it is cut short or damaged: byte {error.start:,} is not valid {encoding}") from None


def require_text(start: bytes) -> None:
    for magic, kind in _BINARY.items():
        if start.startswith(magic):
            raise UnrelatedFileError(f"it is {kind}")
    if start[257:262] == b"ustar" and b"\x00" in start[:257]:
        raise UnrelatedFileError("it is a tar archive; unpack it first")
    if start[:4096].count(b"\x00") > _MOST_NULS:
        raise UnrelatedFileError("it is not a text file")


def text_of(data: Content) -> tuple[Content, str]:
    """As `to_utf8`, but a large file that already is UTF-8 stays out of memory."""
    if isinstance(data, Stream) and all(_first_fault(chunk) is None for chunk in data.chunks()):
        return data.without_prefix(codecs.BOM_UTF8), "utf-8"
    return to_utf8(whole(data))


def _first_fault(data: bytes) -> int | None:
    """Where it stops being UTF-8."""
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None


def to_utf8(data: bytes) -> tuple[bytes, str]:
    """The file as UTF-8 without a byte-order mark, and the encoding that it was in."""
    if encoding := wide_encoding(data):
        return decode_wide(data, encoding).lstrip("\ufeff").encode(), encoding
    require_text(data)
    data = data.removeprefix(codecs.BOM_UTF8)
    fault = _first_fault(data)
    return (data, "utf-8") if fault is None else (_from_windows_1252(data, fault), "windows-1252")


def _from_windows_1252(data: bytes, first_fault: int) -> bytes:
    if b"\x00" in data[:4096]:
        raise UnrelatedFileError("it is not a text file")
    lenient = data.decode(errors="replace")
    faults = lenient.count("\ufffd")
    sound = len(lenient) - len(lenient.encode("ascii", errors="ignore")) - faults
    if sound >= faults:  # Reading mostly sound UTF-8 as Windows-1252 would garble every accent.
        raise SourceError(f"it is cut short or damaged: byte {first_fault:,} is not valid UTF-8")
    try:
        return data.decode("cp1252").encode()
    except UnicodeDecodeError as error:
        raise SourceError(f"byte {error.start:,} is neither UTF-8 nor Windows-1252; save the file as UTF-8") from None
