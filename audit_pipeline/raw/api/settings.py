"""The `[collect]` section of study.toml."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Any

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.api.queries import AD_TYPES, ANY_TYPE, EVERYTHING, Query, page_queries
from audit_pipeline.raw.api.windows import ARCHIVE_OPENED, SIZES, Window, archive_day, windows_between
from audit_pipeline.raw.options import country_code
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import quoted

_LONGEST_TERM = 100
_LARGEST_PAGE = 2000
_CRON_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_EVERY_COUNTRY = "*"

Terms = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class CollectSettings:
    countries: tuple[str, ...] = ()
    start: date = field(default_factory=lambda: archive_day() - timedelta(days=365))
    end: date | None = None
    partition: str = "week"
    terms: Terms = field(default_factory=dict)
    control_terms: Terms = field(default_factory=dict)
    page_ids: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    schedule: str = "0 9 * * *"
    calls_per_hour: int = 200
    page_size: int = 250
    api_version: str = "v26.0"
    stand_in: int | None = None
    """The seed of synthetic ads, which a local server then gives in Meta's place."""

    @property
    def queries(self) -> list[Query]:
        queries = []
        for country in self.countries:
            for kind, terms in (("terms", self.terms), ("control", self.control_terms)):
                own = terms.get(country, terms.get(_EVERY_COUNTRY, ()))
                queries += [Query(kind, country, search_terms=term) for term in own]
            queries += [Query("category", country, AD_TYPES[name], EVERYTHING) for name in self.categories]
            queries += page_queries("pages", country, ANY_TYPE, self.page_ids)
        return queries

    def windows(self, now: datetime | None = None) -> list[Window]:
        """Those of the study's period that have begun."""
        return windows_between(self.start, min(self.end or date.max, archive_day(now)), self.partition)

    def spanning(self, windows: list[Window]) -> "CollectSettings":
        """With the period widened to take in these windows."""
        end = self.end and max([self.end, *(window.end for window in windows)])
        return replace(self, start=min([self.start, *(window.start for window in windows)]), end=end)


def collect_settings(study: Study) -> CollectSettings:
    """A study with no such section has no query."""
    section = study.section("collect") if study.config.exists() else {}
    try:
        return checked_settings(section) if section else CollectSettings()
    except AuditError as error:
        raise AuditError(f"{study.config}: [collect] {error}") from None


def required_settings(study: Study) -> CollectSettings:
    settings = collect_settings(study.open()) if study.config.exists() else CollectSettings()
    if not settings.countries:
        raise AuditError(f"{study.root} has no query yet. Start with `adaudit init --country CC --terms TEXT`.")
    if not settings.queries:
        raise AuditError(f"{study.config}: [collect] has no terms, page_ids, categories or control_terms to ask for.")
    return settings


def checked_settings(section: dict[str, Any]) -> CollectSettings:
    values = {}
    for key, value in section.items():
        if key not in READERS:
            raise AuditError(f"has no setting {quoted(key)}. It has {', '.join(READERS)}.")
        try:
            values[key] = READERS[key](value)
        except AuditError as error:
            raise AuditError(f"{key}: {error}") from None
    settings = CollectSettings(**values)
    if not settings.countries:
        raise AuditError('names no country. Add a line such as countries = ["NL"].')
    for key in ("terms", "control_terms"):
        for country in sorted(values.get(key, {}).keys() - {*settings.countries, _EVERY_COUNTRY}):
            raise AuditError(f"{key}: {country} is not among the countries.")
    if settings.end and settings.end < settings.start:
        raise AuditError(f"end: {settings.end} is before the start, {settings.start}.")
    return settings


def checked_date(value: object) -> date:
    try:
        day = value.date() if isinstance(value, datetime) else date.fromisoformat(str(value).strip())
    except ValueError:
        raise AuditError(f"{quoted(value)} is not a date. Write it as YYYY-MM-DD.") from None
    if day < ARCHIVE_OPENED:
        raise AuditError(f"{day} is before {ARCHIVE_OPENED}, when the archive begins.")
    return day


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise AuditError(f"{quoted(value)} is not text in quotes.")
    return " ".join(value.split())


def _each(read: Callable[[Any], str]) -> Callable[[Any], tuple[str, ...]]:
    """A single value stands for a list of one."""
    return lambda value: tuple(dict.fromkeys(map(read, value if isinstance(value, list | tuple) else [value])))


def _country(value: object) -> str:
    return country_code(_text(value))


def _term(value: object) -> str:
    if len(term := _text(value)) > _LONGEST_TERM:
        raise AuditError(f"{quoted(term)} has {len(term)} characters, and the API takes {_LONGEST_TERM}.")
    if not term.strip('" '):
        raise AuditError(f"{quoted(term)} holds no word.")
    return EVERYTHING if term == "*" else term


def _terms(value: object) -> Terms:
    if isinstance(value, dict):
        return {_country(country): _each(_term)(terms) for country, terms in value.items()}
    return {_EVERY_COUNTRY: _each(_term)(value)}


def _page_id(value: object) -> str:
    if not re.fullmatch("[0-9]+", page_id := str(value).strip()):
        raise AuditError(f"{quoted(value)} is not a page id, which is all digits.")
    return page_id


def _one_of(names: dict[str, Any]) -> Callable[[Any], str]:
    def read(value: object) -> str:
        if (name := _text(value).lower()) not in names:
            raise AuditError(f"{quoted(value)} is not one of {', '.join(names)}.")
        return name

    return read


def _whole(least: int, most: int | None = None) -> Callable[[Any], int]:
    def read(value: object) -> int:
        if type(value) is not int or not least <= value <= (most or value):
            limits = f"from {least} to {most}" if most else f"of {least} or more"
            raise AuditError(f"{quoted(value)} is not a whole number {limits}.")
        return value

    return read


def _version(value: object) -> str:
    if not re.fullmatch(r"v[0-9]+\.[0-9]+", version := _text(value).lower()):
        raise AuditError(f'{quoted(value)} is not a version such as "v26.0".')
    return version


def _cron(value: object) -> str:
    def fits(part: str, least: int, most: int) -> bool:
        match = re.fullmatch(r"(?:\*|([0-9]+)(?:-([0-9]+))?)(?:/[1-9][0-9]?)?", part)
        return match is not None and all(least <= int(number) <= most for number in match.groups() if number)

    fields = _text(value).split()
    if len(fields) != len(_CRON_RANGES) or not all(
        fits(part, *limits) for field, limits in zip(fields, _CRON_RANGES, strict=True) for part in field.split(",")
    ):
        raise AuditError(f'{quoted(value)} is not a cron line in numbers, such as "0 9 * * *".')
    return " ".join(fields)


READERS: dict[str, Callable[[Any], Any]] = {
    "countries": _each(_country),
    "start": checked_date,
    "end": checked_date,
    "partition": _one_of(SIZES),
    "terms": _terms,
    "control_terms": _terms,
    "page_ids": _each(_page_id),
    "categories": _each(_one_of(AD_TYPES)),
    "schedule": _cron,
    "calls_per_hour": _whole(1),
    "page_size": _whole(1, _LARGEST_PAGE),
    "api_version": _version,
    "stand_in": _whole(-(2**63)),
}
