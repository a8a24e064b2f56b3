"""One page on one advertiser, or on the platform, made to be printed and attached."""

from typing import Any

from audit_pipeline.errors import AuditError
from audit_pipeline.publish.dossier.pages import render
from audit_pipeline.publish.overview import overview_of
from audit_pipeline.publish.platforms import each_platform, only_platform, platform_of_page
from audit_pipeline.publish.query import OWN_MEMORY, fetch_dicts, open_database
from audit_pipeline.publish.report.ad_cards import LIBRARY, ad_cards
from audit_pipeline.publish.report.cell_references import Cells, read_cells
from audit_pipeline.publish.report.comparisons import read_comparisons
from audit_pipeline.publish.report.distributions import read_distributions
from audit_pipeline.publish.report.headlines import read_findings
from audit_pipeline.publish.report.names import LATEST_NAME, OTHER_NAMES
from audit_pipeline.publish.report.results import read_results
from audit_pipeline.publish.report.robustness import read_coverage
from audit_pipeline.publish.unnamed import open_unnamed
from audit_pipeline.skew.advertiser_tests import ADVERTISER_TESTS
from audit_pipeline.skew.law import all_provisions, provisions_named
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.wording import counted, quoted

_MOST_ADS = 50
_FILLED_TO = 10
"""Ads of other classes are added only up to this many in all: they would bury those that the dossier is about."""
_TEXT_CHARACTERS = 3_000
_CANDIDATES_NAMED = 10

_PAGES = f"SELECT page_id, {LATEST_NAME} FROM ads WHERE page_id NOT NULL GROUP BY page_id HAVING {{}}"
_MATCHES = (
    "page_id = $name",
    "bool_or(lower(nfc_normalize(page_name)) = lower(nfc_normalize($name)))",
    "bool_or(contains(strip_accents(lower(page_name)), strip_accents(lower($name))))",
)
_SUBJECT = f"""
SELECT {LATEST_NAME} AS page_name, {OTHER_NAMES} AS other_names,
       count(*) AS ads, count(*) FILTER (label IN {AUDITED_CLASSES}) AS audited_ads,
       count(reviewer) FILTER (label IN {AUDITED_CLASSES}) AS reviewed_ads,
       count(*) FILTER (is_doubtful AND label IN {AUDITED_CLASSES}) AS doubtful_ads,
       count(*) FILTER (label = 'unclear') AS unclear_ads,
       min(started_at)::DATE AS first_start, max(started_at)::DATE AS last_start
FROM ads JOIN ad_labels USING (ad_id) WHERE page_id = ?
"""
_OWN_ADS = f"""
SELECT ad_id FROM ads JOIN ad_labels USING (ad_id) LEFT JOIN ad_skew USING (ad_id) WHERE page_id = ?
ORDER BY ad_id NOT IN (SELECT unnest(ad_ids) FROM findings WHERE page_id NOT NULL), label NOT IN {AUDITED_CLASSES},
         coalesce(reach, impressions_lower) DESC NULLS LAST, ad_id
LIMIT ?
"""
_OF_ITS_ADVERTISER = "page_id = coalesce((SELECT min(joined_to) FROM shared_payers WHERE page_id = $1), $1)"
_SOURCES = "FROM sources WHERE source_sha256 IN ?::VARCHAR[] ORDER BY file_names, source_sha256"


def find_advertiser(study: Study, name: str) -> str:
    """The page with this id, or this name, or else with these letters in its name."""
    if not name.strip():
        raise AuditError("The advertiser's name is empty.")
    with open_database(study) as database:
        for match in _MATCHES:
            pages = database.execute(f"{_PAGES.format(match)} ORDER BY 2, 1", {"name": name.strip()}).fetchall()
            if len(pages) == 1:
                return str(pages[0][0])
            if pages:
                lines = "".join(f"\n  {page_id}  {page_name}" for page_id, page_name in pages[:_CANDIDATES_NAMED])
                more = f"\n  and {len(pages) - _CANDIDATES_NAMED:,} more" if pages[_CANDIDATES_NAMED:] else ""
                raise AuditError(f"{counted(len(pages), 'advertiser')} match {quoted(name)}. Give an id:{lines}{more}")
    raise AuditError(f"No advertiser in this study has the id or name {quoted(name)}. The report lists them.")


def advertiser_dossier(study: Study, page_id: str, most_ads: int | None = None) -> str:
    with open_database(study, OWN_MEMORY) as database, only_platform(database, platform_of_page(database, page_id)):
        comparisons = read_comparisons(database, page_id)
        (subject,) = fetch_dicts(database, _SUBJECT, [page_id])
        if most_ads is None:
            most_ads = min(max(subject["audited_ads"], _FILLED_TO), _MOST_ADS)
        cards = list(ad_cards(database, _OWN_ADS, [page_id, most_ads], characters=_TEXT_CHARACTERS))
        return render(
            "advertiser.html.jinja",
            study,
            database,
            overview_of(database),
            subject={"page_id": page_id, **subject},
            **_findings(read_findings(database, "list_contains(page_ids, ?)", page_id)),
            tests=read_cells(database, ADVERTISER_TESTS, _OF_ITS_ADVERTISER, page_id),
            comparisons=comparisons,
            distributions=read_distributions(database, comparisons.leading, page_id),
            cards=cards,
            library=LIBRARY,
            sources=fetch_dicts(database, _SOURCES, [[card["source"] for card in cards]]),
        )


def platform_dossier(study: Study) -> str:
    """The results across advertisers. It names none of them, and no search."""
    with open_unnamed(study) as database:
        overview = overview_of(database)
        return render(
            "platform.html.jinja",
            study,
            database,
            overview,
            parts=[read_results(database, platform, overview) for platform in each_platform(database)],
            **_findings(read_findings(database, "is_across_advertisers")),
            coverage=read_coverage(database),
        )


def _findings(findings: list[Cells]) -> dict[str, Any]:
    """The findings, and the provisions that they name."""
    named = [entry for finding in findings for entry in provisions_named(finding["rules"], finding["country"])]
    return {
        "findings": findings,
        "leads": [finding for finding in findings if finding["status"] == "lead" and not finding["is_dismissed"]],
        "provisions": [entry for entry in all_provisions() if entry in named],
    }
