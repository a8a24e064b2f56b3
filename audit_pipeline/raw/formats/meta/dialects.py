"""JSON as databases and scrapers save it: with values wrapped, or fields elsewhere than the API has them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

from audit_pipeline.raw.fields.forms import is_empty
from audit_pipeline.raw.fields.names import READ_FIELDS, by_field_name, field_name
from audit_pipeline.raw.fields.paths import path_of
from audit_pipeline.raw.fields.search import Search
from audit_pipeline.raw.readers.export import Export, Record
from audit_pipeline.raw.values.literals import decoded
from audit_pipeline.raw.values.single import RecordError

_WRAPPERS = ("$oid", "$date", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal")
_WRAPPED = re.compile(rb'\$(?<="\$)(?:oid|date|number[A-Za-z]{3,7})"\s*:')
_SAMPLE = 100


def is_from_mongo(start: bytes) -> bool:
    return b"$" in start and _WRAPPED.search(start) is not None


def from_mongo(export: Export, start: bytes) -> Export:
    if not is_from_mongo(start):
        return export
    return replace(export, format="mongo_export", records=lambda: map(_from_mongo, export.records()))


def _from_mongo(record: Record) -> Record:
    """`mongoexport` wraps ids, numbers and dates, as in {"$numberLong": "12"}."""
    fields = {
        name: json.dumps(_unwrapped(decoded(value))).encode()
        if not isinstance(value, str) and _WRAPPED.search(bytes(value))
        else value
        for name, value in record.fields.items()
    }
    return record._replace(fields=fields, origin=record.origin or record.fields)


def _unwrapped(value: Any) -> Any:
    if isinstance(value, list):
        return [_unwrapped(item) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (wrapper := next(iter(value))) in _WRAPPERS:
        return None if wrapper == "$oid" else _unwrapped(value[wrapper])  # The database's key is not the ad's id.
    return {key: _unwrapped(item) for key, item in value.items()}


def with_fields_found(export: Export) -> Export:
    def records() -> Iterator[Record]:
        return (_searched(record, export.unread) for record in export.records())

    keys = {key for record in islice(export.records(), _SAMPLE) for key in record.fields}
    is_scraped = any("snapshot" in path_of(key) for key in keys)
    return replace(export, format="scraper_json" if is_scraped else export.format, records=records)


@lru_cache(maxsize=1024)
def _other_keys(keys: tuple[str, ...]) -> frozenset[str]:
    """Those that need a search, which then also chooses among the ids."""
    ids = {key for key in keys if field_name(key) == "id"}
    others = {key for key in keys if field_name(key) not in READ_FIELDS}
    return frozenset(others | ids if others or len(ids) > 1 else ())


def _searched(record: Record, unread: dict[str, None]) -> Record:
    if not (others := _other_keys(tuple(record.fields))):
        return record
    given = by_field_name({key: value for key, value in record.fields.items() if key not in others})
    written = {key: decoded(value) for key, value in record.fields.items() if key in others}
    search = Search(written, given)
    if not search.is_ad:
        unread.update({key: None for key, value in written.items() if field_name(key) != "id" and not is_empty(value)})
        return record
    try:
        fields, passed_over = search.fields()
    except RecordError as error:
        return record._replace(fault=str(error))
    unread.update(dict.fromkeys(passed_over))
    return record._replace(fields=fields, origin=record.origin or record.fields)
