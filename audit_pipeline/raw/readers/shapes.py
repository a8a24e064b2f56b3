"""Every shape that is read, and how a file is recognised as one. To add a shape, list its reader here."""

from collections.abc import Callable, Iterator
from itertools import islice

from audit_pipeline.errors import EmptyFileError, UnrelatedFileError
from audit_pipeline.raw.readers import library_tables
from audit_pipeline.raw.readers.binary_tables import binary_kind, cell_text
from audit_pipeline.raw.readers.content import Content, start_of
from audit_pipeline.raw.readers.encoding import text_of
from audit_pipeline.raw.readers.export import Export, Record, decoded
from audit_pipeline.raw.readers.json_export import read_json
from audit_pipeline.raw.readers.layout import Layout, ReadHeader
from audit_pipeline.raw.readers.mapping import Mappings
from audit_pipeline.raw.readers.mongo import from_mongo
from audit_pipeline.raw.readers.scraper import from_scraper, scraper_table
from audit_pipeline.raw.readers.sheets import Row, Sheet, find_sheets
from audit_pipeline.raw.readers.table_records import table_export
from audit_pipeline.wording import quoted

JSON_DIALECTS: tuple[Callable[[Export, bytes], Export], ...] = (from_mongo, from_scraper)
"""Each is given the start of the file, and returns an export that is not its own as it is."""

TABLES: tuple[ReadHeader, ...] = (
    library_tables.refuse_lookalikes,
    scraper_table,
    library_tables.demographic_table,
    library_tables.reach_table,
    library_tables.region_table,
    library_tables.wide_table,
    library_tables.ad_table,
)
"""The first that knows the header reads the table, unless one of the study's mappings does."""

_SAMPLE = 200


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
            for dialect in JSON_DIALECTS:
                export = dialect(export, start)
            return [_as_table(export, mappings) or export]
    if exports := read_tables(data, mappings):
        return exports
    raise UnrelatedFileError(_nearest_mapping(data, mappings) or "it is neither JSON nor a table of ads that is known")


def read_tables(data: Content, mappings: Mappings) -> list[Export]:
    sheets = find_sheets(data, lambda header: _layout(header, mappings) is not None)
    return [table_export(sheet, layout) for sheet in sheets if (layout := _layout(sheet.header, mappings))]


def _layout(header: list[str], mappings: Mappings) -> Layout | None:
    """Of two mappings that fit, the one that names more columns is the more exact."""
    mapped = sorted(mappings.values(), key=lambda mapping: -len(mapping.headers))
    readers = (*(mapping.layout for mapping in mapped), *TABLES)
    return next(filter(None, (reader(header) for reader in readers)), None)


def _as_table(export: Export, mappings: Mappings) -> Export | None:
    """Flat JSON that holds the audience as a table does: in a key per group, or a record per group."""

    def keys(records: Iterator[Record]) -> list[str]:
        return list(dict.fromkeys(key for record in records for key in record.fields))

    if export.shape in ("api_page", "scraper_json"):
        return None
    if not (layout := _layout(keys(islice(export.records(), _SAMPLE)), mappings)) or not layout.amounts:
        return None
    header = keys(export.records())

    def rows() -> Iterator[Row]:
        for number, record in enumerate(export.records(), 1):
            yield Row(number, [cell_text(decoded(record.fields.get(key))) for key in header], record.fault)

    layout = _layout(header, mappings)
    return table_export(Sheet(header, 1, rows, "record"), layout) if layout and layout.amounts else None


def _nearest_mapping(data: Content, mappings: Mappings) -> str | None:
    for name, mapping in mappings.items():
        for sheet in find_sheets(data, mapping.nearly_fits):
            absent = ", ".join(map(quoted, mapping.absent_from(sheet.header)))
            return f"it nearly fits [mappings.{name}] in study.toml, but has no column {absent}"
    return None
