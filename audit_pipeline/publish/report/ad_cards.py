"""What the report and the dossier say about one ad, already in words."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import duckdb

from audit_pipeline.enrich.reasons import in_whole_words
from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.publish.report.names import name_of
from audit_pipeline.tables.age_bands import in_order
from audit_pipeline.tables.common import AGES, GENDERS
from audit_pipeline.tables.snapshots import AUDIENCE_DOUBTS
from audit_pipeline.wording import name_of_platform, percent

LIBRARY = "https://www.facebook.com/ads/library/?id="

_CARDS = f"""
WITH chosen AS MATERIALIZED (SELECT ad_id, row_number() OVER () AS place FROM ({{chosen}})),
-- By row id, since DuckDB then fetches only these rows. A join would read every ad's text.
shown AS (FROM ads WHERE rowid IN (SELECT ads.rowid FROM ads SEMI JOIN chosen USING (ad_id))),
labels AS (FROM ad_labels WHERE rowid IN (SELECT ad_labels.rowid FROM ad_labels SEMI JOIN chosen USING (ad_id))),
cell AS (
    SELECT ad_id, (list_position({{ages}}, age) - 1) * {len(GENDERS)} + list_position({list(GENDERS)}, gender) - 1
           AS number, round(sum(round(share * 1e12)::BIGINT) / 1e9)::INT AS thousandths
    FROM ad_demographics SEMI JOIN chosen USING (ad_id) WHERE share > 0 GROUP BY ALL),
cells AS (
    SELECT ad_id, array_to_string(list_sort(list(number || ':' || thousandths)), ' ') AS cells
    FROM cell GROUP BY ad_id),
places AS (
    SELECT ad_id,
           string_agg(location, '; ' ORDER BY location_number) FILTER (is_excluded IS NOT TRUE) AS places,
           string_agg(location, '; ' ORDER BY location_number) FILTER (is_excluded) AS excluded
    FROM ad_target_locations SEMI JOIN chosen USING (ad_id) GROUP BY ad_id)
SELECT ad_id, platform, page_id, page_name, label, subclasses, confidence, is_doubtful, label_source, reviewer, reason,
       nullif(concat_ws(chr(10), link_title, link_description), '') AS title, text, funder, site,
       started_at::DATE::VARCHAR AS started, stopped_at::DATE::VARCHAR AS stopped,
       female_share, male_share, unknown_share, cells.cells, coalesce(reach, eu_total_reach) AS reach,
       impressions_lower, impressions_upper, target_gender, target_age_min, target_age_max, places, excluded,
       library_url IS NOT NULL AS is_public, shown.source_sha256, shown.position, shown.audience_doubt,
       ad_id IN (SELECT unnest(ad_ids) FROM findings WHERE NOT is_across_advertisers) AS is_cited
FROM chosen JOIN shown USING (ad_id) JOIN labels USING (ad_id) LEFT JOIN ad_skew USING (ad_id)
LEFT JOIN ad_targeting USING (ad_id) LEFT JOIN cells USING (ad_id) LEFT JOIN places USING (ad_id)
ORDER BY place
"""


def card_ages(database: duckdb.DuckDBPyConnection) -> list[str]:
    """The age bands by which a card numbers its cells."""
    return in_order([*AGES, *(age for (age,) in database.execute("SELECT age FROM class_demographics").fetchall())])


def ad_cards(
    database: duckdb.DuckDBPyConnection, chosen: str, values: Sequence[Any] = (), *, characters: int
) -> Iterator[dict[str, Any]]:
    """One card for each id that the query `chosen` gives, in its order. Longer texts than `characters` are cut."""

    def cut(text: str | None) -> str | None:
        return f"{text[:characters]}… [cut here; the rest is in the table ads]" if text and text[characters:] else text

    for ad in fetch_dicts(database, _CARDS.format(chosen=chosen, ages=card_ages(database)), values):
        measured = ad["female_share"] is not None
        yield {
            "id": ad["ad_id"],
            "platform": name_of_platform(ad["platform"]),
            "page": ad["page_id"],
            "name": ad["page_name"],
            "label": name_of(ad["label"]),
            "subclasses": ", ".join(name_of(subclass).lower() for subclass in ad["subclasses"]),
            "state": _label_state(ad),
            "reviewed": int(ad["reviewer"] is not None),
            "reason": in_whole_words(ad["reason"], cut(ad["text"]), cut(ad["title"])),
            "title": cut(ad["title"]),
            "text": cut(ad["text"]),
            "funder": ad["funder"],
            "site": ad["site"],
            "started": ad["started"],
            "dates": _dates(ad["started"], ad["stopped"]),
            "women": percent(ad["female_share"]) if measured else None,
            "men": percent(ad["male_share"]) if measured else None,
            "unknown": percent(ad["unknown_share"]) if measured else None,
            "cells": ad["cells"],
            "size": ad["impressions_lower"] if ad["reach"] is None else ad["reach"],
            "extent": _extent(ad["reach"], ad["impressions_lower"], ad["impressions_upper"]) + _doubt(ad),
            "targeting": _targeting(ad["target_gender"], ad["target_age_min"], ad["target_age_max"]),
            "places": cut(ad["places"]),
            "excluded": cut(ad["excluded"]),
            "public": int(ad["is_public"]),
            "cited": int(ad["is_cited"]),
            "source": ad["source_sha256"],
            "position": ad["position"],
        }


def _label_state(ad: dict[str, Any]) -> str:
    if ad["reviewer"] is not None:
        return "Label checked by a person"
    kind = {"declared": "declared", "llm": "language model’s", "imported": "imported"}.get(ad["label_source"], "model")
    state = f"{'doubtful ' * ad['is_doubtful']}{kind} label, not checked".capitalize()
    return state if ad["confidence"] is None else f"{state}; confidence {min(ad['confidence'], 0.99):.0%}"


def _dates(started: str | None, stopped: str | None) -> str:
    if started and stopped:
        return f"Ran {started} to {stopped}"
    return f"Started {started}; no end date" if started else f"Ended {stopped}" if stopped else "No dates given"


def _extent(reach: int | None, least: int | None, most: int | None) -> str:
    if reach is not None:
        return f"Accounts reached: {reach:,}"
    if least is None or (least == 0 and most is None):
        return "Size not given"
    return f"Shown {least:,} times or more" if most is None else f"Shown {least:,} to {most:,} times"


def _doubt(ad: dict[str, Any]) -> str:
    doubt = AUDIENCE_DOUBTS.get(ad["audience_doubt"])
    return f" (audience in doubt: {doubt})" if doubt else ""


@cache
def _targeting(gender: str | None, youngest: int | None, oldest: int | None) -> str | None:
    who = {"all": "All genders", "female": "Women only", "male": "Men only", None: "Gender not disclosed"}[gender]
    if youngest is None or oldest is None:
        return who if gender else None
    return f"{who}, aged {youngest} {'and over' if oldest == 65 else f'to {oldest}'}"
