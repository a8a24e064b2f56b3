"""Which character encoding a file is in."""

import codecs

from audit_pipeline.errors import SourceError, UnrelatedFileError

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
    b"%PDF": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}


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


def to_utf8(data: bytes) -> tuple[bytes, str]:
    """The file as UTF-8 without a byte-order mark, and the encoding that it was in."""
    if encoding := wide_encoding(data):
        return decode_wide(data, encoding).lstrip("\ufeff").encode(), encoding
    for magic, kind in _BINARY.items():
        if data.startswith(magic):
            raise UnrelatedFileError(f"it is {kind}")
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        return _from_windows_1252(data, error.start), "windows-1252"
    return data, "utf-8"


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
