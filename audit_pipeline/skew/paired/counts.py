"""Whom each ad reached, from an Ads Manager export or a plain table of counts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.saved_table import MissingColumnsError, SavedRow, read_table
from audit_pipeline.raw.values.single import TOTALS, is_missing
from audit_pipeline.tables.common import GENDER_SPELLINGS, gender_group
from audit_pipeline.wording import listed, quoted

_GROUP_OF = {word: gender_group(word.replace("-", "")) for word in GENDER_SPELLINGS}
_GROUPS = {group: [word for word in _GROUP_OF if _GROUP_OF[word] == group] for group in _GROUP_OF.values()}
_TOTALS = {"", *TOTALS}

_NAMES = {
    "ad set": ("Ad set name", "Ad set", "Ad group name", "Ad group"),
    "ad": ("Ad name", "Ad", "Name", "Job", "Job title", "Title", "Creative", "Variant", "Label"),
    "ad set id": ("Ad set ID", "Ad group ID"),
    "ad id": ("Ad ID", "ID"),
}
_CAMPAIGN = {"campaign": ("Campaign name", "Campaign")}
# Nobody is in two age bands or countries, so those rows add up. One person may be in two days or placements.
_APART = {"age": ("Age", "Age range", "Age group"), "country": ("Country",)}
_OVERLAPPING = {
    "day": ("Day", "Date", "Week", "Month"),
    "reporting period": ("Reporting starts",),
    **{name: (name,) for name in ("placement", "platform", "region")},
    "device": ("Impression device", "Device platform", "Device"),
}
_COLUMNS = {
    **_NAMES,
    **_CAMPAIGN,
    **_APART,
    **_OVERLAPPING,
    "gender": ("Gender", "Sex"),
    "reach": ("Reach", "Accounts Center accounts reached", "People", "Users", "Unique users", "Count", "N"),
    "impressions": ("Impressions",),
    "starts": ("Starts", "Start date"),
    **{
        gender: [form.format(word) for form in ("{}", "{} reach", "reach {}", "{} count", "n {}") for word in words]
        for gender, words in _GROUPS.items()
    },
}
_NAMES_LISTED = 12
_MEASURE = re.compile(r"[-+$€£]?[\d\s.,']*[%€]?")


class UnclearAdError(AuditError):
    """A name that does not pick out one ad's counts."""


@dataclass(frozen=True)
class Ad:
    name: str
    campaign: str | None
    women: int
    men: int
    unknown: int | None
    starts: str | None
    counts_impressions: bool


def read_counts(path: Path) -> list[SavedRow]:
    """A table with a row per ad and gender, or a row per ad and a column per gender."""
    try:
        rows = read_table(path, _COLUMNS, _is_enough)
    except MissingColumnsError:
        needed = "no row names the columns that are needed: ad, gender and reach; or ad, women and men"
        raise AuditError(f"{path}: {needed}. {_advice_on_columns(path)}") from None
    if not rows:
        raise AuditError(f"{path} has a header and no counts.")
    return rows


def _advice_on_columns(path: Path) -> str:
    try:
        rows = read_table(path, _COLUMNS, lambda found: _is_enough({*found, "gender"}))
    except MissingColumnsError:
        return "The headers must be in English: rename them, or set Ads Manager to English and export again."
    for header in rows[0].unread if rows else ():
        if {"female", "male"} <= {_GROUP_OF.get(_folded(row.unread[header])) for row in rows}:
            return f"The headers must be in English: rename {quoted(header)} to Gender."
    return "No column is headed Gender. In Ads Manager, break the report down by gender, and export it in English."


def _is_enough(found: set[str]) -> bool:
    is_long = "gender" in found and not found.isdisjoint(("reach", "impressions"))
    return not found.isdisjoint((*_NAMES, *_CAMPAIGN)) and (is_long or {"female", "male"} <= found)


def find_ad(rows: list[SavedRow], name: str, campaign: str | None = None) -> Ad:
    """The one ad with this name or id; failing that, the one whose name has these words."""
    table = rows
    if campaign is not None:
        if "campaign" not in rows[0].cells:
            raise UnclearAdError(f"The file has no campaign column, so it has no campaign {quoted(campaign)}.")
        _, rows = _named(rows, ["campaign"], campaign, "campaign")
    column, rows = _named(rows, [known for known in _NAMES if known in rows[0].cells] or ["campaign"], name, "ad")
    name = rows[0].cells[column]
    campaigns = _distinct(rows, "campaign")
    if len(campaigns) > 1:
        raise UnclearAdError(f"{name!r} is in {len(campaigns)} campaigns. Name one of: {_listed(campaigns)}.")
    people = _people(rows, name)
    _require_whole(rows, table, column)
    return Ad(
        name,
        campaigns[0] if campaigns else None,
        people.get("female", 0),
        people.get("male", 0),
        people.get("unknown"),
        rows[0].text("starts"),
        _is_long(rows[0]) and "reach" not in rows[0].cells,
    )


def _named(rows: list[SavedRow], columns: list[str], name: str, what: str) -> tuple[str, list[SavedRow]]:
    wanted = _folded(name)
    for column in columns if wanted else ():
        if found := [row for row in rows if _folded(row.cells[column]) == wanted]:
            return column, found
    as_words = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")
    for column in columns if wanted else ():
        if found := [row for row in rows if as_words.search(_folded(row.cells[column]))]:
            if len(names := _distinct(found, column)) > 1:
                raise UnclearAdError(f"{quoted(name)} could be any of: {_listed(names)}. Give the whole name.")
            return column, found
    raise UnclearAdError(f"No {what} is named {quoted(name)}. There are: {_listed(_distinct(rows, columns[0]))}.")


