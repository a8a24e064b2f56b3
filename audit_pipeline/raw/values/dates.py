"""Dates and times in any usual spelling, as UTC."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from dateutil import parser

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.values.single import RecordError, is_missing
from audit_pipeline.wording import quoted

DATE_ORDERS = ("dmy", "mdy")

_YEAR_LAST = re.compile(
    r"(?<![\d/.:-])(\d{1,2})( ?[/-] ?|\. ?| )(\d{1,2})(?: ?[/-] ?|\. ?|,? )(?:\d{4}|\d{2})(?![\d:])"
)
_NUMBER = re.compile(r"(?:\d{5}|\d{10,13})(?:[.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_YEARS = range(2004, 2100)


class DateOrderNeededError(Exception):
    """A date such as 01/02/2024 was met before the file's order of day and month was known."""


def moment(value: Any, order: str | None) -> datetime | None:
    if is_missing(value):
        return None
    found = _parse(str(value).strip(), order) if isinstance(value, str | int | float) else None
    if found is None or found.year not in _YEARS:
        raise RecordError(f"{quoted(value)} is not a date")
    return found


def infer_date_order(dates: Iterable[tuple[str, Any]]) -> str:
    """The order that a file's dates prove, given each with its place."""
    proofs: dict[str, str] = {}
    doubtful = None
    for place, value in dates:
        if isinstance(value, str) and (match := _year_last(value)):
            first, second = int(match[1]), int(match[3])
            if min(first, second) <= 12 < max(first, second) <= 31:
                proofs.setdefault("dmy" if first > 12 else "mdy", f"{quoted(value)} at {place}")
            elif first != second:
                doubtful = doubtful or f"{quoted(value)} at {place}"
    if len(proofs) == 1 or not (proofs or doubtful):
        return next(iter(proofs), "dmy")
    cause = f"{proofs['dmy']} has the day first and {proofs['mdy']} the month" if proofs else f"{doubtful} is ambiguous"
    raise SourceError(f"the date {cause}; say which comes first with --date-order dmy or --date-order mdy")


@lru_cache(maxsize=16384)
def _parse(written: str, order: str | None) -> datetime | None:
    try:
        found = _from_number(float(written.replace(",", "."))) if _NUMBER.fullmatch(written) else None
        found = found or _from_text(written, order)
        return found.astimezone(UTC).replace(tzinfo=None) if found and found.tzinfo else found
    except (ValueError, OverflowError, parser.UnknownTimezoneWarning):
        return None


def _from_number(number: float) -> datetime:
    if number < 100_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86400))
    # Not fromtimestamp, which on Windows fails after the year 3000.
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=number / 1000 if number >= 1e11 else number)


def _from_text(written: str, order: str | None) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(written)
    if len(written) > 60 or (written.isdigit() and len(written) < 8):  # 010224 could be in any order.
        return None
    day_first = False
    if match := _year_last(written):
        # With points the day comes first, unless the date itself shows otherwise.
        if order is None and not ("." in match[2] and int(match[3]) <= 12):
            raise DateOrderNeededError
        day_first = order != "mdy"
        if int(match[3 if day_first else 1]) > 12:
            return None
    written = re.sub(r"(?:UTC|GMT)(?=[+-]\d)", "", written)  # dateutil would read GMT+1 as one hour behind.
    with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
        # Two defaults expose a missing day, month or year, which dateutil would fill in.
        one, other = (
            parser.parse(written, dayfirst=day_first, default=default, tzinfos=_zone)
            for default in (datetime(2004, 1, 1), datetime(2008, 3, 3))
        )
    return one if one == other else None


def _year_last(written: str) -> re.Match[str] | None:
    """A day and a month in figures, in either order, perhaps after a weekday or a time."""
    match = _YEAR_LAST.search(written)
    return match if match and not re.search(r"\d{4}", written[: match.start()]) else None


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("a zone's abbreviation does not say which offset is meant")
    return offset
