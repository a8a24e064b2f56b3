"""Gathers what a dossier says. Its subject is a set of ads, kept in the table `own` while it is written."""

from collections.abc import Iterable
from typing import Any

import duckdb

from audit_pipeline.enrich.topics import study_topics
from audit_pipeline.publish.dossier.chart import audience_chart, gaps_chart
from audit_pipeline.publish.dossier.pages import render
from audit_pipeline.publish.dossier.rules import rules_of
from audit_pipeline.publish.dossier.subjects import payer_spellings
from audit_pipeline.publish.overview import overview_of
from audit_pipeline.publish.platforms import each_platform, only_platform, platform_of_page
from audit_pipeline.publish.query import OWN_MEMORY, fetch_dicts, open_database
from audit_pipeline.publish.report.ad_cards import ad_cards
from audit_pipeline.publish.report.cell_references import Cells, read_cells
from audit_pipeline.publish.report.comparisons import read_comparisons
from audit_pipeline.publish.report.headlines import read_findings
from audit_pipeline.publish.report.names import LATEST_NAME, OTHER_NAMES, name_of_subclass
from audit_pipeline.publish.report.robustness import read_coverage, read_robustness
from audit_pipeline.publish.unnamed import open_unnamed
from audit_pipeline.skew.advertiser_tests import ADVERTISER_TESTS
from audit_pipeline.skew.comparisons import COMPARISONS
from audit_pipeline.skew.findings.tables import FINDING_CHECKS
from audit_pipeline.skew.gap_split import GAP_SPLIT
from audit_pipeline.skew.robustness.label_errors import LABEL_ERRORS
from audit_pipeline.skew.settings import analysis_settings
from audit_pipeline.skew.subclass_names import PAIRED_WITH
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.tables.comparisons import HEADLINE_GROUPS

Database = duckdb.DuckDBPyConnection

_MOST_ADS = 50
_FILLED_TO = 10
"""Ads of other classes are added only up to this many in all: they would bury those that the dossier is about."""
_WHOLE_TEXT = 10**9

_IS_AUDITED = f"label IN {AUDITED_CLASSES}"
_OWN = f"""
CREATE TEMP TABLE own AS
SELECT ad_id, page_id, platform, started_at, label, is_doubtful, {_IS_AUDITED} AS is_audited,
       coalesce(reach, impressions_lower) AS size
FROM ads JOIN ad_labels USING (ad_id) LEFT JOIN (SELECT ad_id, reach FROM ad_skew) USING (ad_id) WHERE {{}}
"""
_TOTALS = """
SELECT count(*) AS ads, count(DISTINCT page_id) AS pages, count(*) FILTER (is_audited) AS audited_ads,
       count(*) FILTER (label = 'unclear') AS unclear_ads, histogram(label) FILTER (is_audited) AS classes,
       min(started_at)::DATE AS first_start, max(started_at)::DATE AS last_start
FROM own
"""
_PAGES = f"""
SELECT page_id, {LATEST_NAME} AS page_name, {OTHER_NAMES} AS other_names, count(*) AS ads
FROM ads SEMI JOIN own USING (ad_id) WHERE page_id NOT NULL GROUP BY page_id ORDER BY count(*) DESC, page_id
"""
_OWN_ADS_OF = """
SELECT finding_id, count(*)
FROM (SELECT finding_id, unnest(ad_ids) AS ad_id FROM findings WHERE NOT is_across_advertisers)
SEMI JOIN own USING (ad_id) GROUP BY ALL
"""
_CITED = "(SELECT unnest(ad_ids) FROM findings WHERE finding_id IN {}::TEXT[])"
_LISTED = f"""
SELECT ad_id FROM own
ORDER BY ad_id NOT IN {_CITED.format("$1")}, ad_id NOT IN {_CITED.format("$2")},
         NOT is_audited, size DESC NULLS LAST, ad_id
LIMIT $3
"""
_LIKE_FIRST = """
SELECT label, platform, shown.country, list(other.ad_id) AS ad_ids
FROM ad_audiences AS shown JOIN ad_audiences AS other USING (label, platform)
WHERE shown.ad_id = ? AND shown.is_main_country AND other.is_main_country AND other.ad_id IN (SELECT ad_id FROM own)
      AND other.country IS NOT DISTINCT FROM shown.country
GROUP BY ALL
"""
# With no open finding, the labels in question are those of the subject's housing, job and credit ads.
_LABELS = f"""
SELECT label_source, reviewer, count(*) AS ads, max(corrected_at)::DATE AS day,
       count(*) FILTER ($1::TEXT[] <> [] AND ad_id NOT IN (SELECT unnest(unconfirmed_ad_ids) FROM findings))
           AS confirmed
FROM ad_labels
LEFT JOIN (SELECT text_sha256, max(corrected_at) AS corrected_at FROM corrections WHERE is_current GROUP BY ALL)
    USING (text_sha256)
WHERE ad_id IN (
    {_CITED.format("$1")} UNION SELECT ad_id FROM own WHERE is_audited AND $1::TEXT[] = [])
GROUP BY ALL ORDER BY ads DESC, reviewer, label_source
"""
_SAMPLERS = """
SELECT reviewer FROM corrections WHERE label_source = 'person' AND sample_id IN (SELECT sample_id FROM label_errors)
GROUP BY ALL ORDER BY count(*) DESC, reviewer
"""
_SKETCH = f"""
SELECT count(*) AS ads, count(DISTINCT page_id) AS pages, histogram(label) AS classes,
       min(started_at)::DATE AS first_start, max(started_at)::DATE AS last_start,
       coalesce(histogram(targeting), MAP {{}}) AS targeting,
       CASE WHEN count(reach) > 0.9 * count(*) THEN median(reach) END AS reach
FROM (SELECT ad_id, page_id, label, started_at FROM own WHERE is_audited AND ($1::TEXT[] = [] OR ad_id IN
      {_CITED.format("$1")}))
LEFT JOIN (SELECT ad_id, targeting, reach FROM ad_audiences WHERE is_main_country) USING (ad_id)
"""
_OWN_PAGES = "page_id IN (SELECT page_id FROM own)"
# A page's figures are of all its ads, so they are a payer's only if all of them name it.
_WHOLLY_OWN = (
    f"{_OWN_PAGES} AND page_id NOT IN (SELECT page_id FROM ads ANTI JOIN own USING (ad_id) WHERE {_OWN_PAGES})"
)
# A test of joined pages says nothing about one that had no ad in it.
_TESTS_OF_THEIR_ADS = """
concat_ws(' ', label, country, page_id) IN (
    SELECT concat_ws(' ', label, country, coalesce(joined_to, page_id))
    FROM ad_audiences LEFT JOIN (SELECT page_id, joined_to FROM shared_payers WHERE outcome = 'joined') USING (page_id)
    WHERE ({}) AND targeting = 'open' AND is_main_country AND is_large_enough)
"""
_SOURCES = "FROM sources WHERE source_sha256 IN ?::TEXT[] ORDER BY file_names, source_sha256"
_NAMES_A_PAGE = "FROM ads WHERE $1 = page_id OR lower(strip_accents($1)) = lower(strip_accents(page_name)) LIMIT 1"


