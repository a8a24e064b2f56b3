"""Single values, however an export or a spreadsheet spelled them."""

import json
import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

from audit_pipeline.raw.fields.names import by_field_name
from audit_pipeline.raw.values.literals import as_json, unpacked
from audit_pipeline.raw.values.numerals import value_of
from audit_pipeline.wording import quoted

NOT_A_VALUE = frozenset({"", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "NULL", "null", "<NA>", "character(0)"})
"""What programs write into an empty cell. Unlike "None" or "-", none of these is taken for free text."""
TOTALS = frozenset({"all", "total", "totals", "grand total", "sum"})
"""What names a row of totals, in lower case."""
_MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"})
_SURROGATE = re.compile("[\ud800-\udfff]")
_GROUPED = re.compile(r"(?!0)\d{1,3}([,. \u00a0\u202f'’])\d{3}(?:\1\d{3})*")
_BOUND = re.compile(
    r"(lower|upper)[_ ]bound\W*?:\s*['\"]?([^'\"}]*?)['\"]?\s*(?=[,;]\s*['\"]?(?:lower|upper)|}|$)", re.I
)
_FLOAT = re.compile(r"(\d+)(?=[.,eE])(?:[.,](\d+))?(?:[eE]\+?(\d{1,3}))?", re.ASCII)
_AS_TEXT = re.compile(r"^(?:'|=\")(\d+)\"?$")  # The marks that make a spreadsheet keep digits as text.
_END = r"(?:(?-i:[A-Z]{3})|[^\W\d]{0,2})[^\w\s<>≤≥.,(–-]? ?(\d[\d,. ]{0,20}?) ?([KM]?)"
_BAND = re.compile(rf"(?:([<>≤≥]) ?|{_END} ?[-–] ?)?{_END}(\+?)(?: ?[^\w\s+-]| [A-Z]{{3}})?", re.IGNORECASE)
RANGE_ENDS = {
    **dict.fromkeys(("lower_bound", "lower", "min"), "lower_bound"),
    **dict.fromkeys(("upper_bound", "upper", "max"), "upper_bound"),
}
_AS_SHOWN = ("impressions_text", "text")
RANGE_KEYS = frozenset({*RANGE_ENDS, *_AS_SHOWN})
LARGEST_COUNT = 10**13
LONGEST_TEXT = 100_000
"""Characters in one field of an ad. A post on Facebook may have 63,206."""
_EXACT_IN_A_FLOAT = 2**53


class RecordError(ValueError):
    """Why one record cannot be read as an ad."""


class LostDigitsError(RecordError):
    """An id that was rounded as a number."""


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) < 9 and value.strip().lower() in _MISSING
    return value is None or (isinstance(value, float) and math.isnan(value))


def text(value: Any) -> str | None:
    """Free text, trimmed and composed. A word such as "None" is text."""
    if not isinstance(value, str):
        if is_missing(value):
            return None
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise RecordError(f"{quoted(value)} is not text")
        value = str(value)
    if "\r" in within_limit(value):
        value = value.replace("\r\n", "\n").replace("\r", "\n")
    try:
        value.encode()
    except UnicodeEncodeError:  # Half an emoji, where a text was cut short.
        value = _SURROGATE.sub("\ufffd", value)
    return unicodedata.normalize("NFC", value.replace("\x00", "\ufffd")).strip() or None


def texts(value: Any) -> list[Any]:
    """A list of texts, which a table's cell or a string may spell out. An ad's words may look like any other list."""
    items = unpacked(value)
    is_list = isinstance(items, list) and (items is value or all(isinstance(item, str | None) for item in items))
    return items if is_list else [value]


def within_limit(written: str) -> str:
    if len(written) > LONGEST_TEXT:
        raise RecordError(f"the text has {len(written):,} characters, and the limit is {LONGEST_TEXT:,}")
    return written


def word(value: Any) -> str | None:
    """A code or a name from a fixed list, where NA and its like mean unknown."""
    return None if is_missing(value) else text(value)


def words(value: Any) -> list[str] | None:
    if is_missing(value):
        return None
    items = value if isinstance(value, list) else re.split(r"[,;]", (text(value) or "").strip("[]"))
    return [item for item in ((word(item) or "").strip("'\" ").lower() for item in items) if item] or None


def identifier(value: Any) -> str | None:
    """An id as text. One that may have lost digits is an error, since it could be another ad's."""
    if isinstance(value, str) and value.isascii() and value.isdigit():
        return value
    if is_missing(value):
        return None
    written = _AS_TEXT.sub(r"\1", unicodedata.normalize("NFKC", text(value) or ""))
    if _GROUPED.fullmatch(written):
        return re.sub(r"\D", "", written)
    if match := _FLOAT.fullmatch(written):
        whole, decimals, exponent = match[1], match[2] or "", int(match[3] or 0)
        digits = whole + decimals[:exponent]
        if not decimals[exponent:].strip("0"):
            if len(decimals) >= exponent and int(digits[:20]) < _EXACT_IN_A_FLOAT:
                return digits
            raise LostDigitsError(
                f"{quoted(value)} has lost digits: a spreadsheet destroyed it by rounding it as a number; "
                "export the ads again, and keep ids as text"
            )
    elif re.fullmatch(r"(?=.*\d)[A-Za-z0-9][\w-]{0,63}", written, re.ASCII):
        return written
    if written.isalpha():
        raise RecordError(f"{quoted(value)} is not an id but a word; such ads cannot be told apart, and are not merged")
    raise RecordError(f"{quoted(value)} is not an id")


