"""`report/index.html`: one file that fetches nothing."""

import html
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from audit_pipeline.publish.against import read_against
from audit_pipeline.publish.explorer import read_explorer
from audit_pipeline.publish.further import read_coverage, read_further, read_robustness
from audit_pipeline.publish.headlines import read_answer
from audit_pipeline.publish.pages import render
from audit_pipeline.publish.paper import read_paper
from audit_pipeline.publish.query import fetch_dicts, open_database
from audit_pipeline.publish.spreads import read_spreads, read_trends
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.tables.publish import REPORT

SOURCES_LISTED = 200

_CLASS_ROW = re.compile(
    r'<tr data-label="(\w+)">.*?data-ads><[^>]*>([^<]*)<.*?data-female-share><b><[^>]*>([^<]*)<', re.DOTALL
)
_SOURCES = f"FROM sources WHERE status = 'active' ORDER BY file_names, source_sha256 LIMIT {SOURCES_LISTED}"
_REJECTIONS = "SELECT reason, count(*) AS records FROM rejected_records GROUP BY reason ORDER BY 2 DESC, 1 LIMIT 5"


@dataclass(frozen=True)
class Report:
    page: str
    verdict: str
    charts: dict[str, str]
    """The key charts as SVG, by title."""

    def write(self, target: Path) -> pl.DataFrame:
        """Write the page, and return the class table as the page shows it."""
        target.write_text(self.page, encoding="utf-8", newline="\n")
        shown = [tuple(map(html.unescape, row)) for row in _CLASS_ROW.findall(self.page)]
        return pl.DataFrame(shown, schema=REPORT.schema, orient="row")


def compose_report(study: Study) -> Report:
    with open_database(study) as database:
        answer, against, paper = read_answer(database), read_against(database), read_paper(database)
        spreads, explorer = read_spreads(database, against.leading), read_explorer(database, answer.findings)
        page = render(
            "report.html.jinja",
            study,
            database,
            "explorer.js" if explorer.ads else None,
            answer=answer,
            against=against,
            spreads=spreads,
            trends=read_trends(database, against.leading),
            further=read_further(database, against.leading),
            robustness=read_robustness(database, against),
            paper=paper,
            explorer=explorer,
            coverage=read_coverage(database),
            sources=fetch_dicts(database, _SOURCES),
            rejections=fetch_dicts(database, _REJECTIONS),
        )
    charts = {f"Women’s share of each {spread.label} ad": spread.svg for spread in spreads}
    labels = [label for label in paper.figures if label in AUDITED_CLASSES] or list(paper.figures)
    charts |= {f"The average {label} ad’s audience": paper.figures[label] for label in labels}
    return Report(page, answer.verdict, charts)


def write_report(study: Study, target: Path) -> pl.DataFrame:
    """Write the page from the study's database, and return the class table as the page shows it."""
    return compose_report(study).write(target)
