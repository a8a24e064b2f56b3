"""Fills the templates. Every value is escaped, and the one script is named by its hash."""

import base64
import hashlib
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import jinja2
from markupsafe import Markup, escape

from audit_pipeline import __version__
from audit_pipeline.publish.overview import Overview, interval_text
from audit_pipeline.publish.platforms import anchor
from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.publish.report import comparisons
from audit_pipeline.publish.report.ad_cards import LIBRARY
from audit_pipeline.publish.report.cell_references import Cells, styled
from audit_pipeline.publish.report.countries import MOST_IN_DETAIL
from audit_pipeline.publish.report.distributions import LEAST_ADS_CHARTED
from audit_pipeline.publish.report.headline import headline, unnamed_headline
from audit_pipeline.publish.report.headlines import review_command, review_state
from audit_pipeline.publish.report.main_page import EVERYWHERE, choice, on_main_page
from audit_pipeline.publish.report.names import country_in_prose, country_name, day_name, name_of, name_of_subclass
from audit_pipeline.publish.report.paper import PUBLISHED
from audit_pipeline.skew.findings.kinds import KINDS
from audit_pipeline.skew.findings.phrases import people
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.settings import analysis_settings, events_on
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES, GENDERS, META
from audit_pipeline.wording import counted, listed, name_of_platform, percent

_TEMPLATES = Path(__file__).parent / "templates"
_BASELINES = """
SELECT DISTINCT baseline, source FROM baselines WHERE country IN (SELECT country FROM ad_audiences) ORDER BY ALL
"""


def render(
    study: Study,
    database: duckdb.DuckDBPyConnection,
    overview: Overview,
    scripts: Sequence[str],
    **values: Any,
) -> str:
    """The whole page. Besides `values`, its template is given the study's settings."""
    settings = analysis_settings(study)
    described = type(settings).model_fields.items()
    thresholds = [(name, getattr(settings, name), field.description) for name, field in described if field.description]
    return (
        _environment()
        .get_template("report.html.jinja")
        .render(
            overview=overview,
            mark=Markup(' <span class="tag">Synthetic</span>') if overview.is_synthetic else "",
            settings=settings,
            events=events_on(overview.totals["platforms"] or [META], settings),
            thresholds=thresholds,
            baselines=fetch_dicts(database, _BASELINES),
            style=_verbatim("page.css"),
            script=Markup().join(map(_verbatim, scripts)),
            **values,
        )
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        optimized=False,  # A template is used once, and folding its constants takes longer than it saves.
    )
    environment.filters.update(
        anchor=anchor,
        baseline=comparisons.Compared.against,
        choice=choice,
        compared=comparisons.compared,
        counted=counted,
        country=country_name,
        csp_hash=_csp_hash,
        day=day_name,
        distinct_notes=_distinct_notes,
        gap_scale=comparisons.gap_scale,
        headline=headline,
        in_country=country_in_prose,
        interval=interval_text,
        isolating=_isolating,
        listed=listed,
        name=name_of,
        subclass=name_of_subclass,
        number="{:,}".format,
        on_main_page=on_main_page,
        people=people,
        percent=percent,
        platform=name_of_platform,
        review_command=review_command,
        review_state=review_state,
        sentence=_sentence,
        shade=comparisons.shade,
        share_scale=comparisons.share_scale,
        styled=styled,
        unnamed_headline=unnamed_headline,
        with_code=_with_code,
    )
    environment.globals.update(
        audited=AUDITED_CLASSES,
        everywhere=EVERYWHERE,
        genders=GENDERS,
        kinds=list(KINDS),
        least_ads_charted=LEAST_ADS_CHARTED,
        least_advertisers=LEAST_ADVERTISERS,
        library=LIBRARY,
        meta=META,
        most_in_detail=MOST_IN_DETAIL,
        published=PUBLISHED,
        version=__version__,
    )
    return environment


def _verbatim(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text(encoding="utf-8"))


def _csp_hash(script: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}"


def _isolating(sentence: str, name: str | None) -> Markup:
    """Keeps a right-to-left name from reordering the words and figures around it."""
    if not name or name.isascii():
        return escape(sentence)
    return Markup("<bdi>{}</bdi>").format(name).join(sentence.split(name))


def _sentence(note: str) -> str:
    return note[:1].upper() + note[1:] + ("" if note.endswith(".") else ".")


def _distinct_notes(rows: Iterable[Cells]) -> str:
    """The rows' notes as one text, with no sentence said twice."""
    parts = (part for row in rows if row["note"] for part in re.split(r"(?<=\.) (?=[A-Z])", _sentence(row["note"])))
    return " ".join(dict.fromkeys(parts))


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
