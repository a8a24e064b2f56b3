"""Fills the dossier's templates. Every value is escaped, and the page has no script."""

from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import jinja2
from markupsafe import Markup

from audit_pipeline import __version__
from audit_pipeline.publish.dossier import words
from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.publish.report.ad_cards import LIBRARY
from audit_pipeline.publish.report.names import country_in_prose, country_name, day_name, name_of
from audit_pipeline.skew.findings.phrases import NOUNS, people
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.settings import analysis_settings
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted, listed, name_of_platform, percent

DRAFT = "<title>DRAFT: "
"""A dossier that holds a lead has this, and no other does."""

_TEMPLATES = Path(__file__).parent / "templates"
_BASELINES = """
SELECT DISTINCT baseline, source FROM baselines
WHERE country IN (SELECT country FROM ad_audiences SEMI JOIN own USING (ad_id)) ORDER BY ALL
"""


def render(study: Study, database: duckdb.DuckDBPyConnection, **values: Any) -> str:
    settings = analysis_settings(study)
    described = type(settings).model_fields.items()
    return (
        _environment()
        .get_template("dossier.html.jinja")
        .render(
            today=datetime.now(UTC).date(),
            entry=read_ledger(study)[-1],
            thresholds=[(name, getattr(settings, name), f.description) for name, f in described if f.description],
            baselines=fetch_dicts(database, _BASELINES),
            style=Markup((_TEMPLATES / "dossier.css").read_text(encoding="utf-8")),
            **values,
        )
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, undefined=jinja2.StrictUndefined, optimized=False
    )
    environment.filters.update(
        caveat=words.caveat,
        clipped=words.clipped,
        counted=counted,
        country=country_name,
        day=day_name,
        distinct_notes=words.distinct_notes,
        excerpt=words.excerpt,
        for_reader=words.for_reader,
        headline=words.short_headline,
        in_country=country_in_prose,
        is_crowded=words.is_crowded,
        isolated=words.isolated,
        listed=listed,
        name=name_of,
        number="{:,}".format,
        people=people,
        percent=percent,
        platform=name_of_platform,
        short_sentence=words.short_sentence,
    )
    environment.globals.update(least_advertisers=LEAST_ADVERTISERS, library=LIBRARY, nouns=NOUNS, version=__version__)
    return environment
