"""`report/index.html`: one file that fetches nothing."""

import html
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from audit_pipeline.publish.overview import Overview, mostly_rejected_files, overview_of
from audit_pipeline.publish.platforms import each_platform
from audit_pipeline.publish.query import OWN_MEMORY, fetch_dicts, open_database
from audit_pipeline.publish.report.breakdowns import read_like_ads
from audit_pipeline.publish.report.cell_references import Cells, read_cells
from audit_pipeline.publish.report.countries import Country, read_countries, read_country_differences
from audit_pipeline.publish.report.exhibits import Exhibit, read_exhibits
from audit_pipeline.publish.report.explorer import read_explorer
from audit_pipeline.publish.report.headlines import Answer, read_answer, read_country_counts
from audit_pipeline.publish.report.main_page import on_main_page
from audit_pipeline.publish.report.names import country_name, name_of
from audit_pipeline.publish.report.pages import render
from audit_pipeline.publish.report.paper import Paper, read_paper
from audit_pipeline.publish.report.payers import read_payers
from audit_pipeline.publish.report.robustness import read_coverage, read_label_errors
from audit_pipeline.skew.findings.declarations import UNDECLARED_RATES
from audit_pipeline.skew.paired.listed import PAIRED_TESTS
from audit_pipeline.skew.settings import analysis_settings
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


@dataclass(frozen=True)
class Platform:
    """What the report says about one platform."""

    code: str
    overview: Overview
    answer: Answer
    counts: dict[str | None, tuple[int, int]]
    exhibits: dict[str, list[Exhibit]]
    countries: list[Country]
    differences: list[Cells]
    undeclared: list[Cells]
    label_errors: list[Cells]
    like_ads: dict[str, Any]
    paper: Paper


def compose_report(study: Study) -> Report:
    cap = analysis_settings(study).advertiser_cap
    with open_database(study, OWN_MEMORY) as database:
        overview = overview_of(database)
        parts = [_platform(database, code, overview, cap) for code in each_platform(database)]
        explorer = read_explorer(database, [row for part in parts for row in part.answer.findings])
        codes = {code for part in parts for code in (*part.counts, *(country.code for country in part.countries))}
        page = render(
            study,
            database,
            overview,
            ["report.js", "save_chart.js", *["explorer.js"] * bool(explorer.ads)],
            parts=parts,
            choices=sorted(codes, key=lambda code: (code is None, country_name(code))),
            pairs=read_cells(database, PAIRED_TESTS),
            explorer=explorer,
            payers=read_payers(database),
            coverage=read_coverage(database),
            sources=fetch_dicts(database, _SOURCES),
            mostly_rejected=mostly_rejected_files(database),
            refused=fetch_dicts(database, _REFUSED),
            rejections=fetch_dicts(database, _REJECTIONS),
        )
    verdicts = []
    charts: dict[str, dict[str, str]] = {}
    for part in parts:
        where = f"On {name_of_platform(part.code)}: " if parts[1:] else ""
        verdicts.append(where + part.answer.verdict)
        for subject, svgs in _key_charts(part).items():
            charts.setdefault(subject, {}).update({where + caption: svg for caption, svg in svgs.items()})
    return Report(page, ". ".join(verdicts), charts)


def _platform(database: duckdb.DuckDBPyConnection, code: str, of_study: Overview, cap: int) -> Platform:
    """From a database that shows only this platform."""
    answer, countries = read_answer(database), read_countries(database)
    first = [finding for finding, _ in on_main_page(answer, "confirmed")]
    return Platform(
        code,
        of_study.of_one_platform(database),
        answer,
        read_country_counts(database) if answer.findings else {},
        read_exhibits(database, [*first, *answer.findings], cap),
        countries,
        read_country_differences(database) if countries[1:] else [],
        read_cells(database, UNDECLARED_RATES),
        read_label_errors(database),
        read_like_ads(database),
        read_paper(database),
    )


def _key_charts(part: Platform) -> dict[str, dict[str, str]]:
    def caption(label: str, ads: int, advertisers: int) -> str:
        return f"{name_of(label)}: {counted(ads, 'ad')}, {counted(advertisers, 'advertiser')}"

    paper, rows = part.paper, [part.paper.classes[label] for label in part.paper.figures]
    spreads = [s for country in part.countries[:1] if country.detail for s in country.detail.distributions]
    return {
        "women_by_ad": {caption(s.label, s.ads["ads"], s.ads["advertisers"]): s.svg for s in spreads},
        "gender_and_age": {
            caption(row["label"], row["ads_with_demographics"], row["advertisers_with_demographics"]): svg
            for row, svg in zip(rows, paper.figures.values(), strict=True)
        },
    }


def write_report(study: Study, target: Path) -> pl.DataFrame:
    """Write the page from the study's database, and return the class table as the page shows it."""
    return compose_report(study).write(target)
