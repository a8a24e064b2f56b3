"""Raw API pages, JSON arrays and JSON lines."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs

import msgspec

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.readers.export import Export, Record, by_field_name
from audit_pipeline.wording import quoted

# Notes above the data, as people and chat tools leave them.
_PREAMBLE = re.compile(rb"(?:\s*(?:#|//|```)[^\n]*\n)*\s*")
_FIRST_LINES = 20


def read_json(data: bytes) -> Export | None:
    preamble = _PREAMBLE.match(data)
    start = preamble.end() if preamble else 0
    if not re.match(rb'\{|\[\s*(?:[{\[\]"\d]|null|$)', data[start : start + 4096]):
        return _read_lines(data) if _has_object_lines(data, 2) else None
    body = data[start:].rstrip().removesuffix(b"```")
    try:
        # An array's records stay undecoded until they are needed, so a large one is never in memory as objects.
        document = _decode(body, list[msgspec.Raw] if body.startswith(b"[") else Any)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or _has_object_lines(data, 1):
            return _read_lines(data)
        line = error.lineno + data.count(b"\n", 0, start)
        cause = "it is cut short" if _ends_early(error) else f"it is not valid JSON ({error.msg.lower()})"
        raise SourceError(f"{cause} at line {line:,}, column {error.colno:,}") from None
    if isinstance(document, list):
        return Export("json_array", lambda: _array_records(document))
    return Export("api_page" if _is_page(document) else "json_lines", lambda: _records(document, None))


def _decode(data: bytes | msgspec.Raw, kind: Any = Any) -> Any:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError:
        # Slower, but it takes NaN, half an emoji and raw tabs, all of which real exports hold, and it gives a line.
        return json.loads(bytes(data).decode(), strict=False, parse_int=_integer)


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) < 100 else digits


def _ends_early(error: json.JSONDecodeError) -> bool:
    return error.msg.startswith("Unterminated") or not re.search(r"[,}\]]", error.doc[error.pos :])


def _has_object_lines(data: bytes, least: int) -> bool:
    """Whether whole objects stand at the start of lines, with no comma after them."""
    if re.match(rb"\s*(?:\[|\{\s*\n|\{\s*\"data\"\s*:\s*\[\s*\n)", data[:4096]):
        return False
    lines = data.split(b"\n", _FIRST_LINES)[:_FIRST_LINES]
    return sum(line.startswith(b'{"') and line.rstrip().endswith(b"}") for line in lines) >= least


def _array_records(items: list[Any]) -> Iterator[Record]:
    for number, item in enumerate(items, 1):
        yield from _records(_decode(item) if isinstance(item, msgspec.Raw) else item, f"record {number}")


def _read_lines(data: bytes) -> Export:
    if re.match(rb"\s*[\[{]\s*\n", data[:4096]):
        raise SourceError("it holds more than one JSON document; save each to a file of its own")

    def records() -> Iterator[Record]:
        lines = data.rstrip().splitlines()
        for number, line in enumerate(lines, 1):
            if not line.strip() or line.lstrip().startswith((b"#", b"//", b"```")):
                continue
            try:
                value = _decode(line)
            except json.JSONDecodeError as error:
                if number == len(lines) and _ends_early(error) and line.lstrip().startswith((b"{", b"[")):
                    raise SourceError(f"it is cut short at line {number:,}, column {error.colno:,}") from None
                yield Record(f"line {number}", None, f"not valid JSON at column {error.colno}: {error.msg.lower()}")
            else:
                yield from _records(value, f"line {number}")

    return Export("json_lines", records)


def _is_page(value: Any) -> bool:
    return isinstance(value, dict) and len(value) < 10 and isinstance(by_field_name(value).get("data"), list)


def _records(value: Any, place: str | None) -> Iterator[Record]:
    """The ads in one JSON value: a page of them, a list of them, or itself."""
    terms = None
    if _is_page(value):
        page = by_field_name(value)
        value, terms = page["data"], _search_terms(page.get("paging"))
    if isinstance(value, list) and (place is None or all(isinstance(item, dict) for item in value)):
        for number, item in enumerate(value, 1):
            yield Record(f"{place}, record {number}" if place else f"record {number}", item, None, terms)
    elif isinstance(value, dict) and isinstance(value.get("error"), dict) and "id" not in value:
        fault = f"it is an error reply from the API: {quoted(value['error'].get('message'))}"
        if place is None:
            raise SourceError(fault)
        yield Record(place, None, fault)
    else:
        yield Record(place or "record 1", value)


def _search_terms(paging: Any) -> str | None:
    link = by_field_name(paging).get("next") if isinstance(paging, dict) else None
    if not isinstance(link, str):
        return None
    terms = parse_qs(link.partition("?")[2]).get("search_terms")
    return terms[0] if terms else None
