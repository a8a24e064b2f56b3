"""The rows of a CSV file below its header."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from audit_pipeline.errors import SourceError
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


def rows_below(data: Content, header_lines: int, separator: str) -> Iterator[CsvRow]:
    csv.field_size_limit(LONGEST_PASSED_OVER)
    lines = _numbered_lines(data)
    last_line = max((number for number, _ in islice(lines, header_lines)), default=0)
    written: list[str] = []
    ran_out = False

    def unpadded() -> Iterator[str]:
        nonlocal last_line, ran_out
        for number, line in lines:
            last_line = number
            written.append(line)
            yield _PADDING.sub("", line) if line.rstrip("\r\n").endswith(" ") else line
        ran_out = True  # The csv module asks for a line past the end of a row only while inside a quoted cell.

    first_line = last_line + 1
    try:
        # Without `strict`, a stray quote would swallow the next row, and give this one that row's cells.
        for cells in csv.reader(unpadded(), delimiter=separator, skipinitialspace=True, strict=True):
            yield CsvRow(first_line, cells, "".join(written))
            written.clear()
            first_line = last_line + 1
    except csv.Error as error:
        if ran_out:
            raise SourceError(f"it is cut short: a quoted cell at line {first_line:,} never ends") from None
        raise SourceError(f"the row at line {first_line:,} is not valid CSV: {error}") from None


def _numbered_lines(data: Content) -> Iterator[tuple[int, str]]:
    number, last = 0, ""
    for chunk in chunks_of(data):
        for line in io.TextIOWrapper(io.BytesIO(chunk), encoding="utf-8", newline=""):
            # Python on Windows ends rows with \r\r\n, which is one line.
            number += not (line == "\r\n" and last.endswith("\r"))
            yield number, (last := line)
