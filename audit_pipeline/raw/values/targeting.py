"""What an EU or UK ad discloses about its targeting, its category and who paid."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from audit_pipeline.raw.fields.names import by_field_name
from audit_pipeline.raw.values.single import RecordError, count, flag, is_missing, objects, text, word
from audit_pipeline.tables.common import GENDER_SPELLINGS
from audit_pipeline.wording import quoted

Location = tuple[str | None, str | None, bool | None, int | None]
"""Name, type, whether it is excluded, and how many places it stands for."""

_GENDERS = {"all": "all"} | {name: gender for name, gender in GENDER_SPELLINGS.items() if gender != "unknown"}
_CATEGORIES = {
    "employment": "employment",
    "housing": "housing",
    "credit": "credit",
    "financial_products": "financial",  # Wider than credit, which it replaced in 2025.
    "political": "political",
}


@lru_cache(maxsize=256)
def declared_categories(*names: str | None) -> list[str]:
    """Meta's special categories among these names: a query's `ad_type`, or a record's `categories`."""
    written = [unicodedata.normalize("NFKC", name).lower() for name in names if name]
    return sorted(kind for start, kind in _CATEGORIES.items() if any(name.startswith(start) for name in written))


def states_categories(names: list[str] | None) -> bool:
    """Whether a record's `categories` are Meta's, which has `UNKNOWN` for an ad in none. Others may be a page's."""
    return any(name in ("unknown", "none") or declared_categories(name) for name in names or ())


def target_gender(value: Any) -> str | None:
    written = word(value)
    if written is not None and written.lower() not in _GENDERS:
        raise RecordError(f"{quoted(value)} is not All, Women or Men")
    return _GENDERS[written.lower()] if written else None


def target_ages(value: Any) -> tuple[int | None, int | None]:
    if is_missing(value) or value == []:
        return None, None
    ages = [int(float(age)) for age in re.findall(r"\d\.\d{1,9}[eE]\+?0?1|\d{1,9}(?:\.0)?", str(value))]
    if not 1 <= len(ages) <= 2 or not 13 <= ages[0] <= ages[-1]:
        raise RecordError(f"{quoted(value)} is not a range of ages from 13 up")
    if re.search(r"\+\W*$", str(value)):  # No upper limit, whichever band is a platform's last.
        return min(ages[0], 65), 65
    return min(ages[0], 65), min(ages[1], 65) if len(ages) == 2 else None


def target_locations(value: Any) -> list[Location]:
    return [
        (
            text(place.get("name")),
            (word(place.get("type")) or "").lower() or None,
            flag(place.get("excluded")),
            count(place.get("num_obfuscated")),
        )
        for place in map(by_field_name, objects(value))
    ]


def payer_and_beneficiary(value: Any) -> tuple[str | None, str | None]:
    """The current pair, or else the first."""
    pairs = [by_field_name(pair) for pair in objects(value)]
    pair = next((pair for pair in pairs if flag(pair.get("current"))), pairs[0] if pairs else {})
    return text(pair.get("payer")), text(pair.get("beneficiary"))
