"""The ads that a reader can browse in the page: as many as fit, those that matter most first."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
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

_BYTES_PER_FIELD = 5

_BY_IMPORTANCE = f"""
SELECT ad_id FROM ads JOIN ad_labels USING (ad_id) LEFT JOIN ad_skew USING (ad_id)
ORDER BY ad_id NOT IN (SELECT unnest(ad_ids) FROM findings WHERE NOT is_across_advertisers),
         label NOT IN {AUDITED_CLASSES}, is_doubtful, coalesce(reach, impressions_lower) DESC NULLS LAST, ad_id
LIMIT (SELECT least(greatest(count(*), {FILLED_TO}), {MOST_ADS}) FROM ad_labels WHERE label IN {AUDITED_CLASSES})
"""

_ADVERTISERS = f"""
WITH named AS (
    SELECT page_id, count(*) AS findings
    FROM (SELECT unnest(page_ids) AS page_id FROM findings WHERE NOT is_dismissed) GROUP BY page_id
)
SELECT page_id, coalesce({LATEST_NAME}, 'Page ' || page_id), {OTHER_NAMES},
       count(*) AS all_ads, coalesce(max(findings), 0) AS found,
       {", ".join(f"count(*) FILTER (label = '{label}') AS {label}" for label in AUDITED_CLASSES)}, count(reviewer)
FROM ads JOIN ad_labels USING (ad_id) LEFT JOIN named USING (page_id)
WHERE page_id IN (SELECT unnest(?::JSON::VARCHAR[])) GROUP BY page_id
ORDER BY found DESC, {" + ".join(AUDITED_CLASSES)} DESC, all_ads DESC, page_id
"""


@dataclass(frozen=True)
class Explorer:
    ads: int
    audited_ads: int
    advertisers: list[tuple[Any, ...]]
    """Page id, name, other names, ads, findings, ads of each audited class, and labels that a person checked."""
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
    # As JSON, since DuckDB takes a Python list one slow item at a time.
    advertisers = database.execute(_ADVERTISERS, [json.dumps(list({card["page"] for card in kept}))]).fetchall()
    data = {
        "fields": list(kept[0]) if kept else [],
        "values": list(places),
        "rows": rows,
        "advertisers": advertisers,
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
    return Explorer(len(kept), audited, advertisers, Markup(_as_json(data)))


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def _as_json(value: object) -> str:
    return _ENCODER.encode(value).replace("<", "\\u003c")
