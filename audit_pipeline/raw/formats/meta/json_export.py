"""Raw API pages, JSON arrays and JSON lines, and lists of ads within other JSON."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qs

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.containers.content import Content, Stream, chunks_of, start_of, whole
from audit_pipeline.raw.fields.names import by_field_name, field_name
from audit_pipeline.raw.formats.meta.wrappers import only_list, outline, turned, unwrapped
from audit_pipeline.raw.limits import require_shallow
from audit_pipeline.raw.readers.export import Export, Query, Record
from audit_pipeline.raw.values.literals import decoded
from audit_pipeline.raw.values.single import text
from audit_pipeline.wording import quoted

# Notes above the data, as people and chat tools leave them, and the guard before the website's own replies.
_PREAMBLE = re.compile(rb"(?:\s*(?:#|//|```)[^\n]*\n)*\s*(?:for \(;;\);)?")
_OPENING = re.compile(rb'\{|\[\s*(?:[{\[\]"\d]|null|$)')
_FIRST_LINES = 20
_SEVERAL = "it holds JSON documents joined end to end, each of which needs a line or a file of its own"
_MOST_KEYS_IN_A_PAGE = 10


def read_json(data: Content) -> Export | None:
    if isinstance(data, Stream):
        if _has_object_lines(opening := start_of(data), 2):
            return _read_lines(data)
        if not _OPENING.match(opening, _preamble(opening)):
            return None
        data = whole(data)
    start = _preamble(data)
    if not _OPENING.match(data, start):
        return _read_lines(data) if _has_object_lines(data, 2) else None
    body = data[start:].rstrip().removesuffix(b"```")
    try:
        document = outline(body)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or _has_object_lines(data, 1):
            return _read_lines(data)
        line = error.lineno + data.count(b"\n", 0, start)
        cause = "it is cut short" if _ends_early(error) else f"it is not valid JSON ({error.msg.lower()})"
        raise SourceError(f"{cause} at line {line:,}, column {error.colno:,}") from None
    require_shallow(body)
    unread: dict[str, None] = {}
    if isinstance(document, dict):
        document = turned(document) or (None if _is_page(document) else only_list(document)) or document
    if isinstance(document, list):
        return Export("json_array", lambda: _array_records(document, unread), unread=unread)
    format = "api_page" if _is_page(document) else "json_array" if _is_wrapper(document) else "json_lines"
    return Export(format, lambda: _records(document, None, unread), unread=unread)


def _preamble(data: bytes) -> int:
    preamble = _PREAMBLE.match(data)
    return preamble.end() if preamble else 0


def _ends_early(error: json.JSONDecodeError) -> bool:
    return error.msg.startswith("Unterminated") or not re.search(r"[,}\]]", error.doc[error.pos :])


def _has_object_lines(data: bytes, least: int) -> bool:
    """Whether whole objects stand at the start of lines, with no comma after them."""
    if re.match(rb"\s*(?:\[|\{\s*\n|\{\s*\"data\"\s*:\s*\[\s*\n)", data[:4096]):
        return False
    lines = data.split(b"\n", _FIRST_LINES)[:_FIRST_LINES]
    return sum(line.startswith(b'{"') and line.rstrip().endswith(b"}") for line in lines) >= least


def _array_records(items: list[Any], unread: dict[str, None]) -> Iterator[Record]:
    for number, item in enumerate(items, 1):
        yield from _records(outline(item), f"record {number}", unread)


def _read_lines(data: Content) -> Export:
    if re.match(rb"\s*[\[{]\s*\n", start_of(data)[:4096]):
        raise SourceError(_SEVERAL)
    unread: dict[str, None] = {}

    def records() -> Iterator[Record]:
        cut_short = None
        for number, line in enumerate((line for chunk in chunks_of(data) for line in chunk.splitlines()), 1):
            if not line or line.isspace():
                continue
            cut_short = None
            if line.lstrip().startswith((b"#", b"//", b"```")):
                continue
            try:
                value = outline(line)
            except json.JSONDecodeError as error:
                if error.msg == "Extra data" and error.doc[error.pos] in "{[":
                    raise SourceError(f"{_SEVERAL}, the second at line {number:,}, column {error.colno:,}") from None
                if _ends_early(error) and line.lstrip().startswith((b"{", b"[")):
                    cut_short = SourceError(f"it is cut short at line {number:,}, column {error.colno:,}")
                fault = f"not valid JSON at column {error.colno}: {error.msg.lower()}"
                yield Record(f"line {number}", {}, fault, origin=line)
            else:
                require_shallow(line)
                yield from _records(value, f"line {number}", unread)
        if cut_short:  # Only the last line can be.
            raise cut_short

    return Export("json_lines", records, unread=unread)


def _is_page(value: Any) -> bool:
    if not isinstance(value, dict) or len(value) > _MOST_KEYS_IN_A_PAGE:
        return False
    return any(field_name(key) == "data" and bytes(memoryview(item)[:1]) == b"[" for key, item in value.items())


def _is_wrapper(value: Any) -> bool:
    return next(unwrapped(value, {}), None) is not value


def _records(value: Any, place: str | None, unread: dict[str, None]) -> Iterator[Record]:
    """The ads in one JSON value: a page of them, a list of them, or itself."""
    query = Query()
    if _is_page(value):
        page = by_field_name(value)
        value, query = outline(page["data"]), page_query(decoded(page.get("paging")))
        is_list = True
    else:
        is_list = isinstance(value, list) and bool(value) and all(memoryview(item)[0] == ord("{") for item in value)
    if is_list or _is_wrapper(value):
        items: Iterable[Any] = map(outline, value) if is_list else [value]
        for number, ad in enumerate((ad for item in items for ad in unwrapped(item, unread)), 1):
            yield _record(ad, f"{place}, record {number}" if place else f"record {number}", query)
    elif isinstance(value, dict) and "id" not in value and isinstance(error := decoded(value.get("error")), dict):
        fault = f"it is an error reply from the API: {quoted(error.get('message'))}"
        if place is None:
            raise SourceError(fault)
        yield Record(place, {}, fault)
    else:
        yield _record(value, place or "record 1", query)


def _record(value: Any, place: str, query: Query) -> Record:
    if isinstance(value, dict):
        return Record(place, value, None, query)
    return Record(place, {}, f"it is {'a list' if isinstance(value, list) else quoted(value)}, not an ad", query)


def page_query(paging: Any) -> Query:
    link = by_field_name(paging).get("next") if isinstance(paging, dict) else None
    parameters = parse_qs(link.partition("?")[2]) if isinstance(link, str) else {}
    terms, ad_type = (text(parameters.get(name, [None])[0]) for name in ("search_terms", "ad_type"))
    written = str([value for name, value in parameters.items() if name.startswith("ad_reached_countries")])
    countries = {"GB" if code == "UK" else code for code in re.findall(r"\b[A-Z]{2}\b", written.upper())}
    return Query(terms, ad_type, tuple(sorted(countries)))
