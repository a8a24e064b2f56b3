"""A field's JSON. Lists and objects that a program printed into a cell are rewritten as JSON, and never evaluated."""

import json
import re
from typing import Any

import msgspec

from audit_pipeline.raw.limits import DEEPEST_JSON, is_too_deep, require_shallow

Written = msgspec.Raw | bytes | str
"""A field's value, not yet read: JSON as bytes, or a table's cell as text."""

_TOKEN = re.compile(
    r"""\s*+(?:u?(?P<text>'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
    r"|(?P<number>-?\d{1,40}(?:\.\d*)?(?:[eE][+-]?\d{1,3})?)L?|(?P<open>(?:c|list)?\(|[\[{])|(?P<close>[)\]}])"
    r"|(?P<mark>[,:])|(?P<name>[A-Za-z_]{1,40}+) = |(?P<word>[A-Za-z]{1,5})(?:_[a-z]{4,9}_)?)",
    re.DOTALL | re.ASCII,
)
_WORDS = {"true": "true", "false": "false", **dict.fromkeys(("none", "null", "nan", "na", "nat"), "null")}
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U(?:000[0-9a-fA-F]|0010)[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
_QUOTED_AGAIN = re.compile(r"""[\[{\s]++(""(?![\s,:\]])|\\")""")
# Meta's own script deletes every quote. A value then ends at the next key, or with its object.
_UNQUOTED_START = re.compile(r"\[?\{[a-z_]+: ")
_UNQUOTED_PAIR = re.compile(
    r"(?P<before>\{|, )(?P<key>[a-z_]+): (?:(?=\[[{\]]|\{[a-z_]+: )|(?P<value>.*?)(?=, [a-z_]+: |\}(?:[\]},]|\Z)|\Z))",
    re.DOTALL,
)
_ANY_JSON = msgspec.json.Decoder(msgspec.Raw)


def decoded(written: Written | None) -> Any:
    if written is None or isinstance(written, str):
        return written
    try:
        value = msgspec.json.decode(written)
    except msgspec.DecodeError:
        value = lenient_json(bytes(written))
    # The fast path scans no file for depth. Its long fields are mostly one text in a list, which needs no scan.
    if len(written) > 2 * DEEPEST_JSON and not (type(value) is list and len(value) == 1 and type(value[0]) is str):
        require_shallow(bytes(written))
    return value


def lenient_json(data: bytes) -> Any:
    """Slow, but it takes NaN, half an emoji and raw tabs, which real exports hold, and its errors give a line."""
    return json.loads(
        data.decode(), strict=False, parse_int=lambda digits: int(digits) if len(digits) < 100 else digits
    )


def as_json(cell: str) -> bytes | None:
    """None unless the whole cell is one list or object."""
    cell = cell.strip()
    if not cell.startswith(("[", "{", "c(", "list(")):
        return None
    if again := _QUOTED_AGAIN.match(cell):  # As when a CSV file is saved from one that was misread.
        cell = cell.replace(again[1], '"')
    elif _UNQUOTED_START.match(cell) and '"' not in cell:
        requoted = _encoded(_UNQUOTED_PAIR.sub(_requoted, cell))
        return requoted if _is_json(requoted) else None
    # Most cells are JSON already, or are but for the kind of quote.
    quick = (cell if '"' in cell or "\\" in cell else cell.replace("'", '"')).encode(errors="replace")
    if _is_json(quick):
        return quick
    rewritten = _rewritten(cell)
    return rewritten if rewritten and _is_json(rewritten) else None


def unpacked(value: Any) -> Any:
    """The list or object that a text spells out, or else the value itself."""
    return lenient_json(found) if isinstance(value, str) and (found := as_json(value)) else value


def _is_json(data: bytes) -> bool:
    try:
        _ANY_JSON.decode(data)
    except (msgspec.DecodeError, RecursionError):
        return False
    return not is_too_deep(data)


def _rewritten(cell: str) -> bytes | None:
    parts: list[str] = []
    opened: list[int] = []
    at = 0
    while at < len(cell):
        if not (token := _TOKEN.match(cell, at)) or len(opened) > DEEPEST_JSON:
            return None
        at, kind = token.end(), str(token.lastgroup)
        written = token[kind]
        if kind == "close" and parts[-1:] == [","]:
            parts.pop()
        elif kind not in ("close", "mark") and parts and parts[-1] not in ("[", "{", ",", ":"):
            parts.append(",")  # NumPy prints none.
        if kind == "text":
            parts.append(json.dumps(_ESCAPE.sub(_unescaped, written[1:-1]), ensure_ascii=False))
        elif kind == "name" and opened:  # R has one bracket for both, and only names make its list an object.
            parts[opened[-1]] = "{"
            parts += [f'"{written}"', ":"]
        elif kind == "open":
            opened.append(len(parts))
            parts.append("{" if written == "{" else "[")
        elif kind == "close" and opened:
            parts.append("}" if parts[opened.pop()] == "{" else "]")
        elif kind == "word":
            parts.append(_WORDS.get(written.lower(), "?"))
        else:
            parts.append(written.removesuffix("."))
    return _encoded("".join(parts))


def _requoted(pair: re.Match[str]) -> str:
    value = pair["value"]
    if value not in (None, "true", "false", "null"):
        value = json.dumps(_ESCAPE.sub(_unescaped, value), ensure_ascii=False)
    return f'{pair["before"]}"{pair["key"]}": {value or ""}'


def _encoded(written: str) -> bytes:
    """The two halves of an emoji are joined, and a lone half is replaced."""
    return written.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else _ESCAPED.get(match[1], match[0])
