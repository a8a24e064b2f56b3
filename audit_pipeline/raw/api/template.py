"""Writes the `[collect]` section of study.toml, with a comment on each setting."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import tomlkit

from audit_pipeline.raw.api.settings import CollectSettings, checked_settings
from audit_pipeline.raw.containers.encoding import to_utf8
from audit_pipeline.storage.files import write_atomically
from audit_pipeline.storage.study import Study
from audit_pipeline.storage.text import WESTERN
from audit_pipeline.tables.common import AUDITED_CLASSES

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
    """The given settings, and a starting value for each of the others."""
    settings = checked_settings(given)
    is_aimed = "terms" in given or "page_ids" in given
    return {
        "terms": [] if is_aimed else {code: starter_terms(code, *AUDITED_CLASSES) for code in settings.countries},
        "categories": list(AUDITED_CLASSES),
        "control_terms": {code: starter_terms(code, "control") for code in settings.countries},
        **given,
        **{key: getattr(settings, key) for key in ("countries", "start", "partition", "page_ids", "schedule")},
        **{key: getattr(settings, key) for key in ("calls_per_hour", "page_size", "api_version")},
    }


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
                ]
        lines.append("")
    return "\n".join(lines)


def _written(value: Any) -> str:
    return str(tomlkit.item(list(value) if isinstance(value, tuple) else value).as_string())
