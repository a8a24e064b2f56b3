"""Finds the archive's fields by name in one ad's record, wherever they are nested and however they were flattened."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from audit_pipeline.raw.fields.forms import assembled, in_api_form, is_empty
from audit_pipeline.raw.fields.names import TELLING_FIELDS, TIME_FIELDS, by_field_name
from audit_pipeline.raw.fields.paths import (
    ARCHIVE_IDS,
    DISTINCT,
    FIELDS,
    LISTS,
    OTHER_THINGS,
    PARTS,
    RANGES,
    TEXTS,
    Path,
    are_an_ads,
    path_of,
)
from audit_pipeline.raw.values.literals import Written, decoded, unpacked
from audit_pipeline.raw.values.single import RecordError
from audit_pipeline.wording import quoted

_RANKS = {name: rank for rank, name in enumerate(FIELDS)}
_STRUCTURED = {*TEXTS, *RANGES, *LISTS}
_OF_A_PAGE = {("page", "id"): "page_id", ("page", "name"): "page_name", ("advertiser", "name"): "advertiser_name"}
_COUNTS = "age_country_gender_reach_breakdown"
_OUTSIDE_THE_EU = {"uk_transparency", "br_transparency"}
_RUNNING = {"true", "1", "1.0", "yes", "active"}
_LONGEST_ROW_NUMBER = 8


@dataclass
class _Find:
    """One of the names, where it stands, and the keys or columns that hold its value."""

    parents: Path
    name: str
    leaves: list[tuple[Path, Any]] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)

    @property
    def value(self) -> Any:
        return in_api_form(FIELDS[self.name], assembled(FIELDS[self.name], self.leaves))


class Search:
    def __init__(self, written: Mapping[str, Any], given: Mapping[str, Written]) -> None:
        """`written` holds values by the file's names. `given` are the fields that stood where the API has them."""
        self._given = given
        self._finds: dict[tuple[Path, str], _Find] = {}
        self._names = set(given)
        self._unread = [label for key, value in written.items() for label in self._visit(key, (), path_of(key), value)]

    @property
    def is_ad(self) -> bool:
        return are_an_ads(self._names)

    @property
    def id_label(self) -> str | None:
        best = self._id()
        return best.labels[0] if best else None

    def fields(self) -> tuple[dict[str, Written], list[str]]:
        """The API's fields, and the names of what holds a value that went into none of them."""
        own_id = self._id()
        values = {"id": _agreed(own_id)} if own_id else {}
        read = set(own_id.labels if own_id else ())
        for name, finds in self._by_field(own_id).items():
            if is_empty(given := decoded(self._given.get(name))):
                values[name] = _texts(finds) if name in TEXTS else _counts(finds) if name == _COUNTS else finds[0][1]
            taken = values.get(name, given)
            read.update(label for find, value in finds if _is_in(value, taken) for label in find.labels)
        if str(values.pop("is_active", None)).lower() in _RUNNING and not self._has("ad_delivery_stop_time"):
            values.pop("ad_delivery_stop_time", None)  # For an ad that still runs, the site gives the day of the visit.
        if pair := {name: values.pop(name) for name in ("payer", "beneficiary") if name in values}:
            values = values if self._has("beneficiary_payers") else {"beneficiary_payers": [pair]} | values
        passed_over = (find for find in self._finds.values() if not all(is_empty(leaf) for _, leaf in find.leaves))
        unread = [*self._unread, *(label for find in passed_over for label in find.labels if label not in read)]
        return {**self._given, **{name: json.dumps(value).encode() for name, value in values.items()}}, unread

    def _has(self, api_name: str) -> bool:
        is_found = any(find.name == api_name and not is_empty(find.value) for find in self._finds.values())
        return is_found or not is_empty(decoded(self._given.get(api_name)))

    def _visit(self, label: str, above: Path, names: Path, value: Any) -> list[str]:
        """Notes each find, and gives the labels of the rest. A branch with no find is named as a whole."""
        path = above + names
        self._names.update(names)
        for at in range(len(above), len(path)):
            name = _OF_A_PAGE.get((path[at - 1], path[at]), path[at]) if at else path[at]
            is_single = at == len(path) - 1 and not isinstance(value, dict | list)
            if name in FIELDS and (is_single or FIELDS[name] in _STRUCTURED):
                parents = path[: at - (name != path[at])]
                find = self._finds.setdefault((parents, name), _Find(parents, name))
                find.leaves.append((path[at + 1 :], value))
                find.labels.append(label)
                return []
        if is_empty(value := unpacked(value)):
            return []
        before = len(self._finds)
        unread = [inner for child in _children(label, value) for inner in self._visit(child[0], path, *child[1:])]
        return unread if len(self._finds) > before else [label]

    def _id(self) -> _Find | None:
        """Beside the archive's own name for it, even an empty one, `id` is a scraper's or a database's."""
        distinct = [find for find in self._finds.values() if find.name in DISTINCT]
        homes = {find.parents for find in distinct if FIELDS[find.name] in (*TEXTS, *TIME_FIELDS)}
        homes |= {()} if TELLING_FIELDS & self._given.keys() else set()
        places = {(), ("ad",), *homes, *(find.parents for find in distinct if PARTS.issuperset(find.parents))}
        ids = [find for find in self._finds.values() if FIELDS[find.name] == "id"]
        ids = [find for find in ids if find.name in ARCHIVE_IDS] or [find for find in ids if find.parents in places]

        def rank(find: _Find) -> tuple[int, ...]:
            if find.name in ARCHIVE_IDS:
                return len(find.parents), is_empty(find.value), _RANKS[find.name]
            is_doubtful = is_empty(find.value) if find.name == "ad_id" else _is_row_number(find.value)
            return find.parents not in homes, len(find.parents), is_doubtful, _RANKS[find.name]

        return min(ids, key=rank, default=None)

    def _by_field(self, own_id: _Find | None) -> dict[str, list[tuple[_Find, Any]]]:
        """The finds that are this ad's, with their values, best first."""
        home = own_id.parents if own_id else ()
        other_ads = [
            find.parents
            for find in self._finds.values()
            if own_id and find.name in ARCHIVE_IDS and find.parents != home and str(find.value) != str(own_id.value)
        ]
        fields: dict[str, list[tuple[_Find, Any]]] = {}
        for find in sorted(self._finds.values(), key=_precedence):
            is_foreign = any(find.parents[: len(parents)] == parents for parents in other_ads)
            if (
                FIELDS[find.name] != "id"
                and not is_foreign
                and _is_own(find, home)
                and not is_empty(value := find.value)
            ):
                fields.setdefault(FIELDS[find.name], []).append((find, value))
        return {name: finds for name, finds in fields.items() if name in TEXTS or not _is_series(finds, home)}


