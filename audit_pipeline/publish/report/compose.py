"""`report/index.html`: one file that fetches nothing."""

import html
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from audit_pipeline.publish.overview import mostly_rejected_files, overview_of
from audit_pipeline.publish.platforms import each_platform
from audit_pipeline.publish.query import OWN_MEMORY, fetch_dicts, open_database
from audit_pipeline.publish.report.breakdowns import read_breakdowns
from audit_pipeline.publish.report.cell_references import read_cells
from audit_pipeline.publish.report.explorer import read_explorer
from audit_pipeline.publish.report.names import name_of
from audit_pipeline.publish.report.pages import render
from audit_pipeline.publish.report.paper import Paper, read_paper
from audit_pipeline.publish.report.results import Results, read_results
from audit_pipeline.publish.report.robustness import read_coverage
from audit_pipeline.skew.paired.listed import PAIRED_TESTS
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.publish import REPORT
from audit_pipeline.wording import counted, name_of_platform

SOURCES_LISTED = 200

_CLASS_ROW = re.compile(
    r'<tr data-label="(?P<label>\w+)" data-platform="(?P<platform>[^"]*)">.*?data-ads><[^>]*>(?P<shown_ads>[^<]*)<'
    r".*?data-female-share><b><[^>]*>(?P<shown_female_share>[^<]*)<",
    re.DOTALL,
)
_SOURCES = f"FROM sources WHERE status = 'active' ORDER BY file_names, source_sha256 LIMIT {SOURCES_LISTED}"
_REJECTIONS = "SELECT reason, count(*) AS records FROM rejected_records GROUP BY reason ORDER BY 2 DESC, 1 LIMIT 5"
_REFUSED = f"""
SELECT *, count(*) OVER () AS files FROM refused_files WHERE status <> 'imported'
ORDER BY status, outcome, refusal_number LIMIT {SOURCES_LISTED}
"""


@dataclass(frozen=True)
class Report:
    page: str
    verdict: str
    charts: dict[str, dict[str, str]]
    """The key charts as SVG, by subject and caption."""

    def write(self, target: Path) -> pl.DataFrame:
        """Write the page, and return the class table as the page shows it."""
        target.write_text(self.page, encoding="utf-8", newline="\n")
        shown = [[html.unescape(row[name]) for name in REPORT.names] for row in _CLASS_ROW.finditer(self.page)]
        return pl.DataFrame(shown, schema=REPORT.schema, orient="row")


def compose_report(study: Study) -> Report:
    with open_database(study, OWN_MEMORY) as database:
        overview, parts = overview_of(database), []
        for platform in each_platform(database):
            results = read_results(database, platform, overview)
            parts.append((results, read_breakdowns(database, results.comparisons.leading), read_paper(database)))
        explorer = read_explorer(database, [row for results, *_ in parts for row in results.answer.findings])
        page = render(
            "report.html.jinja",
            study,
            database,
            overview,
            "explorer.js" if explorer.ads else None,
            parts=parts,
            pairs=read_cells(database, PAIRED_TESTS),
            explorer=explorer,
            coverage=read_coverage(database),
            sources=fetch_dicts(database, _SOURCES),
            mostly_rejected=mostly_rejected_files(database),
            refused=fetch_dicts(database, _REFUSED),
            rejections=fetch_dicts(database, _REJECTIONS),
        )
    verdicts = []
    charts: dict[str, dict[str, str]] = {}
    for results, _, paper in parts:
        where = f"On {name_of_platform(results.platform)}: " if parts[1:] else ""
        verdicts.append(where + results.answer.verdict)
        for subject, svgs in _key_charts(results, paper).items():
            charts.setdefault(subject, {}).update({where + caption: svg for caption, svg in svgs.items()})
    return Report(page, ". ".join(verdicts), charts)


def _key_charts(results: Results, paper: Paper) -> dict[str, dict[str, str]]:
    def caption(label: str, ads: int, advertisers: int) -> str:
        return f"{name_of(label)}: {counted(ads, 'ad')}, {counted(advertisers, 'advertiser')}"

    rows = [paper.classes[label] for label in paper.figures]
    return {
        "women_by_ad": {caption(s.label, s.ads["ads"], s.ads["advertisers"]): s.svg for s in results.distributions},
        "gender_and_age": {
            caption(row["label"], row["ads_with_demographics"], row["advertisers_with_demographics"]): svg
            for row, svg in zip(rows, paper.figures.values(), strict=True)
        },
    }


def write_report(study: Study, target: Path) -> pl.DataFrame:
    """Write the page from the study's database, and return the class table as the page shows it."""
    return compose_report(study).write(target)
