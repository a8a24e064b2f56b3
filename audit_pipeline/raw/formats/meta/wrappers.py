"""The ads within a JSON value, under whatever keys and in however many lists they are wrapped."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from audit_pipeline.raw.fields.names import TIME_FIELDS, field_name
from audit_pipeline.raw.fields.paths import IDS, are_an_ads, path_of
from audit_pipeline.raw.values.literals import Written, decoded, lenient_json

_TOP_LEVEL = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw])
_SAMPLE = 20
_OF_ONE_AD = {*IDS, "_id", "ad_snapshot_url", "ad_creative_bodies", "snapshot", *TIME_FIELDS}
_USUAL_WRAPPERS = {"ads", "results", "items", "edges", "search_results"}


def outline(data: Written) -> Any:
    """The top level of a JSON value. What is inside stays bytes, so a large file is never in memory as objects."""
    try:
        return _TOP_LEVEL.decode(data)
    except msgspec.DecodeError:
        value = lenient_json(data.encode() if isinstance(data, str) else bytes(data))
    if isinstance(value, dict):
        return {key: json.dumps(item).encode() for key, item in value.items()}
    return [json.dumps(item).encode() for item in value] if isinstance(value, list) else value


def unwrapped(value: Any, unread: dict[str, None]) -> Iterator[Any]:
    """The outline of each ad in this outline, and of whatever stands in a list beside one; or else the value itself."""
    if isinstance(value, dict) and not _is_ad(tuple(value)):
        holders = {key: item for key, item in value.items() if _count(item)}
        # One ad may have its parts side by side, such as {"ad": ..., "details": ...}.
        if sum(map(_count, holders.values())) > 1:
            unread.update({key: None for key in value if key not in holders})
            yield from (ad for item in holders.values() for ad in unwrapped(outline(item), unread))
        elif not _is_empty_page(value):
            yield value
    elif isinstance(value, list) and any(map(_count, value[:_SAMPLE])):
        yield from (ad for item in map(outline, value) if item != [] for ad in unwrapped(item, unread))
    else:
        yield value


def turned(document: dict[str, Any]) -> list[bytes] | None:
    """The records of a table that pandas or R saved column by column, or with its names apart from its rows."""
    columns: dict[str, Any] = {}
    if {"columns", "data"} <= document.keys():
        names, rows = decoded(document["columns"]), decoded(document["data"])
        if isinstance(names, list) and isinstance(rows, list) and all(_has_length(row, len(names)) for row in rows):
            columns = {str(name): [row[n] for row in rows] for n, name in enumerate(names)}
    elif _is_ad(tuple(document)) and all(_first_byte(column) in (b"[", b"{") for column in document.values()):
        columns = {name: decoded(column) for name, column in document.items()}
    by_row = [dict(enumerate(column)) if isinstance(column, list) else column for column in columns.values()]
    has_ids = any(field_name(name) in (*IDS, "ad_snapshot_url") for name in columns)
    if not has_ids or any(column.keys() != by_row[0].keys() for column in by_row):
        return None
    return [json.dumps(dict(zip(columns, (cells[row] for cells in by_row), strict=True))).encode() for row in by_row[0]]


def _has_length(row: Any, length: int) -> bool:
    return isinstance(row, list) and len(row) == length


def only_list(value: dict[str, Any]) -> list[Any] | None:
    """The one list of objects in a document that is no record itself, though no name in it is known."""
    if not _OF_ONE_AD.isdisjoint(map(field_name, value)) or _count_within(value):
        return None
    lists = [outline(item) for item in value.values() if _first_byte(item) == b"["]
    lists = [items for items in lists if items and _first_byte(items[0]) == b"{"]
    return lists[0] if len(lists) == 1 else None


@lru_cache(maxsize=1024)
def _is_ad(keys: tuple[str, ...]) -> bool:
    names = {name for key in keys for name in path_of(key)}
    return are_an_ads(names) and not _OF_ONE_AD.isdisjoint(names)


def _count(item: Any) -> int:
    """0 for no ad within, 1 for a single one, and more for several, or for a list of them."""
    return _count_within(outline(item)) if _first_byte(item) in (b"[", b"{") else 0


def _count_within(value: dict[str, Any] | list[Any]) -> int:
    if isinstance(value, list):
        return 2 * any(map(_count, value[:_SAMPLE]))
    return 1 if _is_ad(tuple(value)) else sum(map(_count, value.values()))


def _is_empty_page(value: dict[str, Any]) -> bool:
    wrappers = [item for key, item in value.items() if field_name(key) in _USUAL_WRAPPERS]
    return any(outline(item) == [] for item in wrappers) and not _count_within(value)


def _first_byte(item: Any) -> bytes:
    return bytes(memoryview(item)[:1])
