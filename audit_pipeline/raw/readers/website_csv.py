"""The Ad Library website's "Export CSV"."""

import csv
from collections.abc import Iterator
from itertools import islice

from audit_pipeline.errors import SourceError, UnrelatedFileError
from audit_pipeline.raw.readers.delimited import (
    HEADER_WITHIN,
    LONGEST_CELL,
    SEPARATORS,
    CsvRow,
    MalformedRowError,
    rows_below,
)
from audit_pipeline.raw.readers.export import TELLING_FIELDS, Export, Record, field_name


def read_website_csv(data: bytes) -> Export | None:
    csv.field_size_limit(LONGEST_CELL)
    for number, line in enumerate(islice(data[:200_000].splitlines(), HEADER_WITHIN)):
        for separator in SEPARATORS:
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
        for first_line, row, has_line_end in _rows(data, header_lines, separator):
            if not any(cell.strip(" \t-=`") for cell in row) or _repeats(row, names):
                continue
            if len(row) < len(header) and not has_line_end:
                raise SourceError(f"it is cut short: line {first_line:,} has {len(row)} of {len(header)} cells")
            if len(row) < len(header) or any(cell.strip() for cell in row[len(header) :]):
                yield Record(f"line {first_line}", {}, f"it has {len(row)} cells, and the header {len(header)}")
            else:
                yield Record(f"line {first_line}", dict(zip(header, row, strict=False)))

    return Export("website_csv", records)


def _rows(data: bytes, header_lines: int, separator: str) -> Iterator[CsvRow]:
    try:
        yield from rows_below(data, header_lines, separator)
    except MalformedRowError as error:
        if error.never_ends:
            raise SourceError(f"it is cut short: a quoted cell at line {error.line:,} never ends") from None
        raise SourceError(f"the row at line {error.line:,} is not valid CSV: {error}") from None


def _repeats(row: list[str], names: list[str]) -> bool:
    """Whether the row is the header again, as in exports that were joined end to end."""
    return (
        field_name(row[0].lstrip("\ufeff")[:50]) == names[0]
        and [field_name(c) for c in row[1 : len(names)]] == names[1:]
    )
