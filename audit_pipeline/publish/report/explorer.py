"""The ads that a reader can browse in the page: as many as fit, those that matter most first; and the advertisers."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import duckdb
from markupsafe import Markup

from audit_pipeline.publish.report.ad_cards import LIBRARY, ad_cards, card_ages
from audit_pipeline.publish.report.names import GENDER_NAMES, LATEST_NAME, OTHER_NAMES
from audit_pipeline.tables.common import AUDITED_CLASSES

MOST_ADS = 25_000
FILLED_TO = 5_000
"""Ads of other classes are added only up to this many in all."""
MOST_BYTES = 10_000_000
TEXT_CHARACTERS = 1_200
MOST_ADVERTISERS = 100_000
MOST_ADVERTISER_BYTES = 8_000_000

_BYTES_PER_FIELD = 5

_BY_IMPORTANCE = f"""
SELECT ad_id FROM ads JOIN ad_labels USING (ad_id) LEFT JOIN ad_skew USING (ad_id)
ORDER BY ad_id NOT IN (SELECT unnest(ad_ids) FROM findings WHERE NOT is_across_advertisers),
         label NOT IN {AUDITED_CLASSES}, is_doubtful, coalesce(reach, impressions_lower) DESC NULLS LAST, ad_id
LIMIT (SELECT least(greatest(count(*), {FILLED_TO}), {MOST_ADS}) FROM ad_labels WHERE label IN {AUDITED_CLASSES})
"""

# Where a file gave no page id, an advertiser is known only by its name. explorer.js makes the same key.
_KEY = "coalesce(page_id, 'name:' || page_name)"
_ADVERTISERS = f"""
WITH named AS (SELECT page_id, count(*) AS findings FROM findings GROUP BY page_id),
counts AS (
    SELECT {_KEY} AS advertiser, count(*) AS all_ads, coalesce(max(findings), 0) AS found,
           {", ".join(f"count(*) FILTER (label = '{label}') AS {label}" for label in AUDITED_CLASSES)}, count(reviewer)
    FROM ads JOIN ad_labels USING (ad_id) LEFT JOIN named USING (page_id) WHERE advertiser NOT NULL GROUP BY 1
    ORDER BY found DESC, {" + ".join(AUDITED_CLASSES)} DESC, all_ads DESC, advertiser LIMIT $most),
-- One row for each name first, since DuckDB cannot spill a list to disk.
spellings AS (
    SELECT {_KEY} AS advertiser, page_name, max(started_at) AS started_at
    FROM ads WHERE advertiser IN (SELECT advertiser FROM counts) GROUP BY 1, 2),
names AS (
    SELECT advertiser, coalesce({LATEST_NAME}, 'Page ' || advertiser), {OTHER_NAMES} FROM spellings GROUP BY 1)
FROM names JOIN counts USING (advertiser)
ORDER BY found DESC, {" + ".join(AUDITED_CLASSES)} DESC, all_ads DESC, advertiser
"""


@dataclass(frozen=True)
class Explorer:
    ads: int
    audited_ads: int
    advertisers: list[tuple[Any, ...]]
    """Page id, name, other names, ads, findings, ads of each audited class, and labels that a person checked."""
    unlisted_advertisers: int
    data: Markup
    """JSON that is safe inside a script element."""


def read_explorer(database: duckdb.DuckDBPyConnection, findings: Sequence[dict[str, Any]]) -> Explorer:
    """Each distinct value is stored once, and an ad is a list of places among those values."""
    places: dict[str | int | None, int] = {}
    rows: list[list[int]] = []
    kept: list[dict[str, Any]] = []
    size = 0
    for card in ad_cards(database, _BY_IMPORTANCE, characters=TEXT_CHARACTERS):
        for value in card.values():
            if value not in places:
                places[value] = len(places)
                size += len(_as_json(value).encode()) if isinstance(value, str) else _BYTES_PER_FIELD
        size += _BYTES_PER_FIELD * len(card)
        if size > MOST_BYTES:
            break
        rows.append([places[value] for value in card.values()])
        kept.append(card)
    row_of = {card["id"]: row for row, card in enumerate(kept)}
    advertisers, unlisted = _advertisers(database)
    data = {
        "fields": list(kept[0]) if kept else [],
        "values": list(places),
        "rows": rows,
        "advertisers": advertisers,
        "unlisted": unlisted,
        "studyAds": database.execute("SELECT count(*) FROM ads").fetchall()[0][0],
        "findings": {
            finding["finding_id"]: {
                "ads": finding["ads"],
                "rows": [row_of[ad_id] for ad_id in finding["ad_ids"] if ad_id in row_of],
            }
            for finding in findings
        },
        "ages": card_ages(database),
        "genders": list(GENDER_NAMES.values()),
        "library": LIBRARY,
    }
    audited = sum(card["label"].lower() in AUDITED_CLASSES for card in kept)
    return Explorer(len(kept), audited, advertisers, unlisted, Markup(_as_json(data)))


def _advertisers(database: duckdb.DuckDBPyConnection) -> tuple[list[tuple[Any, ...]], int]:
    """All of them, whether or not the page has their ads; or else as many as fit, and how many do not."""
    rows = database.execute(_ADVERTISERS, {"most": MOST_ADVERTISERS}).fetchall()
    fitting = sum(size <= MOST_ADVERTISER_BYTES for size in accumulate(len(_as_json(row).encode()) for row in rows))
    return rows[:fitting], database.execute(f"SELECT count(DISTINCT {_KEY}) FROM ads").fetchall()[0][0] - fitting


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def _as_json(value: object) -> str:
    return _ENCODER.encode(value).replace("<", "\\u003c")
