"""The record at a position in a source, as the file has it. Needs only the study's record, and nothing derived."""

from collections.abc import Collection, Iterator
from itertools import count, takewhile
from typing import Any, NamedTuple

from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.raw.formats.recognise import readable, recognise
from audit_pipeline.raw.parsed import study_mappings
from audit_pipeline.raw.readers.export import Export, Record
from audit_pipeline.raw.readers.parse import refusing_deep_nesting
from audit_pipeline.raw.store import raw_content
from audit_pipeline.raw.values.literals import decoded
from audit_pipeline.storage.study import Study


class RawRecord(NamedTuple):
    place: str
    content: dict[str, Any] | list[dict[str, str]] | str
    """A JSON object, a table's rows by header, or a line that could not be read."""


def raw_records(study: Study, sha256: str, positions: Collection[int]) -> dict[int, RawRecord]:
    try:
        if (data := raw_content(study, sha256)) is None:
            raise SourceError("its stored copy is missing or damaged")
        with refusing_deep_nesting():
            found = dict(_find(recognise(readable(data)[0], study_mappings(study)), set(positions)))
    except SourceError as error:
        raise AuditError(f"Source {sha256[:12]} cannot be read: {error}.") from None
    if absent := set(positions) - found.keys():
        raise AuditError(f"Source {sha256[:12]} has no record {min(absent)}.")
    return found


def _find(exports: list[Export], wanted: set[int]) -> Iterator[tuple[int, RawRecord]]:
    positions = takewhile(max(wanted, default=0).__ge__, count(1))
    for export in exports:
        # The records come first, so that the end of one sheet uses up no position.
        chosen = {n: record for record, n in zip(export.records(), positions, strict=False) if n in wanted}
        lines = {line for record in chosen.values() if isinstance(record.origin, tuple) for line in record.origin}
        rows = {}
        if lines and (sheet := export.sheet):
            rows = {
                row.line: dict(zip(sheet.header, row.cells, strict=True)) for row in sheet.rows() if row.line in lines
            }
        yield from ((n, RawRecord(record.place, _content(record, rows))) for n, record in chosen.items())


def _content(record: Record, rows: dict[int, dict[str, str]]) -> Any:
    if isinstance(record.origin, tuple):
        return [rows[line] for line in record.origin]
    if isinstance(record.origin, bytes):
        return record.origin.decode()
    return {name: decoded(value) for name, value in (record.origin or record.fields).items()}
