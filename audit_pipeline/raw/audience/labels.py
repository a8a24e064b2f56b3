"""The names of a group's gender, age band, country and region."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations
from typing import Any

from audit_pipeline.raw.values.single import RecordError, word
from audit_pipeline.tables.age_bands import OLDEST, band_of, in_order, overlap
from audit_pipeline.tables.common import AGES, GENDER_SPELLINGS
from audit_pipeline.wording import quoted

NO_GROUP = "all (automated app ads)"
"""What Meta gives for the age and gender of people whom it puts in no group."""

_BAND = re.compile(
    r"(?:ages?d?)?_?(?:(?P<first>\d\d?)(?:(?:[-–—_]|to)(?P<last>\d{1,3})|\+|_?plus|(?:and|or)(?:over|older|up))"
    r"|(?:<|under)(?P<beyond>\d\d))",
    re.ASCII,
)


def gender_name(value: Any) -> str:
    written = (word(value) or "unknown").lower()
    return written if written == NO_GROUP else known_gender(written, value)


def known_gender(spelling: str, written: Any = None) -> str:
    if spelling not in GENDER_SPELLINGS:  # Passing over its people would shift every share.
        raise RecordError(f"{quoted(written or spelling)} is not one of Meta's genders")
    return GENDER_SPELLINGS[spelling]


def age_band(value: Any) -> str:
    written = (word(value) or "unknown").lower()
    band = written if written == NO_GROUP else "".join(written.split()).replace("–", "-")
    if band != NO_GROUP and band not in AGES:
        raise RecordError(f"{quoted(value)} is not one of Meta's age bands")
    return band


@lru_cache(maxsize=8192)
def region_name(written: str) -> str | None:
    name = word(written)
    return None if name is None or name.lower() in ("unknown", NO_GROUP) else name


@lru_cache(maxsize=512)
def country_name(written: str) -> str | None:
    code = "NA" if written.strip().upper() == "NA" else (word(written) or "unknown").upper()
    if code != "UNKNOWN" and not re.fullmatch("[A-Z]{2}", code):
        raise RecordError(f"{quoted(written)} is not a country code")
    return {"UK": "GB", "UNKNOWN": None}.get(code, code)


@lru_cache(maxsize=512)
def own_band(written: str | None) -> str:
    """The band of a platform that does not use Meta's, spelt as Meta's are: `18-34` or `55+`."""
    plain = "".join((word(written) or "unknown").lower().split())
    if plain == "unknown":
        return plain
    if match := _BAND.fullmatch(plain):
        first = int(match["first"] or 0)
        last = int(match["beyond"]) - 1 if match["beyond"] else int(match["last"] or OLDEST)
        if first <= last:
            return band_of(first, last)
    raise RecordError(f"{quoted(written)} is not an age band, such as 18-34 or 55+; give its meaning in `labels`")


@lru_cache(maxsize=512)
def _overlapping(bands: frozenset[str]) -> tuple[str, str] | None:
    return next((pair for pair in combinations(in_order(bands), 2) if overlap(*pair)), None)


def require_apart(groups: Iterable[tuple[str | None, str, str]]) -> None:
    """Of each country, age and gender. One band may be the total of others, whose people would then count twice."""
    bands: dict[tuple[str | None, str], set[str]] = {}
    for country, age, gender in groups:
        bands.setdefault((country, gender), set()).add(age)
    for own in bands.values():
        if pair := _overlapping(frozenset(own)):
            raise RecordError(f"the age bands {pair[0]} and {pair[1]} overlap, so some people would count twice")
