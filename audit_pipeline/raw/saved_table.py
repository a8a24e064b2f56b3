"""A small table as people save it: CSV in any encoding and separator, a workbook or parquet, below any title rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.raw.containers.binary_tables import binary_kind
from audit_pipeline.raw.containers.encoding import to_utf8
from audit_pipeline.raw.limits import require_fits_in_memory
from audit_pipeline.raw.tables.sheets import Sheet, bare, find_sheets, places
from audit_pipeline.raw.values import numerals, single
from audit_pipeline.raw.values.single import RecordError
from audit_pipeline.storage.text import WESTERN
from audit_pipeline.wording import listed, printable, quoted

T = TypeVar("T")


@dataclass(frozen=True)
class SavedRow:
    path: Path
    line: int
    place: str
    """Such as `line 7`, or `sheet 'Data', row 7`."""
    cells: Mapping[str, str]
    """Trimmed, by the caller's names, for the columns that the file has."""
    decimal_mark: str | None
    proven_marks: set[str]
    """The decimal marks that the table's own numbers show."""
    headers: Mapping[str, str]
    """What the file calls each of those columns."""
    unread: Mapping[str, str]
    """The other cells, by the file's own headers."""

    def name(self, column: str) -> str:
        return printable(self.headers.get(column, column))

    def error(self, cause: str) -> AuditError:
        return AuditError(f"{self.path}, {self.place}: {cause.removesuffix('.')}.")

    def text(self, column: str) -> str | None:
        """None for an absent column, an empty cell, or NA and its like; so are the numbers below."""
        return single.word(self.cells.get(column))

    def count(self, column: str) -> int | None:
        """A whole number from 0 up. 1,234 and 1.234 are both 1234, unless other numbers show that to be decimals."""
        return self._read(column, lambda cell: single.count(numerals.with_plain_decimals(cell, self.proven_marks)))

    def number(self, column: str) -> float | None:
        """Any finite number. 12.5% is 0.125."""
        return self._read(column, lambda cell: parse_number(cell, self.decimal_mark))

    def _read(self, column: str, reader: Callable[[str], T]) -> T:
        try:
            return reader(self.cells.get(column, ""))
        except RecordError as error:
            raise self.error(f"{self.name(column)}: {error}") from None


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], is_enough: Callable[[set[str]], bool], pads: bool = False
) -> list[SavedRow]:
    """The rows below the first header whose columns pass `is_enough`.

    `columns` gives, for each of the caller's names, the headers that may stand for it, best first; with none, the
    name itself. Case, spacing and punctuation do not count. With `pads`, a row may leave out its last cells.
    """
    headers = {name: [bare(header) for header in written or (name,)] for name, written in columns.items()}
    try:
        require_fits_in_memory(path.stat().st_size)
        data = path.read_bytes()
        data = data if binary_kind(data) else to_utf8(data, WESTERN)[0]
        if not data.strip():
            raise SourceError("it is empty")
        sheets = find_sheets(data, lambda header: is_enough(set(places(header, headers))), pads)
        if not sheets:
            raise MissingColumnsError(f"{path}: no row names the columns that are needed.")
        if len(sheets) > 1:
            names = listed([sheet.unit.removesuffix(", row") for sheet in sheets])
            raise SourceError(f"{names} each have the columns that are needed; keep one, or join them")
        return _rows(path, sheets[0], places(sheets[0].header, headers))
    except SourceError as error:
        raise AuditError(f"{path}: {error}.") from None
    except OSError as error:
        raise AuditError(f"{path} cannot be read: {error.strerror}.") from None


class MissingColumnsError(AuditError):
    """A file in which no row is the header that was asked for. The caller says which columns it needs."""


def parse_number(written: str, decimal_mark: str | None = None) -> float | None:
    """A number in any usual spelling, or None for NA. RecordError for 1,234 unless the decimal mark is known."""
    if single.is_missing(written):
        return None
    digits = written.strip().removesuffix("%")
    if decimal_mark is None and numerals.is_ambiguous(digits):
        raise RecordError(f"{quoted(written)} may have decimals or thousands; write it without a thousands mark")
    if (number := numerals.value_of(digits, decimal_mark)) is None:
        raise RecordError(f"{quoted(written)} is not a number")
    return number / 100 if "%" in written else number


def _rows(path: Path, sheet: Sheet, columns: dict[str, int]) -> list[SavedRow]:
    headers = {column: sheet.header[place] for column, place in columns.items()}
    used = {bare(sheet.header[place]): place for place in columns.values()}
    # Ads Manager repeats a column that is both a breakdown and a setting.
    copies = {place: used[name] for place, name in enumerate(map(bare, sheet.header)) if name in used}
    rows = list(sheet.rows())
    marks = numerals.decimal_marks(row.cells[place] for row in rows for place in columns.values())
    likely = marks or ({"."} if sheet.separator in (",", None) else set())
    mark = min(likely) if len(likely) == 1 else None
    saved = []
    for row in rows:
        cells = {column: row.cells[place].strip() for column, place in columns.items()}
        unread = {name: row.cells[place].strip() for place, name in enumerate(sheet.header) if place not in copies}
        saved.append(SavedRow(path, row.line, f"{sheet.unit} {row.line}", cells, mark, marks, headers, unread))
        if row.fault:
            raise saved[-1].error(row.fault)
        for place, first in copies.items():
            if (other := row.cells[place].strip()) != (one := row.cells[first].strip()):
                twice = f"the column {quoted(sheet.header[first])} occurs twice"
                raise saved[-1].error(f"{twice}, with {quoted(one)} and {quoted(other)}; keep the right one")
    return saved
