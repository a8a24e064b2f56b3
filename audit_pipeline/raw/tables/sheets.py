"""The tables in a CSV file, a workbook or a parquet file, as rows of text below a header."""

import csv
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.containers.binary_tables import Grid, binary_kind, parquet_rows, workbook_rows
from audit_pipeline.raw.containers.content import Content, start_of
from audit_pipeline.raw.limits import LONGEST_CELL
from audit_pipeline.raw.tables.delimited import HEADER_WITHIN, LONGEST_PASSED_OVER, SEPARATORS, rows_below
from audit_pipeline.wording import quoted

IsHeader = Callable[[list[str]], bool]


class Row(NamedTuple):
    line: int
    cells: list[str]
    """As many as the header has."""
    fault: str | None = None


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: Callable[[], Iterator[Row]]
    """Without empty rows, rules and repeats of the header."""
    unit: str = "line"
    """What stands before a row's number in a message."""
    separator: str | None = None


def bare(name: str) -> str:
    """A column's name without case, spacing or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def places(header: list[str], choices: Mapping[str, Iterable[str]]) -> dict[str, int]:
    """For each of the caller's names that the header has, the column of its first choice of bare name."""
    names = [cell if cell == "_id" else bare(cell) for cell in header]  # A database's key is not the `id`.
    present = {column: [name for name in wanted if name in names] for column, wanted in choices.items()}
    return {column: names.index(found[0]) for column, found in present.items() if found}


def find_sheets(data: Content, is_header: IsHeader, pads: bool = False) -> list[Sheet]:
    """Each table whose header `is_header` accepts. Text must be UTF-8. With `pads`, a row may end early."""
    if isinstance(data, bytes) and (kind := binary_kind(data)):
        grids = workbook_rows(data) if kind == "xlsx" else parquet_rows(data)
        found = (_grid_sheet(rows, unit, is_header) for unit, rows in grids.items())
        return [sheet for sheet in found if sheet]
    csv.field_size_limit(LONGEST_PASSED_OVER)
    start = start_of(data)[:1_000_000].splitlines(keepends=True)[: 2 * HEADER_WITHIN]
    lines = [line.decode(errors="replace") for line in start]
    for above in range(min(len(lines), HEADER_WITHIN)):
        # A name with a line break in it takes the header on to the next line.
        readers = {mark: csv.reader(lines[above:], delimiter=mark, skipinitialspace=True) for mark in SEPARATORS}
        splits = {mark: next(reader, []) for mark, reader in readers.items()}
        for separator in sorted(splits, key=lambda mark: -len(splits[mark])):
            if (header := _trimmed(splits[separator])) and is_header(header):
                rows = partial(_csv_rows, data, above + readers[separator].line_num, separator, splits[separator], pads)
                return [Sheet(header, rows, "line", separator)]
    return []


def _grid_sheet(rows: Grid, unit: str, is_header: IsHeader) -> Sheet | None:
    for index, (_, cells) in enumerate(islice(rows(), HEADER_WITHIN)):
        if (header := _trimmed(cells)) and is_header(header):
            return Sheet(header, partial(_grid_rows, rows, index + 1, header), unit)
    return None


def _trimmed(cells: list[str]) -> list[str]:
    header = [cell.strip() for cell in cells]
    while header and not header[-1]:
        header.pop()
    return header


def _grid_rows(rows: Grid, above: int, header: list[str]) -> Iterator[Row]:
    """A cell to the right of the header is a note: in a grid it cannot have shifted the others."""
    names = list(map(bare, header))
    for number, cells in islice(rows(), above, None):
        if not _is_filler(fitted := _fitted(cells, len(header)), names):
            yield _within_limit(Row(number, fitted), header)


def _csv_rows(data: Content, header_line: int, separator: str, written: list[str], pads: bool) -> Iterator[Row]:
    """The header may end in columns with no name. A row of that very width has not shifted."""
    header = _trimmed(written)
    names, width = list(map(bare, header)), len(header)
    for found in rows_below(data, header_line, separator):
        line, cells = found.line, found.cells
        if _is_filler(cells, names):
            continue
        is_short = len(cells) < width and not pads
        if is_short and not found.has_line_end:
            raise SourceError(f"it is cut short: line {line:,} has {len(cells)} of {width} cells")
        # Meta's own script drops the commas at the end of a row. It quotes every value, so none can have shifted.
        is_short = is_short and not found.quotes_every_value(separator)
        is_misfit = is_short or (len(cells) != len(written) and any(cell.strip() for cell in cells[width:]))
        fault = f"it has {len(cells)} cells, and the header {width}" if is_misfit else None
        row = Row(line, _fitted(cells, width), fault)
        yield _within_limit(row, header) if len(found.written) > LONGEST_CELL else row


def _within_limit(row: Row, header: list[str]) -> Row:
    if (longest := max(map(len, row.cells))) <= LONGEST_CELL:
        return row
    name = header[list(map(len, row.cells)).index(longest)]
    fault = f"its cell under {quoted(name)} has {longest:,} characters, and the limit is {LONGEST_CELL:,}"
    return Row(row.line, [cell if len(cell) <= LONGEST_CELL else "" for cell in row.cells], fault)


def _fitted(cells: list[str], width: int) -> list[str]:
    return cells if len(cells) == width else [*cells, *[""] * width][:width]


def _is_filler(cells: list[str], bare_header: list[str]) -> bool:
    """Empty rows, rules, and the header again, as in exports that were joined end to end."""
    if not any(cell.strip(" \t-=`") for cell in cells):
        return True
    return bare(cells[0][:200]) == bare_header[0] and list(map(bare, cells[: len(bare_header)])) == bare_header
