"""Reads the labelled rows of a CSV file, however a spreadsheet saved it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.raw.readers.delimited import HEADER_WITHIN, LONGEST_CELL, SEPARATORS, MalformedRowError, rows_below
from audit_pipeline.raw.readers.encoding import to_utf8

_COLUMNS = {
    "key": ("key",),
    "ad_id": ("adid", "adarchiveid", "id"),
    "label": ("correctlabel", "label"),
    "subclasses": ("subclasses", "subclass"),
    "reviewer": ("reviewer",),
}
"""The headers of each column, as bare letters and digits. The first that the file has is used."""


@dataclass(frozen=True)
class Row:
    line: int
    key: str
    ad_id: str
    label: str
    subclasses: tuple[str, ...]
    reviewer: str


def bad_row(path: Path, line: int, cause: str) -> AuditError:
    return AuditError(f"{path}, line {line}: {cause.removesuffix('.')}. Nothing was recorded.")


def read_rows(path: Path) -> list[Row]:
    """The rows that have a label."""
    try:
        data = to_utf8(path.read_bytes())[0]
    except SourceError as error:
        raise AuditError(f"{path}: {error}. Save it as CSV. Nothing was recorded.") from None
    csv.field_size_limit(LONGEST_CELL)
    lines = io.StringIO(data.decode(), newline="").readlines()
    header_line, separator, header = _find_header(path, lines)
    places = _places(header)
    for place in places.values():
        if header.count(header[place]) > 1:
            raise bad_row(path, header_line, f"column {place + 1} has the same name as a later one; keep one")
    rows = []
    for line, cells in _records(path, data, header_line, separator):
        if not any(cell.strip("-= ") for cell in cells) or _names(cells[: len(header)]) == header:
            continue
        if any(cells[len(header) :]):
            raise bad_row(path, line, f"it has {len(cells)} cells, and the header {len(header)}")
        found = dict.fromkeys(_COLUMNS, "") | {name: cells[n] for name, n in places.items() if n < len(cells)}
        subclasses = tuple(filter(None, map(_term, re.split(r"[,;|\n]", found["subclasses"]))))
        if found["label"]:
            key, ad_id = _unguarded(found["key"]), _unguarded(found["ad_id"])
            rows.append(Row(line, key, ad_id, _term(found["label"]), subclasses, found["reviewer"]))
        elif subclasses:
            raise bad_row(path, line, "it has subclasses but no label")
    return rows


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for separator in SEPARATORS:
            header = _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            places = _places(header)
            if "label" in places and ("key" in places or "ad_id" in places):
                while not header[-1]:
                    header.pop()
                return number, separator, header
    raise AuditError(
        f"{path}: no row names the columns `key` and `correct_label`, or `ad_id` and `label`. Nothing was recorded."
    )


def _records(path: Path, data: bytes, header_line: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header, with the line that it starts on."""
    try:
        for row in rows_below(data, header_line, separator):
            yield row.line, [cell.strip() for cell in row.cells]
    except MalformedRowError as error:
        if error.never_ends:
            raise bad_row(path, error.line, "a quoted cell never ends, so the file may be cut short") from None
        raise bad_row(path, error.line, f"it is not valid CSV: {error}") from None


def _names(cells: list[str]) -> list[str]:
    return ["".join(filter(str.isalnum, cell.lower())) for cell in cells]


def _places(header: list[str]) -> dict[str, int]:
    present = {column: [name for name in names if name in header] for column, names in _COLUMNS.items()}
    return {column: header.index(names[0]) for column, names in present.items() if names}


def _term(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower()) if any(map(str.isalnum, cell)) else cell.strip()


def _unguarded(cell: str) -> str:
    """Without the marks that make a spreadsheet keep a number as text."""
    return re.sub(r'^="(.*)"$', r"\1", cell).lstrip("'’‘")
