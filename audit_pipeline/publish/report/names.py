"""The database's codes, in a reader's words."""

from datetime import date

from audit_pipeline.skew.findings.kinds import KINDS
from audit_pipeline.skew.subclass_names import subclass_name
from audit_pipeline.tables.common import SUBCLASSES
from audit_pipeline.wording import name_of_country

GENDER_NAMES = {"female": "Women", "male": "Men", "unknown": "Unknown"}

LATEST_NAME = "arg_max(page_name, (coalesce(started_at, '-infinity'), page_name))"
"""SQL for a page's name. Pages are renamed, so it is the name on the latest ad, as in a finding."""
OTHER_NAMES = f"list_sort(list_filter(list(DISTINCT page_name), lambda other: other <> {LATEST_NAME}))"

_NAMES = {
    **GENDER_NAMES,
    **{name: kind.title for name, kind in KINDS.items()},
    "45+": "People aged 45 or over",
    "majority_gender": "Largest gender",
    "control": "Ordinary ads",
    "population": "Adult residents",
    "user": "The study’s own table",
    "all": "All ads",
    "open": "Openly targeted ads",
    "nationwide": "Nationwide ads",
    "arts_sports_and_media": "Arts, sports and media",
    "farming_fishing_and_forestry": "Farming, fishing and forestry",
    "installation_maintenance_and_repair": "Installation, maintenance and repair",
}


def name_of(code: str) -> str:
    return _NAMES.get(code) or code.replace("_", " ").capitalize()


def name_of_subclass(code: str) -> str:
    """A topic may be named like any other code, and keeps its capitals."""
    name = name_of(code) if code in SUBCLASSES["employment"] else subclass_name(code)
    return name[:1].upper() + name[1:]


def day_name(day: date) -> str:
    return f"{day.day} {day:%B} {day.year}"


def country_in_prose(code: str) -> str:
    name = country_name(code)
    return f"the {name}" if name.startswith("United") or name.endswith(("lands", "Republic", "Philippines")) else name


def country_name(code: str | None) -> str:
    return "Country not given" if code is None else name_of_country(code)
