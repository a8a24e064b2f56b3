"""The `[collect]` section of study.toml."""

import re
from datetime import date, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.api.queries import AD_TYPES, ANY_TYPE, EVERYTHING, Query, page_queries
from audit_pipeline.raw.api.windows import ARCHIVE_OPENED, SIZES, Window, archive_day, windows_between
from audit_pipeline.raw.options import country_code
from audit_pipeline.storage.settings import Each, Section, Text, one_of, text, validated
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import quoted

LARGEST_PAGE = 2000

_LONGEST_TERM = 100
_LEAST_SAMPLE = 10
_CRON_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_EVERY_COUNTRY = "*"


def _day(value: object) -> date:
    try:
        day = value.date() if isinstance(value, datetime) else date.fromisoformat(str(value).strip())
    except ValueError:
        raise AuditError(f"{quoted(value)} is not a date. Write it as YYYY-MM-DD.") from None
    if day < ARCHIVE_OPENED:
        raise AuditError(f"{day} is before {ARCHIVE_OPENED}, when the archive begins.")
    return day


def _term(value: object) -> str:
    if len(term := " ".join(text(value).split())) > _LONGEST_TERM:
        raise AuditError(f"{quoted(term)} has {len(term)} characters, and the API takes {_LONGEST_TERM}.")
    if not term.strip('" '):
        raise AuditError(f"{quoted(term)} holds no word.")
    return EVERYTHING if term == "*" else term


def _by_country(value: object) -> dict[str, list[str]]:
    def terms(own: object) -> list[str]:
        return list(map(_term, own if isinstance(own, list | tuple) else [own]))

    if isinstance(value, dict):
        return {country_code(country): terms(own) for country, own in value.items()}
    return {_EVERY_COUNTRY: terms(value)}


def _page_id(value: object) -> str:
    if not re.fullmatch("[0-9]+", page_id := str(value).strip()):
        raise AuditError(f"{quoted(value)} is not a page id, which is all digits.")
    return page_id


def _whole(least: int, most: int | None = None) -> BeforeValidator:
    def check(value: object) -> int:
        if type(value) is not int or not least <= value <= (most or value):
            limits = f"from {least} to {most}" if most else f"of {least} or more"
            raise AuditError(f"{quoted(value)} is not a whole number {limits}.")
        return value

    return BeforeValidator(check)


def _version(value: object) -> str:
    if not re.fullmatch(r"v[0-9]+\.[0-9]+", version := text(value).lower()):
        raise AuditError(f'{quoted(value)} is not a version such as "v26.0".')
    return version


def _cron(value: object) -> str:
    def fits(part: str, least: int, most: int) -> bool:
        match = re.fullmatch(r"(?:\*|([0-9]+)(?:-([0-9]+))?)(?:/[1-9][0-9]?)?", part)
        return match is not None and all(least <= int(number) <= most for number in match.groups() if number)

    fields = text(value).split()
    if len(fields) != len(_CRON_RANGES) or not all(
        fits(part, *limits) for field, limits in zip(fields, _CRON_RANGES, strict=True) for part in field.split(",")
    ):
        raise AuditError(f'{quoted(value)} is not a cron line in numbers, such as "0 9 * * *".')
    return " ".join(fields)


Day = Annotated[date, BeforeValidator(_day)]
Terms = Annotated[dict[str, Each[str]], BeforeValidator(_by_country)]


class CollectSettings(Section):
    countries: Each[Annotated[Text, AfterValidator(country_code)]] = ()
    start: Day = Field(default_factory=lambda: archive_day() - timedelta(days=365))
    end: Day | None = None
    partition: Annotated[str, one_of(SIZES)] = "week"
    terms: Terms = Field(default_factory=dict)
    control_terms: Terms = Field(default_factory=dict)
    control_advertisers: Annotated[int, _whole(_LEAST_SAMPLE)] = 150
    page_ids: Each[Annotated[str, BeforeValidator(_page_id)]] = ()
    categories: Each[Annotated[str, one_of(AD_TYPES)]] = ()
    schedule: Annotated[str, BeforeValidator(_cron)] = "0 9 * * *"
    calls_per_hour: Annotated[int, _whole(1)] = 200
    page_size: Annotated[int, _whole(1, LARGEST_PAGE)] = 250
    api_version: Annotated[str, BeforeValidator(_version)] = "v26.0"
    stand_in: Annotated[int, _whole(-(2**63))] | None = None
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
        return self.model_copy(update={"start": min([self.start, *(window.start for window in windows)]), "end": end})


def collect_settings(study: Study) -> CollectSettings:
    """A study with no such section has no query."""
    section = study.section("collect") if study.config.exists() else {}
    return checked_settings(section, f"{study.config}: [collect]") if section else CollectSettings()


def required_settings(study: Study) -> CollectSettings:
    settings = collect_settings(study.open()) if study.config.exists() else CollectSettings()
    if not settings.countries:
        raise AuditError(f"{study.root} has no query yet. Start with `adaudit init --country CC --terms TEXT`.")
    if not settings.queries:
        raise AuditError(f"{study.config}: [collect] has no terms, page_ids, categories or control_terms to ask for.")
    return settings


def checked_settings(section: dict[str, Any], place: str = "[collect]") -> CollectSettings:
    """Each setting is checked by the model, and here they are checked against one another."""
    settings = validated(CollectSettings, section, place)
    if not settings.countries:
        raise AuditError(f'{place} names no country. Add a line such as countries = ["NL"].')
    for key, terms in (("terms", settings.terms), ("control_terms", settings.control_terms)):
        for country in sorted(terms.keys() - {*settings.countries, _EVERY_COUNTRY}):
            raise AuditError(f"{place} {key}: {country} is not among the countries.")
    if settings.end and settings.end < settings.start:
        raise AuditError(f"{place} end: {settings.end} is before the start, {settings.start}.")
    return settings