def _children(label: str, value: Any) -> Iterable[tuple[str, Path, Any]]:
    if isinstance(value, dict):
        return ((f"{label}/{key}", path_of(key), item) for key, item in value.items())
    items = enumerate(value) if isinstance(value, list) else ()
    return ((label, (str(index),), item) for index, item in items if isinstance(item, dict))


def _precedence(find: _Find) -> tuple[int, ...]:
    """An ad that ran in the EU and elsewhere is given its targeting in the EU."""
    is_elsewhere = not _OUTSIDE_THE_EU.isdisjoint(find.parents)
    return is_elsewhere, find.name not in DISTINCT, len(find.parents), _RANKS[find.name]


def _is_own(find: _Find, home: Path) -> bool:
    is_at_home = find.parents[: len(home)] == home
    below = find.parents[len(home) :] if is_at_home else find.parents
    if find.name in DISTINCT:
        return OTHER_THINGS.isdisjoint(below)
    if find.name in ("title", "caption") and not below:  # In a table of one's own, a title may be a job's.
        return False
    return is_at_home and all(name in PARTS or name.isdecimal() for name in below)


def _is_series(finds: list[tuple[_Find, Any]], home: Path) -> bool:
    """Differing values in the items of a list, such as one for each day, none of which is the ad's."""
    listed = [value for find, value in finds if any(map(str.isdecimal, find.parents[len(home) :]))]
    is_first_listed = any(map(str.isdecimal, finds[0][0].parents[len(home) :]))
    return is_first_listed and any(value != listed[0] for value in listed)


def _texts(finds: list[tuple[_Find, Any]]) -> list[Any]:
    """The texts under the API's name; or else the ad's own, and then those of its cards."""
    if finds[0][0].name in DISTINCT:
        return list(finds[0][1])
    ordered = sorted(finds, key=lambda pair: [int(n) for n in pair[0].parents if n.isdecimal() and len(n) < 9])
    return [text for _, texts in ordered for text in texts]


def _counts(finds: list[tuple[_Find, Any]]) -> Any:
    """The website keeps the UK's and Brazil's counts apart from the EU's, where the API has one list."""
    entries = finds[0][1]
    for find, more in finds[1:]:
        if _OUTSIDE_THE_EU.intersection(find.parents) and isinstance(entries, list) and isinstance(more, list):
            listed = set(map(_country, entries))
            entries = entries + [entry for entry in more if _country(entry) not in listed]
    return entries


def _country(entry: Any) -> str:
    return str(by_field_name(entry).get("country") if isinstance(entry, dict) else None).upper().replace("UK", "GB")


def _is_in(value: Any, taken: Any) -> bool:
    if isinstance(value, list) and isinstance(taken, list):
        return value == taken or all(item in taken for item in value)
    return str(value) == str(taken)


def _is_row_number(value: Any) -> bool:
    return is_empty(value) or (str(value).isdecimal() and len(str(value)) <= _LONGEST_ROW_NUMBER)


def _agreed(own_id: _Find) -> Any:
    ids = {str(value) for _, value in own_id.leaves if not is_empty(value)}
    if len(ids) > 1:
        raise RecordError(f"{' and '.join(map(quoted, own_id.labels))} give different ids")
    return own_id.value
