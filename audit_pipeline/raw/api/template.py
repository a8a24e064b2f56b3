"""Writes the `[collect]` section of study.toml, with a comment on each setting."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import tomlkit

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.api.settings import CollectSettings, checked_settings
from audit_pipeline.raw.containers.encoding import to_utf8
from audit_pipeline.raw.options import country_code
from audit_pipeline.storage.files import write_atomically
from audit_pipeline.storage.study import Study
from audit_pipeline.storage.text import WESTERN
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.wording import quoted

_FOR_ONE_COUNTRY = re.compile(r"\s*([A-Za-z]{2})\s*=\s*(.*)", re.DOTALL)
_COMMENTS = {
    "stand_in": "SYNTHETIC: pulls go to a local stand-in, with generated ads of this seed. `adaudit init` ends that.",
    "countries": "Two-letter codes. The archive has commercial ads for the EU, and political ads for any country.",
    "start": "The first day to offer for backfills. Meta deletes a commercial ad a year after it last ran.",
    "end": "The last day. Without one, the schedule goes on pulling new windows.",
    "partition": "The size of a delivery window: day, week, month or quarter.",
    "terms": "Each is one query, for ads that hold all its words; '\"in double quotes\"', for the exact phrase.\n"
    "Give one list for all countries, or one each, as terms.NL. `adaudit terms` suggests more once ads are in.",
    "page_ids": "Pages whose ads are all to be pulled.",
    "categories": "Ads that their advertisers declared as housing, employment, credit or political.",
    "control_terms": 'Finds the ordinary ads that the others are compared with. "*" takes all ads, and many calls.',
    "control_advertisers": "A large control is a random sample of this many advertisers in each window.",
    "schedule": "When `adaudit ui` pulls what is new, as a cron line in UTC.",
    "calls_per_hour": "The most calls in any hour, over all of this study's runs. Meta tends to throttle above 200.",
    "page_size": "Ads asked for per call. It shrinks by itself when the API refuses.",
    "api_version": "The version of the Graph API.",
}


@cache
def _starters() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("starter_terms.toml").read_text(encoding="utf-8"))


def starter_terms(country: str, *classes: str) -> list[str]:
    """In the country's languages, or else in English."""
    languages = _starters()["languages"].get(country, ["en"])
    terms = (term for language in languages for name in classes for term in _starters()["terms"][language][name])
    return list(dict.fromkeys(terms))


def starter_section(given: dict[str, Any]) -> dict[str, Any]:
    """The given settings, and a starting value for each of the others. The categories choose the starter terms."""
    settings = checked_settings(given)
    classes = list(settings.categories or AUDITED_CLASSES)
    starters = {} if "page_ids" in given else {code: starter_terms(code, *classes) for code in settings.countries}
    return {
        "categories": classes,
        "control_terms": {code: starter_terms(code, "control") for code in settings.countries},
        **given,
        "terms": _by_country(given["terms"], settings.countries, starters) if "terms" in given else starters or [],
        **{key: getattr(settings, key) for key in ("countries", "start", "partition", "page_ids", "schedule")},
        **{key: getattr(settings, key) for key in ("calls_per_hour", "page_size", "api_version")},
    }


def _by_country(
    typed: list[str], countries: Sequence[str], starters: dict[str, list[str]]
) -> list[str] | dict[str, list[str]]:
    """`FR=recrute` is for that country alone. A country that is left with no term takes its starters."""
    parts = [_FOR_ONE_COUNTRY.fullmatch(term) for term in typed]
    if not any(parts):
        return typed
    terms: dict[str, list[str]] = {country: [] for country in countries}
    for term, part in zip(typed, parts, strict=True):
        for country in [country_code(part[1])] if part else countries:
            if country not in terms:
                raise AuditError(f"--terms {quoted(term)} is for {country}. Add --country {country}.")
            terms[country].append(part[2] if part else term)
    return {country: own or starters.get(country, []) for country, own in terms.items()}


def has_own_queries(study: Study) -> bool:
    section = study.section("collect")
    return bool(section) and "stand_in" not in section


def write_section(study: Study, section: dict[str, Any], addition: str = "") -> CollectSettings:
    """Replaces any earlier section, and leaves the rest of the file as it is."""
    settings = checked_settings(section)
    document = tomlkit.parse(to_utf8(study.config.read_bytes(), WESTERN)[0].decode())
    for key in [key for key in document if key.lower() == "collect"]:
        del document[key]
    parts = (tomlkit.dumps(document), addition, _section_text(section))
    write_atomically(study.config, "\n\n".join(part.strip() for part in parts if part).encode() + b"\n")
    return settings


def _section_text(section: dict[str, Any]) -> str:
    lines = ["[collect]"]
    for key, comment in _COMMENTS.items():
        if key not in section and key != "end":
            continue
        lines += [f"# {line}" for line in comment.splitlines()]
        value = section.get(key)
        if value is None:
            lines.append(f"# end = {section['start'].year + 2}-12-31")
        elif isinstance(value, dict):
            lines += [f"{key}.{country} = {_written(terms)}" for country, terms in value.items()]
        else:
            lines.append(f"{key} = {_written(value)}")
            if key == "terms":
                lines += [
                    f"# Starters for {name} in {country}: {_written(starter_terms(country, name))}"
                    for country in section["countries"]
                    for name in AUDITED_CLASSES
                    if name in (section.get("categories") or AUDITED_CLASSES)
                ]
        lines.append("")
    return "\n".join(lines)


def _written(value: Any) -> str:
    return str(tomlkit.item(list(value) if isinstance(value, tuple) else value).as_string())
