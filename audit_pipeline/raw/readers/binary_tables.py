"""The cells of an Excel workbook or a parquet file, as the text that a CSV file would hold."""

import io
import json
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.readers.limits import LONGEST_CELL, require_fits_in_memory, require_modest_expansion
from audit_pipeline.wording import quoted

ZIP_START = b"PK\x03\x04"
PARQUET_START = b"PAR1"
WORKBOOK_PART = "xl/workbook.xml"
_LAST_ROW = 2**20
_ROWS_AT_ONCE = 2000


def binary_kind(data: bytes) -> str | None:
    if data.startswith(PARQUET_START):
        return "parquet"
    if data.startswith(ZIP_START):
        with damage_named("zip archive or workbook"), zipfile.ZipFile(io.BytesIO(data)) as archive:
            return "xlsx" if WORKBOOK_PART in archive.namelist() else None
    return None


@contextmanager
def damage_named(kind: str) -> Iterator[None]:
    """The libraries that read these formats raise many kinds of error on a damaged file."""
    try:
        yield
    except SourceError:
        raise
    except Exception as error:
        raise SourceError(f"it is a damaged or cut short {kind} ({quoted(str(error))})") from None


def open_workbook(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    unpacked = sum(member.file_size for member in archive.infolist())
    require_modest_expansion(unpacked, len(data))
    require_fits_in_memory(unpacked)
    return archive


def workbook_rows(data: bytes) -> dict[str, Callable[[], Iterator[tuple[int, list[str]]]]]:
    """Each sheet's numbered rows. A formula gives the value that was saved with it, and is never run."""
    from openpyxl import load_workbook

    with damage_named("workbook"), open_workbook(data), warnings.catch_warnings(action="ignore"):
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        return {f"sheet {quoted(sheet.title)}, row": partial(_sheet_rows, sheet) for sheet in book.worksheets}


def _sheet_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and extensions, which are not read.
    with damage_named("workbook"):
        sheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > _LAST_ROW:
                raise SourceError(f"the sheet {quoted(sheet.title)} has more rows than Excel allows")
            if values.count(None) < len(values):
                yield number, [cell_text(value) for value in values]


def open_parquet(data: bytes) -> pq.ParquetFile:
    file = pq.ParquetFile(pa.BufferReader(data))
    unpacked = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
    # A run of equal values takes no room until it is read, so rows count as well as bytes.
    require_modest_expansion(max(unpacked, 16 * file.metadata.num_rows), len(data))
    require_fits_in_memory(unpacked)
    return file


def parquet_rows(data: bytes) -> Iterator[tuple[int, list[str]]]:
    """The column names as row 0, then each row."""
    with damage_named("parquet file"):
        file = open_parquet(data)
        yield 0, list(file.schema_arrow.names)
        batches = file.iter_batches(_ROWS_AT_ONCE, use_threads=False)
        rows = (row for batch in batches for row in zip(*map(_column_values, batch.columns), strict=True))
        for number, values in enumerate(rows, 1):
            yield number, [cell_text(value) for value in values]


def _column_values(column: pa.Array) -> Any:
    # Widening a short float would make up digits, and a rounded id would look whole.
    return (column.cast(pa.string()) if pa.types.is_float32(column.type) else column).to_pylist()


def cell_text(value: Any) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    written = "" if value is None else str(value)
    if len(written) > LONGEST_CELL:
        raise SourceError(f"a cell has {len(written):,} characters, and the limit is {LONGEST_CELL:,}")
    return written
