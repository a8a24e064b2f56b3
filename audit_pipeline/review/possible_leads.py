"""The ads that would make a lead if their label changed: narrowed or one-sided, and in no audited class."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from audit_pipeline.enrich.models.terms import folded
from audit_pipeline.enrich.models.word_lists import Matcher, read_word_lists
from audit_pipeline.publish.query import OWN_MEMORY, open_database
from audit_pipeline.skew.settings import analysis_settings
from audit_pipeline.storage.sql import sql_text
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES, CATEGORY_CLASSES

MOST_TEXTS = 5_000
"""In one sitting. A large study has a million such texts, and the next sitting brings the next ones."""

_BATCH = 20_000
_UNREAD = 0.1
"""The chance that is assumed for a text that the model could not read."""
_SIGNS = {**dict.fromkeys(AUDITED_CLASSES, 0.5), **{f"{label}_topic": 0.1 for label in AUDITED_CLASSES}}
"""What one term of each word list adds to the chance. They only set an order, and are not calibrated."""


def possible_leads(study: Study, checked: Collection[str]) -> list[str]:
    """An ad for each text but the `checked`, in order of the harm and of the signs that its label is wrong."""
    lists = read_word_lists(study.word_lists)
    matcher, passed_over = Matcher.of({name: lists[name] for name in _SIGNS}), list(checked)
    given = {
        "audited": list(AUDITED_CLASSES),
        "categories": list(CATEGORY_CLASSES),
        "size_floor": analysis_settings(study).size_floor,
    }
    best = pl.DataFrame(schema={"ad_id": pl.String, "priority": pl.Float64})
    with open_database(study, OWN_MEMORY) as database:
        found = database.sql(sql_text(Path(__file__).with_name("possible_leads.sql")), params=given)
        for batch in found.to_arrow_reader(_BATCH):
            texts = pl.DataFrame(batch).filter(~pl.col("text_sha256").is_in(passed_over))
            best = pl.concat([best, _priorities(texts, matcher)])
            best = best.sort("priority", "ad_id", descending=[True, False]).head(MOST_TEXTS)
    return best["ad_id"].to_list()


def _priorities(texts: pl.DataFrame, matcher: Matcher) -> pl.DataFrame:
    """The word lists have a say of their own, since the model can be sure of a wrong label.

    Harm counts by its logarithm, or the largest shops would come before every small job ad.
    """
    counts = matcher.counts(matcher.matches(folded(texts["words"])), texts.height)
    no_sign = pl.Series(([1 - weight for weight in _SIGNS.values()] ** counts).prod(axis=1), dtype=pl.Float64)
    undeclared = pl.when("is_declared").then(0.5).otherwise(1)
    chance = 1 - (1 - pl.col("probability").fill_null(_UNREAD)) * no_sign * undeclared
    return texts.select("ad_id", priority=chance * pl.col("harm").log1p())
