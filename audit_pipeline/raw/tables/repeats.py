"""In a table with several rows per ad, an ad may be listed more than once. Its cells must then not be added up."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from math import fsum, inf
from typing import NamedTuple

from audit_pipeline.raw.audience.groups import Group
from audit_pipeline.raw.audience.units import is_whole
from audit_pipeline.raw.values.single import RecordError, fraction
from audit_pipeline.tables.common import gender_group


class Entry(NamedTuple):
    """One row of an ad."""

    line: int
    cells: list[str]
    groups: tuple[Group, ...]
    fault: str | None

    @property
    def key(self) -> Hashable:
        place, age, gender = self.groups[0][:3]
        return (place or "").lower(), (age or "").lower(), gender_group(gender or "")


def sightings(entries: list[Entry]) -> list[list[Entry]]:
    """The rows as whole lists of shares. If no way of parting them gives that, they stay one list, to be rejected."""
    shares = {entry.line: _share(entry) for entry in entries}

    def total(part: list[Entry]) -> float:
        return fsum(shares[entry.line] for entry in part)

    if len({entry.key for entry in entries}) == len(entries) or is_whole(total(entries)):
        return [entries]
    markings = (
        (tuple(entry.cells) for entry in entries),
        (entry.line - number for number, entry in enumerate(entries)),
        _until_a_repeat(entries),
        _until_whole(shares.values()),
        _occurrences(entries),
    )
    ways = [_parted(entries, marks) for marks in markings]
    ways = [parts for parts in ways if all(is_whole(total(part)) for part in parts)]
    return min(ways, key=lambda parts: max(_gap(total(part)) for part in parts), default=[entries])


def shared_once(entries: list[Entry]) -> list[Entry]:
    """In one list of shares, a row that is listed again is not added to itself."""
    first: dict[Hashable, Entry] = {}
    return [
        entry if first.setdefault((entry.key, _share(entry)), entry) is entry else entry._replace(groups=())
        for entry in entries
    ]


def counted_once(entries: list[Entry]) -> list[Entry]:
    """Counts have no sum to check, so a repeated row is left out, and a group with two different counts is a fault."""
    first: dict[Hashable, Entry] = {}
    kept = []
    for entry in entries:
        earlier = first.setdefault(entry.key, entry)
        if earlier is entry or entry.fault:
            kept.append(entry)
        elif [group.amount for group in earlier.groups] == [group.amount for group in entry.groups]:
            kept.append(entry._replace(groups=()))
        else:
            fault = (
                f"rows {earlier.line} and {entry.line} give one group different counts; keep one, "
                "or if they are parts of a total, use a mapping with `add_rows = true`"
            )
            kept.append(entry._replace(fault=fault))
    return kept


def _share(entry: Entry) -> float:
    with suppress(RecordError):
        return fsum(fraction(group.amount) or 0 for group in entry.groups)
    return inf


def _gap(total: float) -> float:
    return min(abs(total - 1), abs(total / 100 - 1))


def _parted(entries: list[Entry], marks: Iterable[Hashable]) -> list[list[Entry]]:
    parts: dict[Hashable, list[Entry]] = {}
    for entry, mark in zip(entries, marks, strict=True):
        parts.setdefault(mark, []).append(entry)
    return list(parts.values())


def _until_a_repeat(entries: list[Entry]) -> Iterator[int]:
    part = 0
    seen: set[Hashable] = set()
    for entry in entries:
        if entry.key in seen:
            part, seen = part + 1, set()
        seen.add(entry.key)
        yield part


def _until_whole(shares: Iterable[float]) -> Iterator[int]:
    """For a second list that opens with a group that the first lacks."""
    part, total = 0, 0.0
    for share in shares:
        if abs(total - 1) < abs(total + share - 1) and is_whole(total):
            part, total = part + 1, 0.0
        total += share
        yield part


def _occurrences(entries: list[Entry]) -> Iterator[int]:
    """For a table that was sorted by group."""
    seen: Counter[Hashable] = Counter()
    for entry in entries:
        seen[entry.key] += 1
        yield seen[entry.key]
