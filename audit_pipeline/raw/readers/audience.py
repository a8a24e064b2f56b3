"""Who and where an ad reached, from Meta's two formats: counts by country, or shares."""

import re
from functools import lru_cache
from typing import Any

from audit_pipeline.raw.readers.export import by_field_name
from audit_pipeline.raw.readers.values import RecordError, count, fraction, objects, word
from audit_pipeline.tables.common import AGES, GENDERS
from audit_pipeline.wording import quoted

Cell = tuple[str | None, str, str, float, int | None]
"""Country, age, gender, share and reach."""

Region = tuple[str | None, float]

SUM_TOLERANCE = 0.02
"""How far from 1 a list of shares may sum, through rounding, and still count as whole."""

_NO_GROUP = "all (automated app ads)"
_GENDERS = {"women": "female", "men": "male", **{gender: gender for gender in GENDERS}}


def cells_from_counts(value: Any) -> tuple[list[Cell], float | None]:
    """The cells of `age_country_gender_reach_breakdown`, and the part that is in no group."""
    reach: dict[tuple[str | None, str, str], int] = {}
    ungrouped = 0
    for entry in map(by_field_name, objects(value)):
        country = _country(word(entry.get("country")))
        for row in map(by_field_name, objects(entry.get("age_gender_breakdowns"))):
            age = _age(_hashable(row.get("age_range")))
            for gender in GENDERS:
                if not (people := count(row.get(gender))):
                    continue
                if age == _NO_GROUP:
                    ungrouped += people
                else:
                    reach[country, age, gender] = reach.get((country, age, gender), 0) + people
    total = sum(reach.values())
    cells: list[Cell] = [(*key, people / total, people) for key, people in reach.items()]
    return cells, ungrouped / (total + ungrouped) if ungrouped else None


def cells_from_shares(value: Any) -> tuple[list[Cell], float | None]:
    """The cells of `demographic_distribution`, and the part that is in no group."""
    shares: dict[tuple[str, str] | None, float] = {}
    for row in objects(value):
        if "percentage" not in row or "age" not in row or "gender" not in row:
            row = by_field_name(row)
        try:
            group = _group(row.get("age"), row.get("gender"))
        except TypeError:
            raise RecordError(f"{quoted(row)} does not name an age and a gender") from None
        if share := fraction(row.get("percentage")):
            shares[group] = shares.get(group, 0.0) + share
    whole = sum(shares.values())
    if shares and not (_is_whole(whole) or _is_whole(whole / 100)):
        raise RecordError(f"the shares sum to {whole:.4g}, not 1")
    ungrouped = shares.pop(None, 0.0)
    total = sum(shares.values())
    cells: list[Cell] = [(None, *group, share / total, None) for group, share in shares.items() if group]
    return cells, ungrouped / whole if ungrouped else None


def regions(value: Any) -> list[Region]:
    """The shares of `delivery_by_region`. What a short list leaves out goes to no region, so none is inflated."""
    shares: dict[str | None, float] = {}
    for row in objects(value):
        if "percentage" not in row or "region" not in row:
            row = by_field_name(row)
        if share := fraction(row.get("percentage")):
            region = _region(_hashable(row.get("region")))
            shares[region] = shares.get(region, 0.0) + share
    whole = sum(shares.values())
    if shares and not (_is_whole(whole) or _is_whole(whole / 100)):
        if whole > 1:
            raise RecordError(f"the shares sum to {whole:.4g}, not 1")
        shares[None] = shares.get(None, 0.0) + 1 - whole
        whole = sum(shares.values())
    return [(region, share / whole) for region, share in shares.items()]


def _is_whole(total: float) -> bool:
    return abs(total - 1) <= SUM_TOLERANCE


def _hashable(value: Any) -> Any:
    if isinstance(value, list | dict):
        raise RecordError(f"{quoted(value)} is not a name")
    return value


@lru_cache(maxsize=1024)
def _group(age: Any, gender: Any) -> tuple[str, str] | None:
    band, written = _age(age), (word(gender) or "unknown").lower()
    if _NO_GROUP in (band, written):
        return None
    if written not in _GENDERS:
        raise RecordError(f"{quoted(gender)} is not one of Meta's genders")
    return band, _GENDERS[written]


@lru_cache(maxsize=1024)
def _age(value: Any) -> str:
    written = (word(value) or "unknown").lower()
    if written == _NO_GROUP:
        return written
    band = re.sub(r"\s", "", written).replace("–", "-")
    if band not in AGES:
        raise RecordError(f"{quoted(value)} is not one of Meta's age bands")
    return band


@lru_cache(maxsize=8192)
def _region(value: Any) -> str | None:
    name = word(value)
    return None if name is None or name.lower() in ("unknown", _NO_GROUP) else name


def _country(code: str | None) -> str | None:
    if code is None or code.lower() == "unknown":
        return None
    if not re.fullmatch("[A-Za-z]{2}", code):
        raise RecordError(f"{quoted(code)} is not a country code")
    return "GB" if code.upper() == "UK" else code.upper()
