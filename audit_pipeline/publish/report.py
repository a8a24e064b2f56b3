"""`report/index.html`: one file that fetches nothing."""

import html
import re
from pathlib import Path

import jinja2
import polars as pl

from audit_pipeline import __version__
from audit_pipeline.publish.figures import GENDER_COLOURS, GENDER_NAMES, gender_age_figure
from audit_pipeline.publish.overview import interval_text, read_overview
from audit_pipeline.publish.query import fetch_dicts, open_database
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AGES
from audit_pipeline.tables.publish import REPORT
from audit_pipeline.wording import counted, percent

SOURCES_LISTED = 200

_CLASS_ROW = re.compile(r'<tr data-label="(\w+)">.*?data-ads>([^<]*)<.*?data-female-share>([^<]*)<', re.DOTALL)


def write_report(study: Study, target: Path) -> pl.DataFrame:
    """Write the page from the study's database, and return the class table as the page shows it."""
    overview = read_overview(study)
    with open_database(study) as database:
        cells = fetch_dicts(database, "FROM class_demographics")
        tops = fetch_dicts(database, "FROM class_top_groups WHERE dimension = 'gender'")
        sources = fetch_dicts(database, "FROM sources WHERE status = 'active' ORDER BY file_names, source_sha256")
    largest = max((cell["share"] for cell in cells), default=1)
    figures = {
        label: gender_age_figure([cell for cell in cells if cell["label"] == label], largest)
        for label in {cell["label"] for cell in cells}
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, counted=counted, interval=interval_text, number="{:,}".format)
    page = environment.get_template("report.html.jinja").render(
        overview=overview,
        figures=figures,
        shares={(cell["label"], cell["gender"], cell["age"]): cell["share"] for cell in cells},
        tops={(row["label"], row["top_group"]): row["share_of_ads"] for row in tops},
        sources=sources[:SOURCES_LISTED],
        ages=AGES,
        gender_names=GENDER_NAMES,
        gender_colours=GENDER_COLOURS,
        least_advertisers=LEAST_ADVERTISERS,
        version=__version__,
    )
    target.write_text(page, encoding="utf-8", newline="\n")
    shown = [tuple(map(html.unescape, row)) for row in _CLASS_ROW.findall(page)]
    return pl.DataFrame(shown, schema=REPORT.schema, orient="row")
