"""Which ad a record is about, and whose. An id that may have lost digits is never used: it could be another ad's."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from audit_pipeline.raw.values.literals import Written, decoded
from audit_pipeline.raw.values.single import TOTALS, LostDigitsError, RecordError, identifier, word

LOST = ""
"""Stands for a page id that a spreadsheet destroyed."""

META_LINK = re.compile(r"facebook\.com/ads/|/render_ad/")

_ID_IN_LINK = re.compile(r"[?&;]id=(\d+)(?:&|$)", re.IGNORECASE)
_NUMERIC = re.compile(r"\d[\d.,]*(?:[eE]\+?\d+)?", re.ASCII)
# What people put before an id to keep it as text, as the Wesleyan Media Project does, and the website's own label.
_PREFIX = re.compile(r"\A\s*(?:x?_|x|(?:library )?id[_:]? ?)(?=\d{9,}\s*\Z)", re.IGNORECASE)
_NO_NAMES = {"unknown", *TOTALS}
_SHORTEST_ROUNDED = 12
# A spreadsheet keeps 15 digits of a number, and 6 once it has saved it as 9.75734E+14.
# One sound id in ten looks like the first, so all must; one in a million looks like the second.
_ROUNDINGS = ((16, re.compile(r"\d{15}0+"), 1), (_SHORTEST_ROUNDED, re.compile(r"\d{6}0{6,}"), 0.001))
_NO_COINCIDENCE = 5


def ad_id(fields: Mapping[str, Written], platform: str | None = None) -> str:
    """The id from its own field, else from the snapshot link, else from `_id`."""
    found, fault = None, "it has no id, and no snapshot link that holds one"
    try:
        found = _any_id(decoded(fields.get("id")), platform)
    except RecordError as error:
        fault = f"id: {error}"
    if found and (found[-1] != "0" or len(found) < _SHORTEST_ROUNDED):
        return found
    link = decoded(fields.get("ad_snapshot_url"))
    linked = match[1] if isinstance(link, str) and (match := _ID_IN_LINK.search(link.strip())) else None
    if linked and (not found or _is_rounded_from(found, linked)):
        return linked
    if found:
        return found
    with suppress(RecordError):
        # A database's own key may stand in `_id`, so only digits count.
        if (found := identifier(decoded(fields.get("_id")))) and found.isdigit():
            return found
    raise RecordError(fault)


def joined_id(parts: list[str]) -> str:
    """An id made of several cells. A part that lost digits stands for the whole, which is then refused."""
    return next(filter(has_lost_digits, parts), " / ".join(parts))


def has_lost_digits(written: str) -> bool:
    try:
        identifier(written)
    except RecordError as error:
        return isinstance(error, LostDigitsError)
    return False


def page_id(value: Any, platform: str | None = None) -> str | None:
    """Meta gives 0 for any page that it does not name, so 0 is no one advertiser."""
    if isinstance(value, str) and value.strip().lower() == "unknown":
        return None
    try:
        return _any_id(value.casefold() if platform and isinstance(value, str) else value, platform)
    except LostDigitsError:
        return LOST


def rounding_among(cells: Iterable[str]) -> re.Pattern[str] | None:
    """The form of the ids that a spreadsheet filled up with zeros, if too many have it for chance."""
    ids = {cell.strip().removesuffix(".0") for cell in cells}
    for digits, rounded, least_part in _ROUNDINGS:
        long = [written for written in ids if written.isdigit() and len(written) >= digits]
        if sum(map(bool, map(rounded.fullmatch, long))) >= max(_NO_COINCIDENCE, least_part * len(long)):
            return rounded
    return None


def marked_if_rounded(cell: str, rounding: re.Pattern[str]) -> str:
    """A rounded id in the spelling that shows which digits it has lost."""
    digits = cell.strip().removesuffix(".0")
    return f"{digits[0]}.{digits[1:].rstrip('0') or 0}E+{len(digits) - 1}" if rounding.fullmatch(digits) else cell


def _any_id(value: Any, platform: str | None) -> str | None:
    """Another platform's id may be a name. Its prefix keeps it apart from every id of Meta's."""
    if not platform and isinstance(value, str) and not value.isdigit():
        value = _PREFIX.sub("", value)
    written = word(value) if platform else None
    is_name = written and written.lower() not in _NO_NAMES and not _NUMERIC.fullmatch(written)
    found = " ".join(str(written).split()) if is_name else identifier(value)
    if not found or not found.strip("0"):
        return None
    return f"{platform}:{found}" if platform else found


def _is_rounded_from(found: str, linked: str) -> bool:
    if not found.isdigit() or not len(found) == len(linked) < 30:
        return False
    return bool(abs(int(found) - int(linked)) < 10 ** (len(found) - len(found.rstrip("0"))))
