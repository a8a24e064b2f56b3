"""Every format that is read, and how a file is recognised as one. To add a format, list its reader here."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from audit_pipeline.errors import EmptyFileError, SourceError, UnrelatedFileError
from audit_pipeline.raw.containers.binary_tables import binary_kind, cell_text
from audit_pipeline.raw.containers.content import Content, start_of
from audit_pipeline.raw.containers.encoding import text_of
from audit_pipeline.raw.fields.names import COMMON_FIELDS, TELLING_FIELDS
from audit_pipeline.raw.fields.search import Search
from audit_pipeline.raw.formats.mapped.mapping import Mappings
from audit_pipeline.raw.formats.mapped.suggestion import HOW_TO_USE, suggested_mapping
from audit_pipeline.raw.formats.meta import library_tables
from audit_pipeline.raw.formats.meta.dialects import from_mongo, with_fields_found
from audit_pipeline.raw.formats.meta.json_export import read_json
from audit_pipeline.raw.formats.own_output import refuse_own_document, refuse_own_table
from audit_pipeline.raw.readers.export import Export, Record
from audit_pipeline.raw.tables.layout import Layout, ReadHeader
from audit_pipeline.raw.tables.records import table_export
from audit_pipeline.raw.tables.sheets import Row, Sheet, find_sheets
from audit_pipeline.raw.values.literals import decoded
from audit_pipeline.wording import quoted

TABLES: tuple[ReadHeader, ...] = (
    library_tables.refuse_lookalikes,
    library_tables.demographic_table,
    library_tables.reach_table,
    library_tables.region_table,
    library_tables.wide_table,
    library_tables.ad_table,
)
"""The first that knows the header reads the table, unless one of the study's mappings does."""

_SAMPLE = 200
_MOST_HEADERS_TRIED = 6
_ROWS_TRIED = 20


def readable(data: Content) -> tuple[Content, str]:
    """Text as UTF-8, with the encoding that it was in; or a workbook or parquet file, with that for its encoding."""
    kind = binary_kind(data) if isinstance(data, bytes) else None
    return (data, kind) if kind else text_of(data)


def recognise(data: Content, mappings: Mappings) -> list[Export]:
    """What a `readable` file holds, which in a workbook is one export per sheet."""
    if not (isinstance(data, bytes) and binary_kind(data)):
        if not (start := start_of(data)) or start.isspace():
            raise EmptyFileError("it is empty")
        if export := read_json(data):
            export = from_mongo(export, start)
            return [_as_table(export, mappings) or with_fields_found(export)]
    if exports := _read_tables(data, mappings):
        return exports
    refuse_own_document(start_of(data))
    for sheet in (sheets := list(_possible_tables(data))):
        if layout := _ads_in_cells(sheet):
            return [table_export(sheet, layout)]
    raise unrelated(_nearest_mapping(data, mappings) or "it is neither JSON nor a table of ads that is known", sheets)


def unrelated(cause: str, sheets: Iterable[Sheet]) -> UnrelatedFileError:
    """With a mapping as its note, if one of these tables may hold ads."""
    error = UnrelatedFileError(cause)
    with suppress(SourceError):
        if mapping := next(filter(None, map(suggested_mapping, sheets)), None):
            error.add_note(f"If it holds ads, {HOW_TO_USE}:\n\n{mapping}\n")
    return error


def _read_tables(data: Content, mappings: Mappings) -> list[Export]:
    sheets = find_sheets(data, lambda header: _layout(header, mappings) is not None)
    return [table_export(sheet, layout) for sheet in sheets if (layout := _layout(sheet.header, mappings))]


def _layout(header: list[str], mappings: Mappings) -> Layout | None:
    """Of two mappings that fit, the one that names more columns is the more exact."""
    by_size = sorted(mappings.values(), key=lambda mapping: -len(mapping.headers))
    mapped = next(filter(None, (mapping.layout(header) for mapping in by_size)), None)
    refuse_own_table(header, is_mapped=mapped is not None)
    if not mapped:
        return _known_layout(header)
    known = None
    with suppress(SourceError):
        known = None if mapped.amounts else _known_layout(header)
    if mapped.platform is None:  # It adds to what is found in Ad Library data by name.
        fields = {**(known.fields if known else {}), **mapped.fields}
        return replace(known or mapped, format=mapped.format, fields=fields, searched=tuple(range(len(header))))
    # A mapping of a few common names must not cost another file its audience.
    return known if known and library_tables.has_audience(known, header) else mapped


def _known_layout(header: list[str]) -> Layout | None:
    return next(filter(None, (reader(header) for reader in TABLES)), None)


def _as_table(export: Export, mappings: Mappings) -> Export | None:
    """Flat JSON that a mapping names, or that holds the audience as a table does: in a key or a record per group."""

    def layout_of(header: list[str]) -> Layout | None:
        layout = _layout(header, mappings)
        return layout if layout and (layout.amounts or layout.format == "mapped_table") else None

    keys = _keys(islice(export.records(), _SAMPLE))
    is_metas = export.format == "api_page" and (TELLING_FIELDS & {*keys} or COMMON_FIELDS.issuperset(keys))
    if is_metas or not layout_of(keys):
        return None
    sheet = as_sheet(export, _keys(export.records()))
    return table_export(sheet, layout) if (layout := layout_of(sheet.header)) else None


def as_sheet(export: Export, keys: list[str] | None = None) -> Sheet:
    """The export's table, or its JSON records as one. Without `keys`, it has those of the first records."""
    if export.sheet:
        return export.sheet
    header = keys or _keys(map(_as_written, islice(export.records(), _SAMPLE)))

    def rows() -> Iterator[Row]:
        for number, record in enumerate(export.records(), 1):
            fields = (record if keys else _as_written(record)).fields
            yield Row(number, [cell_text(decoded(fields.get(key))) for key in header], record.fault)

    return Sheet(header, rows, "record")


def _as_written(record: Record) -> Record:
    return record._replace(fields=record.origin) if isinstance(record.origin, dict) else record


def _keys(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record.fields))


def _nearest_mapping(data: Content, mappings: Mappings) -> str | None:
    for name, mapping in mappings.items():
        for sheet in find_sheets(data, mapping.nearly_fits):
            absent = ", ".join(map(quoted, mapping.absent_from(sheet.header)))
            return f"it nearly fits [mappings.{name}] in study.toml, but has no column {absent}"
    return None


def _possible_tables(data: Content) -> Iterator[Sheet]:
    """A table below each of the first rows that could be a header, since a title may stand above the real one."""
    headers: list[list[str]] = []

    def note(cells: list[str]) -> bool:
        if (
            (sum(map(bool, cells)) > 1 or not headers)
            and cells not in headers
            and not any(re.fullmatch(r"[\d.,]+", cell) for cell in cells)
        ):
            headers.append(cells)
        return False

    find_sheets(data, note)
    for header in headers[:_MOST_HEADERS_TRIED]:
        with suppress(SourceError):
            for sheet in find_sheets(data, header.__eq__):
                if any(not row.fault for row in islice(sheet.rows(), _ROWS_TRIED)):
                    yield sheet


def _ads_in_cells(sheet: Sheet) -> Layout | None:
    """A database's table, with each ad as JSON in a cell."""
    for row in islice(sheet.rows(), _ROWS_TRIED):
        for column, cell in enumerate(row.cells):
            if cell.startswith("{") and (search := Search({"": cell}, {})).is_ad and search.id_label:
                return Layout("ad_table", {}, searched=(column,))
    return None
