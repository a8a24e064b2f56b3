"""Reads the groups of any format as cells, and says why an audience cannot be used."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from math import fsum  # The built-in sum rounds differently from Python 3.12 on.
from typing import Any, TypeVar

import pycountry

from audit_pipeline.raw.audience import labels
from audit_pipeline.raw.audience.groups import Audience, Group, Unit
from audit_pipeline.raw.audience.labels import NO_GROUP
from audit_pipeline.raw.audience.units import NEARLY_ALL, is_whole
from audit_pipeline.raw.fields.names import by_field_name
from audit_pipeline.raw.values.literals import Written, decoded
from audit_pipeline.raw.values.single import RecordError, count, fraction, is_missing, is_share, objects, word
from audit_pipeline.tables.common import EU, GENDER_SPELLINGS, gender_group
from audit_pipeline.wording import quoted

T = TypeVar("T")

Cell = tuple[str | None, str, str, float, int | None]
"""Country, age, gender, share and reach."""

_Key = tuple[str | None, str, str]
_Amounts = list[tuple[_Key, float]]
_UNGROUPED = (None, NO_GROUP, NO_GROUP)
_ADVICE = "write 0 only if the ad reached nobody in that group"


def read_cells(
    audience: Audience, given_unit: Unit | None = None, eu_total_reach: int | None = None
) -> tuple[list[Cell], float | None]:
    """The cells, and the part of the audience that is in no group."""
    if audience.is_table and all(is_missing(group.amount) for group in audience.groups):
        return [], None
    is_given = given_unit is not None and not audience.is_unit_stated
    if (unit := given_unit if is_given else audience.unit) is None:
        raise RecordError(
            "the figures are ambiguous: they sum to nearly 100, so they may be percentages or people; "
            "say which with --unit percent or --unit people"
        )
    amounts = _amounts(audience, unit)
    if audience.has_own_bands:
        labels.require_apart(key for key, _ in amounts)
    if unit != "share":
        if not _are_everyone(amounts, eu_total_reach if unit == "people" else None):
            _refuse_marks(audience.groups)
            if amounts and audience.is_table:
                _refuse_blank_gender(audience.groups)
    elif not audience.is_unit_stated and (completed := _made_whole(amounts, audience)):
        _refuse_blank_gender(audience.groups)
        if not is_given:
            raise RecordError(
                f"the shares sum to {fsum(amount for _, amount in amounts):.4g}, which is not a whole; "
                "if they are rounded, or the rest is of unknown age and gender, say so with --unit percent"
            )
        amounts = completed
    added = _added_up([(_UNGROUPED if NO_GROUP in key else key, amount) for key, amount in amounts])
    whole = fsum(added.values())
    if unit == "share" and added and not is_whole(whole):
        raise RecordError(f"the shares sum to {whole:.4g}, not 1")
    ungrouped = added.pop(_UNGROUPED, 0.0)
    total = fsum(added.values())
    # Impressions are not people: taking them for reach would overstate how sure a share is.
    cells: list[Cell] = [(*key, n / total, int(n) if unit == "people" else None) for key, n in added.items()]
    return cells, ungrouped / whole if ungrouped else None


def read_regions(written: Written) -> list[tuple[str | None, float]]:
    """The shares of `delivery_by_region`. What a short list leaves out goes to no region, so none is inflated."""
    rows = map(by_field_name, objects(decoded(written)))
    listed = [(labels.region_name(word(row.get("region")) or ""), fraction(row.get("percentage"))) for row in rows]
    shares = _added_up([(region, share) for region, share in listed if share])
    whole = fsum(shares.values())
    if shares and not is_whole(whole):
        if whole > 1:
            raise RecordError(f"the shares sum to {whole:.4g}, not 1")
        shares[None] = shares.get(None, 0.0) + 1 - whole
        whole = 1
    return [(region, share / whole) for region, share in shares.items()]


def _amounts(audience: Audience, unit: Unit) -> _Amounts:
    """Each group that was reached, by its country, age and gender."""
    if audience.is_table:  # The labels of a row that reached nobody do not matter: it may be one of totals.
        return [
            (_table_key(group.place, group.age, group.gender, unit, audience.has_own_bands), amount)
            for group in audience.groups
            if (amount := fraction(group.amount) if unit == "share" else _table_count(group.amount))
        ]
    read = fraction if unit == "share" else count
    listed = [(_key(group.place, group.age, group.gender), read(group.amount), group) for group in audience.groups]
    return _listed_once([(key, amount, group) for key, amount, group in listed if amount], unit)


def _key(country: str | None, age: Any, gender: Any, has_own_bands: bool = False) -> _Key:
    read_band = labels.own_band if has_own_bands else labels.age_band
    return labels.country_name(country or ""), read_band(age), labels.gender_name(gender)


@lru_cache(maxsize=4096)
def _table_key(country: str | None, age: str | None, gender: str | None, unit: Unit, has_own_bands: bool) -> _Key:
    # Meta's shares name no country, so beside them NA is R's word for none, and not Namibia.
    if (country, unit) == ("NA", "share"):
        country = None
    elif country and len(country) > 2 and word(country):
        with suppress(LookupError):
            country = pycountry.countries.lookup(country).alpha_2
    key = _key(country, age, gender, has_own_bands)
    return _UNGROUPED if NO_GROUP in key else key


def _table_count(written: str) -> int | None:
    try:
        return count(written)
    except RecordError:
        if is_share(written):
            raise RecordError(f"{quoted(written)} is not a count but a percentage or a fraction") from None
        raise


def _listed_once(reached: list[tuple[_Key, float, Group]], unit: Unit) -> _Amounts:
    """A group that is listed again is not added to itself. Two kinds of unknown gender are two groups."""
    if unit == "share":
        distinct = dict.fromkeys((key, n, gender_group(word(group.gender) or "unknown")) for key, n, group in reached)
        return [(key, share) for key, share, _ in distinct]
    counts: dict[_Key, float] = {}
    for (key, _), people in _added_up([((key, group.row), n) for key, n, group in reached]).items():
        if (first := counts.setdefault(key, people)) != people:  # Counts have no sum that would show which is right.
            name = " ".join(filter(None, (key[0], key[2], key[1])))
            raise RecordError(f"the group {name} is listed twice, with {first:,} and {people:,} people")
    return list(counts.items())


def _added_up(pairs: list[tuple[T, float]]) -> dict[T, float]:
    sums: dict[T, float] = {}
    for key, amount in pairs:
        sums[key] = sums.get(key, 0) + amount
    return sums


def _made_whole(shares: _Amounts, audience: Audience) -> _Amounts | None:
    """What falls short goes to unknown age and gender, so that no group is inflated. None if whole or far too much."""
    total = fsum(amount for _, amount in shares)
    if not shares or is_whole(total):
        return None
    are_parts_of_one = max(amount for _, amount in shares) <= 1 or any("%" in group.amount for group in audience.groups)
    whole = 1 if are_parts_of_one else 100
    if total > whole:  # Each may have been rounded up by half a point.
        return [(key, amount / total) for key, amount in shares] if total <= whole * (1 + len(shares) / 200) else None
    countries = {key[0] for key, _ in shares}
    return [*shares, ((countries.pop() if len(countries) == 1 else None, "unknown", "unknown"), whole - total)]


def _are_everyone(counts: _Amounts, total: int | None) -> bool:
    """R and pandas write a group that Meta left out just as they write an unknown count. The EU's total tells which."""
    return bool(total and sum(n for key, n in counts if key[0] is None or key[0] in EU) >= NEARLY_ALL * total)


def _refuse_marks(groups: Sequence[Group]) -> None:
    """Many an ad reaches nobody of unknown gender, and a count missing there cannot shift women against men."""
    for group in groups:
        if is_missing(group.amount) and str(group.amount or "").strip() and _gender(group) != "unknown":
            raise RecordError(f"{quoted(group.amount)} is no count; {_ADVICE}")


def _refuse_blank_gender(groups: Sequence[Group]) -> None:
    """Otherwise a failed export of women's counts would read as an ad that reached only men."""
    blank = {_gender(group) for group in groups if is_missing(group.amount)} & {"female", "male"}
    if blank and (blank := blank - {_gender(group) for group in groups if not is_missing(group.amount)}):
        raise RecordError(
            f"every {min(blank, key=str)} cell is empty, and nothing shows that the others are everyone, "
            f"as an eu_total_reach could; {_ADVICE}"
        )


def _gender(group: Group) -> str | None:
    return GENDER_SPELLINGS.get((group.gender or "").lower())