def count(value: Any) -> int | None:
    if isinstance(value, bool):
        raise RecordError(f"{quoted(value)} is not a count")
    number = value
    if not isinstance(value, int):
        if is_missing(value):
            return None
        if isinstance(value, str) and _GROUPED.fullmatch(value.strip()):
            number = re.sub(r"\D", "", value)
        number = _number(number)
    if not 0 <= number < LARGEST_COUNT or number != int(number):
        raise RecordError(f"{quoted(value)} is not a count")
    return int(number)


def is_share(written: str) -> bool:
    """Whether it is a percentage or a fraction, which no count of people is."""
    try:
        count(written)
    except RecordError:
        with suppress(RecordError):
            return fraction(written) is not None
    return False


def fraction(value: Any) -> float | None:
    """A share as written: a part of 1, or of 100 if the rest of its list says so."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isnan(number):
        if is_missing(value):
            return None
        is_percent = isinstance(value, str) and value.rstrip().endswith("%")
        number = _number(value.rstrip("% \u00a0")) / 100 if is_percent else _number(value)
    if not 0 <= number <= 100:
        raise RecordError(f"{quoted(value)} is not a share")
    return number


def flag(value: Any) -> bool | None:
    if isinstance(value, bool) or is_missing(value):
        return value if isinstance(value, bool) else None
    written = str(value).strip().lower()
    if written not in ("true", "yes", "1", "false", "no", "0"):
        raise RecordError(f"{quoted(value)} is neither true nor false")
    return written in ("true", "yes", "1")


def bounds(value: Any) -> tuple[int | None, int | None]:
    """A range's two ends. The top band has no upper one."""
    if isinstance(inner := unpacked(value), dict):
        ends = {RANGE_ENDS.get(name, name): end for name, end in by_field_name(inner).items()}
        if ends and not {"lower_bound", "upper_bound"} & ends.keys():
            if shown := [ends[name] for name in _AS_SHOWN if name in ends]:
                return bounds(shown[0])
            raise RecordError(f"{quoted(value)} has no lower_bound or upper_bound")
    elif is_missing(value):
        return None, None
    elif isinstance(value, str) and (found := _BOUND.findall(value)):
        ends = {f"{end.lower()}_bound": number for end, number in found}
    elif isinstance(value, str) and (band := _band(value)):
        ends = {"lower_bound": band[0], "upper_bound": band[1]}
    elif 0 <= (exact := _number(value)) < LARGEST_COUNT:
        ends = {"lower_bound": math.floor(exact), "upper_bound": math.ceil(exact)}
    else:
        raise RecordError(f"{quoted(value)} is not a count")
    lower, upper = count(ends.get("lower_bound")), count(ends.get("upper_bound"))
    if lower is not None and upper is not None and upper < lower:
        raise RecordError(f"the upper bound {upper} is below the lower bound {lower}")
    return lower, upper


def _band(written: str) -> tuple[int | None, int | None] | None:
    """A range as the website shows it: 10K-15K, <$100, >1M or 1M+. An exact sum of money lies between two units."""
    if not (match := _BAND.fullmatch(" ".join(written.split()))):
        return None
    sign, start, start_unit, end, end_unit, plus = match.groups()

    def size(digits: str, unit: str) -> float:
        number = _number(re.sub(r"\D", "", digits) if _GROUPED.fullmatch(digits) and not unit else digits)
        return round(number * {"": 1, "k": 1000, "m": 10**6}[unit.lower()], 6)

    last = size(end, end_unit)
    if plus or sign in (">", "≥"):
        return math.floor(last), None
    if sign:
        return 0, math.ceil(last) - (sign == "<")
    return math.floor(size(start, start_unit) if start else last), math.ceil(last)


def objects(value: Any) -> list[dict[str, Any]]:
    """A list of objects. The website's CSV writes it as JSON without the brackets."""
    if isinstance(value, list):
        items = value
    elif is_missing(value):
        return []
    elif isinstance(value, str):
        written = value.strip()
        written = written if written.startswith("[") else f"[{written}]"
        try:
            items = json.loads(as_json(written) or written)
        except (ValueError, RecursionError):
            raise RecordError(f"{quoted(value)} is not a list, or is cut short") from None
    else:
        items = [value]
    for item in items:
        if not isinstance(item, dict):
            raise RecordError(f"{quoted(item)} is not an object")
    return [row for item in items for row in _by_row(item)]


def _by_row(item: dict[str, Any]) -> list[dict[str, Any]]:
    """R prints a table column by column."""
    lengths = {len(column) if isinstance(column, list) else 0 for column in item.values()}
    if len(item) < 2 or len(lengths) > 1 or 0 in lengths:
        return [item]
    return [dict(zip(item, row, strict=True)) for row in zip(*item.values(), strict=True)]


def _number(value: Any) -> float:
    try:
        if not isinstance(value, bool):
            return float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        if isinstance(value, str) and (number := value_of(value)) is not None:
            return number
    raise RecordError(f"{quoted(value)} is not a number")