def _require_whole(rows: list[SavedRow], table: list[SavedRow], column: str) -> None:
    """A row whose name was merged away or mistyped would be left out of the ad's counts unnoticed."""
    name, campaign = _folded(rows[0].cells[column]), _folded(rows[0].cells.get("campaign", ""))
    alike: dict[str, list[SavedRow]] = {}
    lines = {row.line for row in rows}
    for above, row in pairwise([table[0], *table]):
        other = _folded(row.cells[column])
        is_alike = name in other if other else above.line in lines
        if is_alike and row.line not in lines and _folded(row.cells.get("campaign", "")) in ("", campaign):
            alike.setdefault(other, []).append(row)
    groups = set(map(_group, rows))
    for others in alike.values():
        theirs = set(map(_group, others))
        if theirs.isdisjoint(groups) and all(map(_TOTALS.isdisjoint, theirs)):
            raise UnclearAdError(
                f"The name at {others[0].place} is {quoted(others[0].cells[column])}, and it has a group that "
                f"{quoted(rows[0].cells[column])} lacks. Give every row of an ad the same name, and other ads another."
            )


def _group(row: SavedRow) -> tuple[str, ...]:
    return tuple(gender_group(_folded(row.cells[column])) for column in ("gender", *_APART) if column in row.cells)


def _people(rows: list[SavedRow], name: str) -> dict[str, int]:
    """By gender. Ads Manager writes no row for a gender that an ad did not reach."""
    cells: dict[str, list[tuple[SavedRow, str]]] = {}
    for row in rows:
        if not _is_long(row):
            for gender in _GROUPS:
                if gender in ("female", "male") or row.text(gender):
                    cells.setdefault(gender, []).append((row, gender))
        elif (word := _folded(row.cells["gender"])) not in _TOTALS:
            if word not in _GROUP_OF:
                raise row.error(f"gender: {quoted(row.cells['gender'])} is not female, male or unknown")
            cells.setdefault(_GROUP_OF[word], []).append((row, "reach" if "reach" in row.cells else "impressions"))
    people: Counter[str] = Counter()
    for group, found in sorted(cells.items()):
        apart = _without_overlap([row for row, _ in found], name)
        people[GENDER_SPELLINGS[group]] += sum(_count(row, found[0][1]) for row in apart)
    return people


def _without_overlap(rows: list[SavedRow], name: str) -> list[SavedRow]:
    """Of one ad's rows for one gender, those that hold each person once."""
    varying = [
        column
        for column in (*_NAMES, *_APART, *_OVERLAPPING)
        if len({_folded(row.cells.get(column, "")) for row in rows}) > 1
    ]
    totals = [row for row in rows if all(_folded(row.cells[column]) in _TOTALS for column in varying)]
    if len(totals) == 1:
        return totals
    keys = [tuple(_folded(row.cells[column]) for column in varying if column in _APART) for row in rows]
    if len(set(keys)) == len(keys) and all(part not in _TOTALS for key in keys for part in key):
        return rows
    repeated = next((key for key, times in Counter(keys).items() if times > 1), None)
    clashing = [row for row, key in zip(rows, keys, strict=True) if repeated in (key, None)]
    raise _overlap_error(clashing, name, [column for column in varying if column not in _APART])


def _overlap_error(rows: list[SavedRow], name: str, differing: list[str]) -> UnclearAdError:
    """Only a row that is there twice may be deleted: any other holds people of its own."""
    places = f"{name!r} has several rows for one gender ({rows[0].place} and {rows[1].place})"
    anew = "Export it broken down by gender alone"
    if breakdowns := differing[:1] or _unread_breakdowns(rows):
        advice = "Name one of those" if breakdowns[0] in _NAMES else anew
        by = listed(breakdowns)
        return UnclearAdError(f"{places}, by {by}. One person may be in two, so they do not add up. {advice}.")
    if all((row.cells, row.unread) == (rows[0].cells, rows[0].unread) for row in rows):
        return UnclearAdError(f"{places}, which are the same. If one is a copy, delete it.")
    return UnclearAdError(
        f"{places}. They may share people, and one alone is not the whole. {anew}, or if they are different ads, give "
        "each its own name or id."
    )


def _unread_breakdowns(rows: list[SavedRow]) -> list[str]:
    """Ads Manager has dozens of breakdowns, so they are known by what they hold: words or ids, and no measure."""
    varying = (header for header in rows[0].unread if len({row.unread[header] for row in rows}) > 1)
    return [
        quoted(header)
        for header in varying
        if _folded(header).endswith(" id") or sum(map(_is_wording, {row.unread[header] for row in rows})) > 1
    ]


def _is_wording(cell: str) -> bool:
    return not is_missing(cell) and not _MEASURE.fullmatch(cell)


def _count(row: SavedRow, column: str) -> int:
    people = row.count(column)
    if people is None:
        raise row.error(f"{row.name(column)} has no count; write 0 only if the ad reached nobody")
    return people


def _is_long(row: SavedRow) -> bool:
    return not {"female", "male"} <= row.cells.keys()


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _distinct(rows: Iterable[SavedRow], column: str) -> list[str]:
    return sorted({_folded(row.cells[column]): row.cells[column] for row in rows if row.cells.get(column)}.values())


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_LISTED:,} more" if len(names) > _NAMES_LISTED else ""
    return ", ".join(map(repr, names[:_NAMES_LISTED])) + more or "none, since that column is empty"
