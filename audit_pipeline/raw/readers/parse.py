"""Recognises a file by its content, and writes every record in it to parquet."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import pyarrow.parquet as pq

from audit_pipeline.errors import NoAdsError, SourceError, UnrelatedFileError
from audit_pipeline.raw.readers.columnar import ARROW_SCHEMA, to_arrow
from audit_pipeline.raw.readers.dates import DateOrderNeededError, infer_date_order
from audit_pipeline.raw.readers.encoding import to_utf8
from audit_pipeline.raw.readers.export import COMMON_FIELDS, TELLING_FIELDS, TIME_FIELDS, Export, Record, by_field_name
from audit_pipeline.raw.readers.json_export import read_json
from audit_pipeline.raw.readers.observation import ad_id, observation
from audit_pipeline.raw.readers.values import RecordError
from audit_pipeline.raw.readers.website_csv import read_website_csv
from audit_pipeline.wording import quoted

READERS: tuple[Callable[[bytes], Export | None], ...] = (read_json, read_website_csv)
"""Each returns None for a file that is not in its shape."""

_BATCH = 5000
_RECOGNISED_WITHIN = 1000


class Parse(msgspec.Struct):
    """What reading one file came to."""

    shape: str
    encoding: str
    records: int = 0
    rejected: int = 0
    first_rejection: str | None = None
    search_terms: str | None = None
    is_synthetic: bool = False


def parse_to_parquet(data: bytes, sha256: str, target: Path, date_order: str | None = None) -> Parse:
    text, encoding = to_utf8(data)
    if not text or text.isspace():
        raise SourceError("it is empty")
    try:
        export = _recognise(text)
        try:
            return _write(export, Parse(export.shape, encoding), sha256, target, date_order)
        except DateOrderNeededError:
            return _write(export, Parse(export.shape, encoding), sha256, target, infer_date_order(_dates(export)))
    except RecursionError:
        raise SourceError("its JSON is nested deeper than any export") from None


def _recognise(text: bytes) -> Export:
    export = next(filter(None, (reader(text) for reader in READERS)), None)
    if export is None:
        raise UnrelatedFileError("it is neither JSON nor a CSV with the website's `ad_archive_id` column")
    first = list(islice(export.records(), _RECOGNISED_WITHIN))
    if not first:
        raise NoAdsError("it holds no ads")
    names = {name for record in first if isinstance(record.value, dict) for name in by_field_name(record.value)}
    if export.shape == "website_csv" or (not names and any(record.fault for record in first)):
        return export
    if "snapshot" in names:
        raise UnrelatedFileError("it is a website scraper's JSON, with ads under `snapshot`")
    is_bare = bool(names & {"id", "_id"}) and names <= COMMON_FIELDS
    if not (names & TELLING_FIELDS or is_bare or {"id", "page_id"} <= names):
        raise UnrelatedFileError("it is JSON, but has no Ad Library fields")
    return export


def _dates(export: Export) -> Iterator[tuple[str, Any]]:
    for record in export.records():
        if isinstance(record.value, dict):
            fields = by_field_name(record.value)
            yield from ((record.place, fields.get(name)) for name in TIME_FIELDS)


def _write(export: Export, parse: Parse, sha256: str, target: Path, date_order: str | None) -> Parse:
    with pq.ParquetWriter(target, ARROW_SCHEMA, compression="zstd", write_statistics=False) as writer:
        rows = []
        for record in export.records():
            parse.records += 1
            parse.search_terms = parse.search_terms or record.search_terms
            row = _row(record, parse, date_order)
            row.update(
                source_sha256=sha256, position=parse.records, place=record.place, search_terms=record.search_terms
            )
            rows.append(row)
            if len(rows) == _BATCH:
                writer.write_table(to_arrow(rows))
                rows = []
        if rows:
            writer.write_table(to_arrow(rows))
    return parse


def _row(record: Record, parse: Parse, date_order: str | None) -> dict[str, Any]:
    found_id = None
    reason = record.fault or (None if isinstance(record.value, dict) else f"{quoted(record.value)} is not an ad")
    if reason is None:
        fields = by_field_name(record.value)
        parse.is_synthetic |= str(fields.get("synthetic")).lower() == "true"
        try:
            found_id = ad_id(fields)
            return {"ad_id": found_id, **observation(fields, date_order)}
        except RecordError as error:
            reason = str(error)
    parse.rejected += 1
    parse.first_rejection = parse.first_rejection or f"{record.place}: {reason}"
    return {"ad_id": found_id, "reason": reason}
