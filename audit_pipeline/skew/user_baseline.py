"""Reads the user's own baseline: a table of counts or shares by country, and by gender, age or both."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import product
from pathlib import Path

import polars as pl

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.audience.units import is_whole
from audit_pipeline.raw.options import country_code
from audit_pipeline.raw.saved_table import MissingColumnsError, SavedRow, read_table
from audit_pipeline.raw.values.single import TOTALS
from audit_pipeline.skew.baselines import Count, baseline_shares
from audit_pipeline.skew.subclass_names import OCCUPATION_NAMES
from audit_pipeline.tables.common import AUDITED_CLASSES, GENDER_SPELLINGS, GENDERS, SUBCLASSES, gender_group
from audit_pipeline.tables.comparisons import ADULT_AGES, COMPARED_GENDERS
from audit_pipeline.wording import quoted

_COLUMNS = {
    "country": ("country", "country code"),
    "gender": ("gender", "sex"),
    "age": ("age", "age range", "age band", "age group"),
    "count": ("count", "people", "population", "n"),
    "share": ("share", "percent", "percentage", "proportion"),
    "label": ("label", "class"),
    "subclass": ("subclass", "job family"),
    "source": (),
}
_NOT_COMPARED = ("unknown", "13-17")
_GROUPED_BY = ("country", "gender", "age")
_ONE_OF_EACH = ({"gender", "age"}, {"count", "share"})


def user_baseline(path: Path, topics: Collection[str] = ()) -> pl.DataFrame:
    """Rows of `baselines`. Totals are left out, as are minors and unknown gender or age, which are not compared."""
    try:
        table = read_table(path, _COLUMNS, lambda has: "country" in has and all(has & pair for pair in _ONE_OF_EACH))
    except MissingColumnsError:
        raise AuditError(
            f"{path}: no row names the columns that are needed: country; gender, age or both; and count or share."
        ) from None
    rows = [row for row in table if not any(row.cells.get(name, "").lower() in TOTALS for name in _GROUPED_BY)]
    if not rows:
        raise AuditError(f"{path}: the table has no rows below its header.")
    baselines: dict[tuple[str | None, ...], list[tuple[SavedRow, Count]]] = defaultdict(list)
    for row in rows:
        found = _count(row, topics)
        baselines[found[:3]].append((row, found))
    return baseline_shares("user", [count for listed in baselines.values() for count in _whole(listed)])


def _count(row: SavedRow, topics: Collection[str]) -> Count:
    try:
        country = country_code(row.cells["country"])
    except AuditError as error:
        raise row.error(str(error)) from None
    label = _word(row, "label", AUDITED_CLASSES)
    built_in = [name for known in AUDITED_CLASSES for name in SUBCLASSES[known] if label in (None, known)]
    if (subclass := row.text("subclass")) not in (*topics, *OCCUPATION_NAMES):
        subclass = _word(row, "subclass", [*built_in, *topics])
    label = label or next((known for known, names in SUBCLASSES.items() if subclass in names), None)
    gender = _word(row, "gender", [*GENDER_SPELLINGS])
    column = "count" if "count" in row.cells else "share"
    amount = row.count(column) if column == "count" else row.number(column)
    if amount is None or amount < 0:
        raise row.error(f"{column} must be a number from 0 up, and is {quoted(row.cells[column])}")
    age = _word(row, "age", [*ADULT_AGES, *_NOT_COMPARED])
    source = row.text("source") or f"The study's own table, {row.path.name}"
    return country, label, subclass, gender and gender_group(gender), age, amount, source


def _word(row: SavedRow, column: str, allowed: list[str] | tuple[str, ...]) -> str | None:
    if (written := row.text(column)) is None:
        return None
    word = re.sub(r"\s*(?:[-–—]|(?<=\d) to )\s*", "-", written.lower()).replace(" +", "+").replace(" ", "_")
    if word not in allowed:
        named = GENDERS if column == "gender" else allowed
        raise row.error(f"{column} is {quoted(written)}, and must be one of: {', '.join(named)}")
    return word


def _whole(listed: list[tuple[SavedRow, Count]]) -> list[Count]:
    """One baseline's compared rows, once each group is known to stand exactly once."""
    first, (country, *_, source) = listed[0]
    seen: dict[tuple[str | None, str | None], Count] = {}
    for row, found in listed:
        if found[3:5] in seen:
            raise row.error(f"this group stands twice for {country}")
        if [part is None for part in found[3:5]] != [part is None for part in listed[0][1][3:5]] or not any(found[3:5]):
            raise row.error("every row of a baseline must give gender, or age, or both, in the same way")
        seen[found[3:5]] = found
    has_gender, has_age = (part is not None for part in next(iter(seen)))
    groups = list(product(COMPARED_GENDERS if has_gender else [None], ADULT_AGES if has_age else [None]))
    if missing := [" ".join(filter(None, group)) for group in groups if group not in seen]:
        raise first.error(f"the baseline for {country} that starts here lacks {', '.join(missing)}")
    total = sum(found[5] for found in seen.values())
    if "count" not in first.cells and not is_whole(total):
        raise first.error(f"the shares for {country} that start here sum to {total:g}, and not to 1 or 100")
    if not any(seen[group][5] for group in groups):
        raise first.error(f"the baseline for {country} that starts here has no adults")
    return [(*seen[group][:6], source) for group in groups]
