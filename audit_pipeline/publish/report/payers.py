"""The pages that count as one advertiser, because they share a payer."""

from dataclasses import dataclass
from typing import Any

import duckdb

from audit_pipeline.publish.query import fetch_dicts

_GROUPS_LISTED, _PAGES_LISTED = 100, 12

_JOINED = f"""
WITH pages AS (
    SELECT joined_to, page_id, min(page_name) AS page_name, list(name) AS names, max(ads) AS ads
    FROM shared_payers WHERE outcome = 'joined' GROUP BY ALL
)
SELECT list_sort(list_distinct(flatten(list(names)))) AS names, count(*) AS pages, sum(ads) AS ads,
       list({{'page_id': page_id, 'page_name': page_name}} ORDER BY ads DESC, page_id)[:{_PAGES_LISTED}] AS listed,
       count(*) OVER () AS advertisers
FROM pages GROUP BY joined_to
ORDER BY bool_or(page_id IN (SELECT unnest(page_ids) FROM findings)) DESC, 3 DESC, joined_to LIMIT {_GROUPS_LISTED}
"""
_APART = """
SELECT count(DISTINCT name) FROM shared_payers
WHERE name NOT IN (SELECT name FROM shared_payers WHERE outcome = 'joined')
"""


@dataclass(frozen=True)
class Payers:
    joined: list[dict[str, Any]]
    """Those in a finding first, and then the largest."""
    names_apart: int
    """Names that several pages give, and that join none."""


def read_payers(database: duckdb.DuckDBPyConnection) -> Payers:
    joined = fetch_dicts(database, _JOINED)
    return Payers(joined, database.execute(_APART).fetchall()[0][0] if joined else 0)
