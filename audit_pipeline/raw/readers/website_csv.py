"""The Ad Library website's "Export CSV"."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from audit_pipeline.errors import SourceError, UnrelatedFileError
from audit_pipeline.raw.readers.export import TELLING_FIELDS, Export, Record, field_name

_SEPARATORS = ",;\t|"
_PADDING = re.compile(r'(?<=") +(?=[\r\n]*\Z)')
_HEADER_WITHIN = 50
_LONGEST_CELL = 16 * 2**20


def read_website_csv(data: bytes) -> Export | None:
    csv.field_size_limit(_LONGEST_CELL)
    for number, line in enumerate(islice(data[:200_000].splitlines(), _HEADER_WITHIN)):
        for separator in _SEPARATORS:
            header = next(csv.reader([line.decode(errors="replace")], delimiter=separator, skipinitialspace=True), [])
            names = {field_name(cell) for cell in header}
            if {"page_id", "number_of_ads_in_library"} <= names:
                raise UnrelatedFileError(
                    "it is an Ad Library Report, which holds totals per advertiser and no ads; "
                    "search for the ads in the Ad Library and use its Export CSV button"
                )
            if _is_header(header, names):
                return _export(data, number + 1, separator, header)
    return None


def _is_header(header: list[str], names: set[str]) -> bool:
    has_archive_id = any("".join(filter(str.isalpha, cell.lower())) == "adarchiveid" for cell in header)
    has_audience = bool(names & {"demographic_distribution", "age_country_gender_reach_breakdown"})
    # Other tools' tables share a few of these names but keep the audience elsewhere: half-reading them would mislead.
    return (has_archive_id and (len(header) == 1 or bool(names & (TELLING_FIELDS | {"page_id", "page_name"})))) or (
        has_audience and bool(names & {"id", "ad_snapshot_url"})
    )


def _export(data: bytes, header_lines: int, separator: str, header: list[str]) -> Export:
    while not header[-1].strip():
        header.pop()
    names = [field_name(cell) for cell in header]
    written = [cell.strip().lower() for cell in header if cell.strip()]
    if repeated := sorted({name for name in written if written.count(name) > 1}):
        raise SourceError(f"line {header_lines}: the column {repeated[0]} occurs twice; keep one")

    def records() -> Iterator[Record]:
        lines = _Lines(data)
        for _ in range(header_lines):
            next(lines)
        # Without `strict`, a stray quote would swallow the next row, and give this ad that one's audience.
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            first_line = lines.count + 1
            try:
                row = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if lines.ran_out:
                    raise SourceError(f"it is cut short: a quoted cell at line {first_line:,} never ends") from None
                raise SourceError(f"the row at line {first_line:,} is not valid CSV: {error}") from None
            if not any(cell.strip(" \t-=`") for cell in row) or _repeats(row, names):
                continue
            if len(row) < len(header) and not lines.last.endswith(("\n", "\r")):
                raise SourceError(f"it is cut short: line {first_line:,} has {len(row)} of {len(header)} cells")
            if len(row) < len(header) or any(cell.strip() for cell in row[len(header) :]):
                yield Record(f"line {first_line}", {}, f"it has {len(row)} cells, and the header {len(header)}")
            else:
                yield Record(f"line {first_line}", dict(zip(header, row, strict=False)))

    return Export("website_csv", records)


def _repeats(row: list[str], names: list[str]) -> bool:
    """Whether the row is the header again, as in exports that were joined end to end."""
    return (
        field_name(row[0].lstrip("\ufeff")[:50]) == names[0]
        and [field_name(c) for c in row[1 : len(names)]] == names[1:]
    )


class _Lines:
    """The file's lines, counted. The csv module asks for one past the end only while inside a quoted cell."""

    def __init__(self, data: bytes) -> None:
        self._text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
        self.count = 0
        self.last = ""
        self.ran_out = False

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self._text.readline()
        if not line:
            self.ran_out = True
            raise StopIteration
        self.count += 1
        self.last = line
        return _PADDING.sub("", line) if line.rstrip("\r\n").endswith(" ") else line
