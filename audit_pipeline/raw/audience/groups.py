"""The one form in which every format gives an audience, and Meta's two lists laid out in it."""

from typing import Any, Literal, NamedTuple

from audit_pipeline.raw.audience.labels import known_gender
from audit_pipeline.raw.fields.names import by_field_name
from audit_pipeline.raw.values.literals import Written, decoded
from audit_pipeline.raw.values.single import objects, text

Unit = Literal["people", "impressions", "share"]


class Group(NamedTuple):
    """One share or count, with all its parts as they were written."""

    place: str | None
    age: Any
    gender: Any
    amount: Any
    row: int = 0
    """In a list of counts. The groups of one row add up, and a later row can only repeat them."""


class Audience(NamedTuple):
    unit: Unit | None
    """None if the figures leave it open."""
    groups: list[Group]
    is_unit_stated: bool = True
    has_own_bands: bool = False
    is_table: bool = True
    """A table has a cell for every group, reached or not, and its repeated rows are already left out."""


def listed_counts(written: Written) -> Audience:
    """`age_country_gender_reach_breakdown`: for each country, a row per age with a key per gender."""
    groups: list[Group] = []
    for entry in map(by_field_name, objects(decoded(written))):
        country = text(entry.get("country"))
        # An entry or a row with no count still has its labels checked.
        for row in map(by_field_name, objects(entry.get("age_gender_breakdowns")) or [{}]):
            age, number = row.pop("age_range", None), len(groups)
            genders = sorted(row, key=known_gender)
            groups += [Group(country, age, key, row[key], number) for key in genders] or [Group(country, age, None, 0)]
    return Audience("people", groups, is_table=False)


def listed_shares(written: Written) -> Audience:
    """`demographic_distribution`. A list in which no row has an age or a gender says nothing of the audience."""
    rows = list(map(by_field_name, objects(decoded(written))))
    if not any(row.keys() & {"age", "gender"} for row in rows):
        rows = []
    groups = [Group(None, row.get("age"), row.get("gender"), row.get("percentage")) for row in rows]
    return Audience("share", groups, is_table=False)
