"""The rows of a CSV file below its header."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from audit_pipeline.raw.containers.content import Content, chunks_of
from audit_pipeline.raw.limits import LONGEST_CELL

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
LONGEST_PASSED_OVER = 16 * LONGEST_CELL
"""A cell must be read to its end to find the next row. Past this, it is more likely a quote that never closes."""

_PADDING = re.compile(r'(?<=") +(?=[\r\n]*\Z)')


class CsvRow(NamedTuple):
    line: int
    """The line that it starts on."""
    cells: list[str]
    written: str

    @property
    def has_line_end(self) -> bool:
        return self.written.endswith(("\n", "\r"))

    def quotes_every_value(self, separator: str) -> bool:
        return self.written.rstrip("\r\n").replace('""', "") == separator.join(c and f'"{c}"' for c in self.cells)


class MalformedRowError(Exception):
    def __init__(self, error: csv.Error, line: int, never_ends: bool) -> None:
        super().__init__(error)
        self.line = line
        self.never_ends = never_ends
        """Whether the file ended inside a quoted cell."""


def rows_below(data: Content, header_lines: int, separator: str) -> Iterator[CsvRow]:
    csv.field_size_limit(LONGEST_PASSED_OVER)
    lines = _Lines(data)
    for _ in range(header_lines):
        next(lines)
    # Without `strict`, a stray quote would swallow the next row, and give this one that row's cells.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    first_line = lines.count + 1
    lines.taken()
    try:
        for cells in reader:
            yield CsvRow(first_line, cells, lines.taken())
            first_line = lines.count + 1
    except csv.Error as error:
        raise MalformedRowError(error, first_line, lines.ran_out) from None


class _Lines:
    """The file's lines, counted. The csv module asks for one past the end only while inside a quoted cell."""

    def __init__(self, data: Content) -> None:
        self._lines = (
            line
            for chunk in chunks_of(data)
            for line in io.TextIOWrapper(io.BytesIO(chunk), encoding="utf-8", newline="")
        )
        self.count = 0
        self.last = ""
        self.ran_out = False
        self._given: list[str] = []

    def taken(self) -> str:
        """The lines given since the last call."""
        given, self._given = self._given, []
        return "".join(given)

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = next(self._lines, "")
        if not line:
            self.ran_out = True
            raise StopIteration
        # Python on Windows ends rows with \r\r\n, which is one line.
        self.count += not (line == "\r\n" and self.last.endswith("\r"))
        self.last = line
        self._given.append(line)
        return _PADDING.sub("", line) if line.rstrip("\r\n").endswith(" ") else line
