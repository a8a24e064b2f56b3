"""Recognises a file by its content, and writes every record in it to parquet."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import pyarrow.parquet as pq

from audit_pipeline.errors import NoAdsError, SourceError, UnrelatedFileError
from audit_pipeline.raw.readers.columnar import ARROW_SCHEMA, to_arrow
from audit_pipeline.raw.readers.dates import DateOrderNeededError, infer_date_order
from audit_pipeline.raw.readers.encoding import to_utf8
from audit_pipeline.raw.readers.export import (
    COMMON_FIELDS,
    TELLING_FIELDS,
    TIME_FIELDS,
    Export,
    Record,
    by_field_name,
    decoded,
    field_name,
)
from audit_pipeline.raw.readers.json_export import read_json
from audit_pipeline.raw.readers.observation import read_observations
from audit_pipeline.raw.readers.website_csv import read_website_csv

READERS: tuple[Callable[[bytes], Export | None], ...] = (read_json, read_website_csv)
"""Each returns None for a file that is not in its shape."""

_BATCH = 5000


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
    return export


def _require_ad_library_fields(export: Export, records: list[Record]) -> None:
    names = {field_name(key) for key in set().union(*(record.fields for record in records))}
    if export.shape == "website_csv" or (export.shape == "api_page" and not names):
        return
    if "snapshot" in names:
        raise UnrelatedFileError("it is a website scraper's JSON, with ads under `snapshot`")
    is_bare = names in ({"id"}, {"_id"}) or ({"id", "_id"} & names and "page_id" in names and names <= COMMON_FIELDS)
    if not (names & TELLING_FIELDS or is_bare or (export.shape == "api_page" and names <= COMMON_FIELDS)):
        raise UnrelatedFileError("it is JSON, but has no Ad Library fields")


def _dates(export: Export) -> Iterator[tuple[str, Any]]:
    for record in export.records():
        fields = by_field_name(record.fields)
        yield from ((record.place, decoded(fields.get(name))) for name in TIME_FIELDS)


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Parsing makes millions of small objects and next to no cycles, so looking for those only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _write(export: Export, parse: Parse, sha256: str, target: Path, date_order: str | None) -> Parse:
    records = export.records()
    with (
        _without_cycle_collection(),
        pq.ParquetWriter(target, ARROW_SCHEMA, compression="zstd", write_statistics=False) as writer,
    ):
        while batch := list(islice(records, _BATCH)):
            if not parse.records:
                _require_ad_library_fields(export, batch)
            columns = read_observations(batch, date_order)
            columns.update(
                source_sha256=[sha256] * len(batch),
                position=range(parse.records + 1, parse.records + len(batch) + 1),
                place=[record.place for record in batch],
                search_terms=[record.query.search_terms for record in batch],
            )
            writer.write_table(to_arrow(columns))
            rejections = [
                f"{place}: {why}" for place, why in zip(columns["place"], columns["reason"], strict=True) if why
            ]
            parse.records += len(batch)
            parse.rejected += len(rejections)
            parse.first_rejection = parse.first_rejection or next(iter(rejections), None)
            parse.search_terms = parse.search_terms or batch[0].query.search_terms
            parse.is_synthetic |= any(columns["is_synthetic"])
    if not parse.records:
        raise NoAdsError("it holds no ads")
    return parse
