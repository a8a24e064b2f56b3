"""The `[analysis]` section of study.toml: thresholds, baselines, events and hypotheses."""

import re
from collections.abc import Collection
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from audit_pipeline.enrich.topics import study_topics
from audit_pipeline.errors import AuditError
from audit_pipeline.raw.options import country_code
from audit_pipeline.skew.findings import KIND_NAMES
from audit_pipeline.skew.subclass_names import OCCUPATION_NAMES, PAIRED_WITH
from audit_pipeline.storage.settings import Each, Section, Text, number, one_of, read_section, text
from audit_pipeline.storage.study import Study
from audit_pipeline.tables import MODES
from audit_pipeline.tables.common import AUDITED_CLASSES, META, OWN_BAND, SUBCLASSES, platform_code
from audit_pipeline.tables.comparisons import AUDIENCE_GROUPS
from audit_pipeline.wording import quoted

Count = Annotated[int, number(1, 10**9, whole=True)]
Share = Annotated[float, number(0, 1)]
Country = Annotated[Text, AfterValidator(country_code)]


class Event(Section):
    name: Text
    day: date = Field(alias="date")

    @field_validator("day", mode="before")
    @classmethod
    def _year_first(cls, written: object) -> date:
        try:
            return datetime.fromisoformat(str(written).strip().replace("/", "-")).date()
        except ValueError:
            raise ValueError(f"{quoted(written)} is not a date written year first, such as 2026-03-01.") from None


class Hypothesis(Section):
    """A finding that was expected. What is left out matches anything, but a subclass must be named."""

    kind: Annotated[str, one_of(KIND_NAMES)]
    label: Annotated[str, one_of(AUDITED_CLASSES)]
    subclass: Text | None = None
    country: Country | None = None
    page_id: Annotated[Text, BeforeValidator(str)] | None = None
    audience_group: str | None = None
    platform: Annotated[Text, AfterValidator(platform_code)] | None = None

    @field_validator("subclass")
    @classmethod
    def _in_lower_case(cls, written: str | None) -> str | None:
        """A topic keeps its name as written."""
        return written.lower() if written and _is_built_in(written.lower()) else written

    @field_validator("audience_group", mode="before")
    @classmethod
    def _a_group(cls, written: object) -> str:
        if re.match(OWN_BAND, group := text(written)):
            return group
        if group.lower() not in AUDIENCE_GROUPS:
            raise ValueError(f"{quoted(written)} is not one of {', '.join(AUDIENCE_GROUPS)}.")
        return group.lower()


SETTLEMENT = Event(name="Facebook's US settlement with civil-rights groups", date=date(2019, 3, 19))


class AnalysisSettings(Section):
    least_reach: Count = Field(
        default=100, description="An ad is compared in a country where it reached this many adults."
    )
    advertiser_cap: Count = Field(default=5, description="In a mean, no advertiser counts for more than this many ads.")
    size_floor: Count = Field(
        default=300, description="The least reach, or impressions, behind a finding about an advertiser's audience."
    )
    platform_gap: Share = Field(
        default=0.05, description="The least gap to the control in a finding about the platform."
    )
    advertiser_gap: Share = Field(default=0.2, description="The least gap to the control in one about an advertiser.")
    false_discovery_rate: Annotated[float, number(1e-6, 0.25)] = Field(
        default=0.05, description="Over all the tests behind a platform's findings."
    )
    like_ads_distance: Share = Field(default=0.2, description="The total variation from which like ads are far apart.")
    agencies: Each[Text] = ()
    baseline_file: Text | None = None
    workforce_countries: Each[Country] = ("US",)
    robustness_modes: Each[Annotated[str, one_of(MODES)]] = tuple(mode for mode in MODES if mode != "encoder")
    events: Each[Event] = (SETTLEMENT,)
    hypotheses: Each[Hypothesis] = ()

    @field_validator("events")
    @classmethod
    def _with_the_settlement(cls, own: tuple[Event, ...]) -> tuple[Event, ...]:
        events = tuple(dict.fromkeys((SETTLEMENT, *own)))
        if len({event.name for event in events}) < len(events):
            raise ValueError("two events have the same name.")
        return events


DEFAULTS = AnalysisSettings()

CONFIG_TEMPLATE = (
    "[analysis]\n"
    + "".join(
        f"# {field.description}\n{name} = {field.default}\n"
        for name, field in AnalysisSettings.model_fields.items()
        if field.description
    )
    + """\
# Payers or beneficiaries whose pages are not one advertiser: see the table shared_payers.
# agencies = ["Example Partners"]
# Your own baseline: a table in this folder with country, gender or age or both, and share or count.
# baseline_file = "applicants.csv"
# The workforce figures for job families are American. Name other countries only if you can defend that.
# workforce_countries = ["US"]
# events = [{ name = "Our complaint", date = 2026-03-01 }]
# A test is exploratory unless you state it here, and fix the thresholds, before the first data comes.
# hypotheses = [{ kind = "platform_skew", label = "employment", audience_group = "female" }]
"""
)


def analysis_settings(study: Study) -> AnalysisSettings:
    settings = read_section(study, "analysis", AnalysisSettings)
    for name in (hypothesis.subclass for hypothesis in settings.hypotheses):
        if name and not _is_built_in(name) and name not in (topics := study_topics(study)):
            raise AuditError(
                f"{study.config}: [analysis] hypotheses: subclass: {quoted(name)} is not one of "
                f"{', '.join(chain(*SUBCLASSES.values(), topics))}, nor an occupation such as occupation:nurse."
            )
    return settings


def _is_built_in(subclass: str) -> bool:
    """A pair of occupations is in alphabetical order."""
    parts = subclass.split(PAIRED_WITH)
    return subclass in chain(*SUBCLASSES.values()) or parts == sorted(OCCUPATION_NAMES.keys() & parts)


def events_on(platforms: Collection[str], settings: AnalysisSettings) -> list[Event]:
    """The built-in settlement bound only Meta."""
    return [event for event in settings.events if event != SETTLEMENT or META in platforms]


def baseline_path(study: Study, settings: AnalysisSettings) -> Path | None:
    return study.file(settings.baseline_file) if settings.baseline_file else None
