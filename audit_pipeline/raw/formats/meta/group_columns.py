"""Which columns of a wide table are groups, by names such as `female_25-34` or `NL_18-24_male`."""

import re

import pycountry

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.audience.groups import Unit
from audit_pipeline.raw.tables.layout import Amount
from audit_pipeline.tables.common import AGES, GENDER_SPELLINGS, gender_group
from audit_pipeline.wording import quoted

_GENDER = rf"(?P<gender>{'|'.join(GENDER_SPELLINGS)})"
_AGE = r"(?P<age>\d\d ?[-–_. ] ?\d\d|65 ?(?:\+|\.|_?plus)?|unknown)"
_MEASURE = r"(?:demographic_distribution_)?(?P<measure>percentage|share|reach)(?:_for)?"
_PREFIX = rf"(?:(?:{_MEASURE}|(?P<country>[a-z]{{2}}))[-_. ])?"
_GROUPS = [re.compile(rf"{_PREFIX}{a}[-_.,:/ ]*{b}", re.ASCII) for a, b in ((_GENDER, _AGE), (_AGE, _GENDER))]
_UNITS: dict[str | None, Unit | None] = {"reach": "people", None: None, "percentage": "share", "share": "share"}
"""By the measure that a column's name states, best first."""
_BAND_STARTS = {age[:2] for age in AGES[:-1]}


def group_columns(header: list[str]) -> tuple[tuple[Amount, ...], Unit | None]:
    """The columns of one measure, and its unit if their names say."""
    found = list(filter(None, map(_group, range(len(header)), header)))
    for measure, unit in _UNITS.items():
        if amounts := [amount for stated, amount in found if stated == measure]:
            _require_every_group(header, amounts)
            # A group counts once, though it may have a second column, or a total beside those of its countries.
            parts = [amount for amount in amounts if amount.country] or amounts
            return tuple({part[1:]: part for part in parts}.values()), unit
    return (), None


def _group(column: int, cell: str) -> tuple[str | None, Amount] | None:
    name = " ".join(cell.lower().split())
    match = next(filter(None, (pattern.fullmatch(name) for pattern in _GROUPS)), None)
    if match is None or not _is_country(match["country"]):
        return None
    years = re.findall(r"\d\d", match["age"])
    age = "65+" if years == ["65"] else "-".join(years) or "unknown"
    if len(match["gender"]) == 1 and age not in AGES:  # Such as the weeks w10-11.
        return None
    return match["measure"], Amount(column, match["country"], age, gender_group(match["gender"]))


def _is_country(code: str | None) -> bool:
    return code in (None, "uk", "xk") or pycountry.countries.get(alpha_2=code) is not None


def _require_every_group(header: list[str], amounts: list[Amount]) -> None:
    """Passing over one group's column would shift every share, and counts have no sum that would show it."""
    read = {(GENDER_SPELLINGS[str(amount.gender)], str(amount.age)[:2]) for amount in amounts}
    for column in sorted({*range(len(header))} - {amount.column for amount in amounts}):
        words = re.findall(r"[a-z]{3,}|\d+", header[column].lower())
        gender = next(filter(None, map(GENDER_SPELLINGS.get, words)), None)
        start = next(filter(str.isdigit, words), None)
        if gender and start in _BAND_STARTS and (gender, start) not in read:
            raise SourceError(
                f"the column {quoted(header[column])} seems to be a group's, but is not named like "
                f"{quoted(header[amounts[0].column])}; rename it, or use [mappings] in study.toml"
            )
