"""Finds ads for the review page, by their words, advertiser or id."""

from collections.abc import Iterable

import polars as pl

from audit_pipeline.enrich.models.terms import folded
from audit_pipeline.review.items import Item, select_items
from audit_pipeline.storage.study import Study

MOST_RESULTS = 30

_WORDS = "strip_accents(lower(concat_ws(' ', page_name, text, link_title, link_description, gloss)))"
_MATCHING = f"""
WHERE $1 IN (ad_id, page_id)
      OR list_bool_and([contains({_WORDS}, term) for term in string_split(strip_accents(lower($1)), ' ')])
QUALIFY row_number() OVER (PARTITION BY text_sha256 ORDER BY ad_id = $1 DESC, ad_id) = 1
ORDER BY ad_id = $1 DESC, audited_probability DESC NULLS LAST, ad_id LIMIT {MOST_RESULTS}
"""


def search_study(study: Study, query: str) -> list[Item]:
    """The texts that have every word, whatever its case and accents."""
    return select_items(study, _MATCHING, " ".join(query.split()))


def search_among(items: Iterable[Item], query: str) -> list[Item]:
    """The same within a blind list, in its own order, which tells nothing of any label."""
    items = list(items)
    parts = ((item.ad_id, item.page_name, item.text, item.link_title, item.link_description) for item in items)
    wanted, *texts = folded(pl.Series([query, *(" ".join(filter(None, words)) for words in parts)]))
    found = (item for item, text in zip(items, texts, strict=True) if all(term in text for term in wanted.split()))
    return list(found)[:MOST_RESULTS]
