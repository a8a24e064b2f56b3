"""A small table as people save it: CSV in any encoding and separator, a workbook or parquet, below any title rows."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.raw.readers import values
from audit_pipeline.raw.readers.binary_tables import binary_kind
from audit_pipeline.raw.readers.encoding import to_utf8
from audit_pipeline.raw.readers.limits import require_fits_in_memory
from audit_pipeline.raw.readers.sheets import Sheet, bare, find_sheets, places, require_distinct
from audit_pipeline.raw.readers.values import RecordError
from audit_pipeline.wording import printable, quoted

T = TypeVar("T")

_SPACING = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3})")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    mark: re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?", re.ASCII)
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class SavedRow:
    path: Path
    line: int
    place: str
    """Such as `line 7`, or `sheet 'Data', row 7`."""
    cells: Mapping[str, str]
    """Trimmed, by the caller's names, for the columns that the file has."""
    decimal_mark: str | None
    headers: Mapping[str, str]
    """What the file calls each of those columns."""

    def name(self, column: str) -> str:
        return printable(self.headers.get(column, column))

    def error(self, cause: str) -> AuditError:
        return AuditError(f"{self.path}, {self.place}: {cause.removesuffix('.')}.")

    def text(self, column: str) -> str | None:
        """None for an absent column, an empty cell, or NA and its like; so are the numbers below."""
        return values.word(self.cells.get(column))

    def count(self, column: str) -> int | None:
        """A whole number from 0 up. 1,234 and 1.234 are both 1234."""
        return self._read(column, values.count)

    def number(self, column: str) -> float | None:
        """Any finite number. 12.5% is 0.125."""
        return self._read(column, lambda cell: parse_number(cell, self.decimal_mark))

    def _read(self, column: str, reader: Callable[[str], T]) -> T:
        try:
            return reader(self.cells.get(column, ""))
        except RecordError as error:
            raise self.error(f"{self.name(column)}: {error}") from None


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    required: Collection[str] | Callable[[set[str]], bool],
    data: bytes | None = None,
    pads: bool = False,
) -> list[SavedRow]:
    """The rows below the first header that has the `required` columns.

    `columns` gives, for each of the caller's names, the headers that may stand for it, best first; with none, the
    name itself. Case, spacing and punctuation do not count. `data` stands in for the bytes at `path`. With `pads`,
    a row may leave out its last cells.
    """
    headers = {name: [bare(header) for header in written or (name,)] for name, written in columns.items()}
    is_enough = required if callable(required) else set(required).issubset
    try:
        data = _bytes_at(path) if data is None else data
        data = data if binary_kind(data) else to_utf8(data)[0]
        sheets = find_sheets(data, lambda header: is_enough(set(places(header, headers))), pads)
        if not sheets:
            wanted = [(columns[name] or (name,))[0] for name in (columns if callable(required) else required)]
            raise MissingColumnsError(f"{path}: no row names the columns that are needed: {', '.join(wanted)}.")
        return _rows(path, sheets[0], places(sheets[0].header, headers))
    except SourceError as error:
        raise AuditError(f"{path}: {error}.") from None
    except OSError as error:
        raise AuditError(f"{path} cannot be read: {error.strerror}.") from None


class MissingColumnsError(AuditError):
    """A file in which no row is the header that was asked for."""


def parse_number(written: str, decimal_mark: str | None = None) -> float | None:
    """A number in any usual spelling, or None for NA. RecordError for 1,234 unless the decimal mark is known."""
    if values.is_missing(written):
        return None
    digits = _digits(written)
    if decimal_mark is None and _EITHER.fullmatch(digits):
        raise RecordError(f"{quoted(written)} may have decimals or thousands; write it without a thousands mark")
    for mark in (decimal_mark or ".", *".,"):
        if _WRITTEN_WITH[mark].fullmatch(digits) and re.match(r"[+-]?[.,]?\d", digits):
            number = float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
            if math.isfinite(number):
                return number / 100 if "%" in written else number
    raise RecordError(f"{quoted(written)} is not a number")


def _digits(written: str) -> str:
    return _SPACING.sub("", written.strip().removesuffix("%").strip()).replace("−", "-")


def _bytes_at(path: Path) -> bytes:
    require_fits_in_memory(path.stat().st_size)
    return path.read_bytes()


def _rows(path: Path, sheet: Sheet, columns: dict[str, int]) -> list[SavedRow]:
    headers = {column: sheet.header[place] for column, place in columns.items()}
    used = set(map(bare, headers.values()))
    require_distinct(sheet, (name for name in map(bare, sheet.header) if name in used))
    rows = list(sheet.rows())
    mark = _decimal_mark((row.cells[place] for row in rows for place in columns.values()), sheet.separator)
    saved = []
    for row in rows:
        cells = {column: row.cells[place].strip() for column, place in columns.items()}
        saved.append(SavedRow(path, row.line, f"{sheet.unit} {row.line}", cells, mark, headers))
        if row.fault:
            raise saved[-1].error(row.fault)
    return saved


def _decimal_mark(cells: Iterable[str], separator: str | None) -> str | None:
    """The mark that the table's numbers prove; else a point, unless its separator leaves that open."""
    proven = set()
    for digits in map(_digits, cells):
        fitting = [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(digits)]
        if len(fitting) == 1 and len(digits) > 1:
            proven.add(fitting[0])
    if proven:
        return proven.pop() if len(proven) == 1 else None
    return "." if separator in (",", None) else None