def advertiser_dossier(study: Study, page_id: str, most_ads: int | None = None, *, annex: bool = True) -> str:
    with open_database(study, OWN_MEMORY) as database, only_platform(database, platform_of_page(database, page_id)):
        database.execute(_OWN.format("page_id = ?"), [page_id])
        return _named(study, database, most_ads, about="advertiser", annex=annex, compared=_OWN_PAGES)


def payer_dossier(study: Study, payer: str, most_ads: int | None = None, *, annex: bool = True) -> str:
    """On the ads that give this name as their payer, beneficiary or byline, whichever pages ran them."""
    with open_database(study, OWN_MEMORY) as database:
        name, spellings = payer_spellings(database, payer)
        database.execute(_OWN.format("list_has_any([payer, beneficiary, byline], ?::TEXT[])"), [spellings])
        return _named(
            study, database, most_ads, about="payer", annex=annex, compared=_WHOLLY_OWN, name=name, spellings=spellings
        )


def platform_dossier(study: Study, *, annex: bool = True) -> str:
    """The results across advertisers. It names none of them, and no search, and quotes no ad."""
    with open_unnamed(study) as database:
        database.execute(_OWN.format(_IS_AUDITED))
        repeats = [read_robustness(database, read_comparisons(database)) for _ in each_platform(database)]
        return _unnamed(
            study,
            database,
            read_findings(database, "is_across_advertisers"),
            None,
            about="platform",
            annex=annex,
            repeats=[rows for part in repeats for rows in part.variations],
            corrected=[row for part in repeats for row in part.corrected],
            checks=read_cells(database, FINDING_CHECKS),
        )


def topic_dossier(study: Study, topic: str, *, annex: bool = True) -> str:
    """As the platform's, for one topic, subclass or occupation."""
    with open_unnamed(study) as database:
        has_it = "ad_id IN (SELECT ad_id FROM ad_audiences WHERE list_contains(subclasses, ?))"
        database.execute(_OWN.format(f"{_IS_AUDITED} AND {has_it}"), [topic])
        terms = [
            None if database.execute(_NAMES_A_PAGE, [term]).fetchall() else term
            for term in study_topics(study).get(topic, ())
        ]
        where = "is_across_advertisers AND list_contains(string_split(subclass, ?), ?)"
        findings = read_findings(database, where, PAIRED_WITH, topic)
        name = name_of_subclass(topic)
        return _unnamed(study, database, findings, topic, about="topic", annex=annex, name=name, terms=terms)


