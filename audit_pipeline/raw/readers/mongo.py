"""What `mongoexport` writes: JSON in which ids, numbers and dates are wrapped, as in {"$numberLong": "12"}."""

import json
import re
from dataclasses import replace
from typing import Any

from audit_pipeline.raw.readers.export import Export, Record, decoded

_WRAPPERS = ("$oid", "$date", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal")
_WRAPPED = re.compile(rb'\$(?<="\$)(?:oid|date|number[A-Za-z]{3,7})"\s*:')


def is_from_mongo(start: bytes) -> bool:
    return b"$" in start and _WRAPPED.search(start) is not None


def from_mongo(export: Export, start: bytes) -> Export:
    if not is_from_mongo(start):
        return export
    return replace(export, shape="mongo_export", records=lambda: map(_record, export.records()))


def _record(record: Record) -> Record:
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
