"""Writes every record of a file to parquet, and counts what became of them."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import pyarrow.parquet as pq

from audit_pipeline.errors import NoAdsError, SourceError
from audit_pipeline.raw.audience.groups import Unit
from audit_pipeline.raw.containers.content import Content
from audit_pipeline.raw.fields.names import COMMON_FIELDS, TELLING_FIELDS, TIME_FIELDS, by_field_name, field_name
from audit_pipeline.raw.formats.mapped.mapping import Mappings
from audit_pipeline.raw.formats.mapped.suggestion import completing_mapping
from audit_pipeline.raw.formats.meta.fast_path import KEYS, OtherSpellingError, fast_batches, fast_format
from audit_pipeline.raw.formats.recognise import as_sheet, readable, recognise, unrelated
from audit_pipeline.raw.limits import TOO_DEEP
from audit_pipeline.raw.readers.columnar import ARROW_SCHEMA, to_arrow
from audit_pipeline.raw.readers.export import Export, Record
from audit_pipeline.raw.readers.observation import Batch, read_observations
from audit_pipeline.raw.values.dates import DateOrderNeededError, infer_date_order
from audit_pipeline.raw.values.literals import decoded

_BATCH = 5000
_MOST_UNREAD = 1000


class Parse(msgspec.Struct):
    """What reading one file came to."""

    format: str
    encoding: str
    records: int = 0
    rejected: int = 0
    first_rejection: str | None = None
    search_terms: str | None = None
    is_synthetic: bool = False
    ads: int = 0
    duplicates: int = 0
    ads_without_demographics: int = 0
    lost_page_ids: int = 0
    has_text: bool = False
    unread_columns: list[str] = []
    mapping: str | None = None
    """One that would add the text or the audience that the file seems to have under names of its own."""


def parse_to_parquet(
    data: Content,
    sha256: str,
    target: Path,
    date_order: str | None = None,
    mappings: Mappings | None = None,
    unit: Unit | None = None,
) -> Parse:
    data, encoding = readable(data)
    mappings = mappings or {}
    with refusing_deep_nesting():
        if (format := fast_format(data)) and all(mapping.absent_from(KEYS) for mapping in mappings.values()):
            with suppress(OtherSpellingError, DateOrderNeededError):
                unread: dict[str, None] = {}
                fast = _write([fast_batches(data, format, date_order, unread)], Parse(format, encoding), sha256, target)
                fast.unread_columns = sorted(unread)
                return fast
        exports = recognise(data, mappings)

        def write(order: str | None) -> Parse:
            parse = Parse(", ".join(dict.fromkeys(export.format for export in exports)), encoding)
            return _write([_batches(export, order, unit) for export in exports], parse, sha256, target)

        try:
            parse = write(date_order)
        except DateOrderNeededError:
            parse = write(infer_date_order(_dates(exports)))
        parse.unread_columns = sorted({name for export in exports for name in export.unread})[:_MOST_UNREAD]
        parse.mapping = _completing_mapping(exports, parse)
        return parse


def _completing_mapping(exports: list[Export], parse: Parse) -> str | None:
    lacks = (not parse.has_text, parse.ads_without_demographics == parse.ads)
    partly_read = (export for export in exports if any(lacks) and export.unread and export.format != "mapped_table")
    return next(filter(None, (completing_mapping(as_sheet(part), part.unread, *lacks) for part in partly_read)), None)


@contextmanager
def refusing_deep_nesting() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise SourceError(TOO_DEEP) from None


def _batches(export: Export, date_order: str | None, unit: Unit | None) -> Iterator[dict[str, Any]]:
    records = export.records()
    for number, batch in enumerate(iter(lambda: list(islice(records, _BATCH)), [])):
        if number == 0:
            _require_ad_library_fields(export, batch)
        yield read_observations(Batch(batch), date_order, unit)


def _require_ad_library_fields(export: Export, records: list[Record]) -> None:
    names = {field_name(key) for key in set().union(*(record.fields for record in records))}
    if export.sheet or (export.format == "api_page" and not names):
        return
    if not names and isinstance(records[0].origin, bytes):
        raise SourceError(f"{records[0].place} is {records[0].fault}")
    is_bare = names in ({"id"}, {"_id"}) or ({"id", "_id"} & names and "page_id" in names and names <= COMMON_FIELDS)
    if not (names & TELLING_FIELDS or is_bare or (export.format == "api_page" and names <= COMMON_FIELDS)):
        raise unrelated("it is JSON, but has no Ad Library fields", [as_sheet(export)])


def _dates(exports: list[Export]) -> Iterator[tuple[str, Any]]:
    for record in (record for export in exports for record in export.records()):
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


def _write(tables: list[Iterator[dict[str, Any]]], parse: Parse, sha256: str, target: Path) -> Parse:
    """An ad that is in two tables of a workbook is no duplicate."""
    ads: set[str] = set()
    with_demographics: set[str] = set()
    with (
        _without_cycle_collection(),
        pq.ParquetWriter(target, ARROW_SCHEMA, compression="lz4", write_statistics=False) as writer,
    ):
        for batches in tables:
            seen: set[str] = set()
            for columns in batches:
                size = len(columns["place"])
                columns.update(
                    source_sha256=[sha256] * size, position=range(parse.records + 1, parse.records + size + 1)
                )
                table = to_arrow(columns)
                writer.write_table(table)
                columns["cells"] = table["cells"].chunk(0).value_lengths().to_pylist()
                _count(columns, parse, seen, with_demographics)
            ads |= seen
    if not parse.records:
        raise NoAdsError("it holds no ads")
    parse.ads, parse.ads_without_demographics = len(ads), len(ads) - len(with_demographics)
    return parse


def _count(columns: Mapping[str, Sequence[Any]], parse: Parse, seen: set[str], with_demographics: set[str]) -> None:
    for place, ad_id, cells, reason in zip(
        *map(columns.__getitem__, ("place", "ad_id", "cells", "reason")), strict=True
    ):
        if reason:
            parse.rejected += 1
            parse.first_rejection = parse.first_rejection or f"{place}: {reason}"
            continue
        parse.duplicates += ad_id in seen
        seen.add(ad_id)
        if cells:
            with_demographics.add(ad_id)
    parse.records += len(columns["place"])
    parse.search_terms = parse.search_terms or columns["search_terms"][0]
    parse.has_text = parse.has_text or any(columns["text"])
    parse.is_synthetic |= any(columns["is_synthetic"])
    parse.lost_page_ids += sum(columns["has_lost_page_id"])