def _named(study: Study, database: Database, most_ads: int | None, compared: str, **values: Any) -> str:
    own_ads = dict(database.execute(_OWN_ADS_OF).fetchall())
    found = read_findings(database, "finding_id IN ?::TEXT[]", list(own_ads))
    shared = _shared(database, found, compared)
    standing, subject = shared["standing"], shared["subject"]
    most_ads = most_ads or min(max(subject["audited_ads"], _FILLED_TO), _MOST_ADS)
    cards = list(ad_cards(database, _LISTED, [_ids(standing[:1]), _ids(found), most_ads], characters=_WHOLE_TEXT))
    charted = standing[:1] or fetch_dicts(database, _LIKE_FIRST, [cards[0]["id"] if cards else None])
    return render(
        study,
        database,
        **shared,
        **values,
        pages=fetch_dicts(database, _PAGES),
        own_ads=own_ads,
        cards=cards,
        chart=charted and audience_chart(database, charted[0], analysis_settings(study).advertiser_cap),
        tests=read_cells(database, ADVERTISER_TESTS, _TESTS_OF_THEIR_ADS.format(compared)),
        sources=fetch_dicts(database, _SOURCES, [[card["source"] for card in cards]]),
    )


def _unnamed(study: Study, database: Database, found: list[Cells], topic: str | None, **values: Any) -> str:
    shared = _shared(database, found, "page_id IS NULL AND subclass IS NOT DISTINCT FROM ?", topic)
    is_mixed = len(shared["overview"].totals["platforms"] or ()) > 1
    return render(
        study,
        database,
        **shared,
        **values,
        sketch=fetch_dicts(database, _SKETCH, [_ids(shared["standing"][:1])])[0],
        chart=gaps_chart(shared["standing"], _most_telling(shared["comparisons"]), with_platform=is_mixed),
        coverage=read_coverage(database),
    )


def _shared(database: Database, found: list[Cells], compared: str, *values: Any) -> dict[str, Any]:
    """What every dossier has. The firmest findings come first, and the dismissed last."""
    found.sort(key=lambda row: (row["is_dismissed"], row["status"] == "lead", row["is_undermined"], row["rank"]))
    for number, row in enumerate(found, 1):
        row["number"], row["title"] = number, f"{'Lead' if row['status'] == 'lead' else 'Finding'} {number}"
    standing = [row for row in found if not row["is_dismissed"]]
    where = f"{compared} AND {_IS_AUDITED} AND audience_group IN {HEADLINE_GROUPS} AND ad_set <> 'nationwide'"
    return {
        "overview": overview_of(database),
        "subject": fetch_dicts(database, _TOTALS)[0],
        "findings": found,
        "standing": standing,
        "rules": rules_of(standing),
        "labels": fetch_dicts(database, _LABELS, [_ids(standing)]),
        "samples": read_cells(database, LABEL_ERRORS, f"slice = 'all' AND {_IS_AUDITED} AND predicted_ads > 0"),
        "samplers": [name for (name,) in database.execute(_SAMPLERS).fetchall()],
        "comparisons": _grouped(read_cells(database, COMPARISONS, f"{where} AND share NOT NULL", *values)),
        "splits": read_cells(database, GAP_SPLIT, f"{where} AND ad_set = 'all' AND delivery_gap NOT NULL", *values),
    }


def _grouped(comparisons: list[Cells]) -> list[list[Cells]]:
    """The rows of each set of ads and group, those with a baseline and the control first."""
    groups: dict[tuple[Any, ...], list[Cells]] = {}
    for row in sorted(comparisons, key=lambda row: (row["baseline_share"] is None, row["baseline"] != "control")):
        key = (row["platform"], row["page_id"] or "", row["label"], row["country"] or "", row["ad_set"])
        groups.setdefault((*key, row["audience_group"] != "female"), []).append(row)
    # Where every ad was open to all, the two sets are the same.
    return [
        rows
        for key, rows in sorted(groups.items())
        if key[4] == "open" or groups.get((*key[:4], "open", key[5]), [{"ads": 0}])[0]["ads"] != rows[0]["ads"]
    ]


def _most_telling(comparisons: list[list[Cells]]) -> list[Cells]:
    """For each class, country and group, its larger set of ads against its first baseline."""
    rows = sorted((rows[0] for rows in comparisons), key=lambda row: row["ads"])
    chosen = {(row["platform"], row["label"], row["country"], row["audience_group"]): row for row in rows}
    return list(chosen.values())


def _ids(findings: Iterable[Cells]) -> list[str]:
    return [finding["finding_id"] for finding in findings]
