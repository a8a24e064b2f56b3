"""The cells of an Excel workbook or a parquet file, as the text that a CSV file would hold."""

import io
import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from itertools import repeat
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.limits import ALWAYS_UNPACKED, require_fits_in_memory, require_modest_expansion
from audit_pipeline.raw.values.numerals import with_plain_decimals
from audit_pipeline.wording import quoted

ZIP_START = b"PK\x03\x04"
PARQUET_START = b"PAR1"
WORKBOOK_PART = "xl/workbook.xml"
ROWS_AT_ONCE = 2000
_LAST_ROW = 2**20
_CELL_SIZE = 8
"""The bytes that a cell counts for besides its text, even if it is empty."""
_UNSAVED_FORMULA = re.compile(rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f [^<>]*/>)\s*+(?!<(?:\w+:)?v>[^<])")
_REMEDY = "save it as CSV"

Grid = Callable[[], Iterator[tuple[int, list[str]]]]
"""Gives numbered rows, from the first."""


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
    require_modest_expansion(unpacked, len(data), _REMEDY)
    require_fits_in_memory(unpacked)
    return archive


def workbook_rows(data: bytes) -> dict[str, Grid]:
    """Each sheet's numbered rows. A formula gives the value that was saved with it, or #N/A, and is never run."""
    from openpyxl import load_workbook

    with damage_named("workbook"), open_workbook(data) as archive, warnings.catch_warnings(action="ignore"):
        load = partial(load_workbook, read_only=True, keep_links=False)
        sheets = load(io.BytesIO(data), data_only=True).worksheets
        # openpyxl gives either a cell's value or its formula, and an empty cell may count as 0.
        parts = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
        has_unsaved = any(_UNSAVED_FORMULA.search(archive.read(name)) for name in parts)
        formulas = load(io.BytesIO(data)).worksheets if has_unsaved else [None] * len(sheets)
        reader = _SheetReader(len(data))
        return {
            f"sheet {quoted(sheet.title)}, row": partial(reader.rows, sheet, written)
            for sheet, written in zip(sheets, formulas, strict=True)
        }


def _sheet_values(sheet: Any, formulas: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
    if formulas is None:
        yield from sheet.iter_rows(values_only=True)
        return
    for values, written in zip(sheet.iter_rows(values_only=True), _sheet_values(formulas, None), strict=True):
        marked = ("#N/A" if value is None and cell else value for value, cell in zip(values, written, strict=True))
        yield tuple(marked) if values.count(None) < len(values) else values


class _SheetReader:
    """A workbook holds a repeated text once and leaves out empty cells, so its size is counted as it is read."""

    def __init__(self, packed: int) -> None:
        self.packed, self.unpacked = packed, 0
        self.rows_counted: Counter[Any] = Counter()

    def rows(self, sheet: Any, formulas: Any) -> Iterator[tuple[int, list[str]]]:
        warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and extensions, which are not read.
        with damage_named("workbook"):
            for number, values in enumerate(_sheet_values(sheet, formulas), 1):
                if number > _LAST_ROW:
                    raise SourceError(f"the sheet {quoted(sheet.title)} has more rows than Excel allows")
                cells = list(map(_workbook_text, values)) if values.count(None) < len(values) else []
                if number > self.rows_counted[sheet]:
                    self.rows_counted[sheet] = number
                    self.unpacked += _CELL_SIZE * (len(values) or 1) + sum(map(len, cells))
                    require_modest_expansion(self.unpacked, self.packed, _REMEDY)
                if cells:
                    yield number, cells


def _workbook_text(value: Any) -> str:
    """Every number in a workbook is a float. One too large to hold all its digits must not pass for a whole id."""
    return f"{value}.0" if type(value) is int and value >= 2**53 else cell_text(value)


def open_parquet(data: bytes) -> pq.ParquetFile:
    """Repeated values take no room until they are read, so the file's size is worked out without spelling them out."""
    file = pq.ParquetFile(pa.BufferReader(data), pre_buffer=True)
    # Asking Arrow for a damaged column's metadata aborts the process. Reading no rows raises an error instead.
    next(file.reader.iter_batches(0, range(file.num_row_groups), use_threads=False), None)
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    require_fits_in_memory(stated := sum(group.total_byte_size for group in groups))
    require_modest_expansion(max(stated, 16 * sum(abs(group.num_rows) for group in groups)), len(data), _REMEDY)
    unpacked = 0
    for size in _parquet_sizes(data, file, groups):
        require_modest_expansion(unpacked := unpacked + size, len(data), _REMEDY)
        require_fits_in_memory(size)
    return file


def _parquet_sizes(data: bytes, file: pq.ParquetFile, groups: list[pq.RowGroupMetaData]) -> Iterator[int]:
    """The room that a batch of rows takes: first for its cells, and only then, once that is allowed, for its text."""
    columns = list(map(file.schema.column, range(len(file.schema))))
    for group in groups:
        size = sum(group.column(n).num_values * max(_CELL_SIZE, column.length or 0) for n, column in enumerate(columns))
        batches = max(1, group.num_rows // ROWS_AT_ONCE)
        yield from repeat(size // batches, batches)
    texts = [n for n, column in enumerate(columns) if column.physical_type == "BYTE_ARRAY"]
    for number, group in enumerate(groups):
        # Arrow cannot keep delta-encoded text as a dictionary, but no such value is longer than its column's pages.
        deltas = [n for n in texts if any(name.startswith("DELTA") for name in group.column(n).encodings)]
        longest_row = sum(group.column(n).total_uncompressed_size for n in deltas)
        rows = min(ROWS_AT_ONCE, max(1, ALWAYS_UNPACKED // (longest_row or 1)))
        coded = pq.ParquetFile(pa.BufferReader(data), metadata=file.metadata, read_dictionary={*texts} - {*deltas})
        for batch in coded.reader.iter_batches(rows, [number], texts, use_threads=False) if texts else ():
            yield sum(map(_text_size, batch.columns))


def _text_size(column: pa.Array) -> int:
    if isinstance(column, pa.ExtensionArray):
        return _text_size(column.storage)
    if pa.types.is_dictionary(column.type):
        return pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
    if pa.types.is_struct(column.type):
        return sum(map(_text_size, column.flatten()))
    return _text_size(column.values) if pa.types.is_nested(column.type) else int(column.nbytes)


def parquet_rows(data: bytes) -> dict[str, Grid]:
    """The column names as row 0, then each row."""
    with damage_named("parquet file"):
        return {"row": partial(_file_rows, open_parquet(data))}


def _file_rows(file: pq.ParquetFile) -> Iterator[tuple[int, list[str]]]:
    with damage_named("parquet file"):
        yield 0, list(file.schema_arrow.names)
        batches = file.iter_batches(ROWS_AT_ONCE, use_threads=False)
        rows = (row for batch in batches for row in zip(*map(_column_values, batch.columns), strict=True))
        for number, values in enumerate(rows, 1):
            yield number, [cell_text(value) for value in values]


def _column_values(column: pa.Array) -> Any:
    # Widening a short float would make up digits, and a rounded id would look whole.
    return (column.cast(pa.string()) if pa.types.is_float32(column.type) else column).to_pylist()


def cell_text(value: Any) -> str:
    if isinstance(value, float | Decimal):
        return with_plain_decimals(str(value), {"."})
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)
