"""Removal notices that no pattern knows, told by how they behave: one text in place of unrelated pages' own."""

import polars as pl

from audit_pipeline.raw.values.creative import LONGEST_NOTICE
from audit_pipeline.snapshots.order import RECORD_KEY

_WORDS = pl.coalesce("text", "link_title", "link_description")


def suspect_texts(records: pl.LazyFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """The keys of the observations whose text should yield to an earlier one of the same ad."""
    keys = seen.filter("has_text").select(*RECORD_KEY, "ad_id", "rank")
    if not keys["ad_id"].is_duplicated().any():
        return keys.select(RECORD_KEY).clear()
    marked = records.select(
        *RECORD_KEY, "page_id", mark=_WORDS.hash(), is_short=_WORDS.str.len_chars() <= LONGEST_NOTICE
    )
    texts = keys.join(marked.collect(engine="streaming"), on=RECORD_KEY).with_columns(
        pages=pl.col("page_id").drop_nulls().n_unique().over("mark")
    )
    versions = texts.sort("rank").unique(["ad_id", "mark"], keep="first")
    swaps = (
        versions.filter("is_short", pl.col("pages") > 1)
        .join(versions, on="ad_id", suffix="_before")
        .filter(pl.col("rank") < pl.col("rank_before"))
    )
    if swaps.is_empty():
        return keys.select(RECORD_KEY).clear()
    # Pages that ran the same text before as well are a chain with a new campaign.
    is_unrelated = (pl.col("pages") > pl.col("pages_before")) | pl.all_horizontal(
        pl.col("mark_before", "page_id").n_unique().over("mark") > 1
    )
    suspect = _without_edits(records, swaps).filter(is_unrelated)
    return texts.join(suspect, on=["ad_id", "mark"], how="semi").select(RECORD_KEY)


def _without_edits(records: pl.LazyFrame, swaps: pl.DataFrame) -> pl.DataFrame:
    """A text that shares most of its words with the one before is the advertiser's own edit."""
    before = [f"{name}_before" for name in RECORD_KEY]
    wanted = pl.concat(
        [swaps.select(RECORD_KEY), swaps.select(before).rename(dict(zip(before, RECORD_KEY, strict=True)))]
    )
    words = (
        records.join(wanted.lazy(), on=RECORD_KEY, how="semi")
        .select(*RECORD_KEY, words=_WORDS.str.to_lowercase().str.extract_all(r"\w+").list.unique())
        .collect()
    )
    both = swaps.join(words, on=RECORD_KEY).join(words, left_on=before, right_on=RECORD_KEY, suffix="_before")
    kept = pl.col("words").list.set_intersection("words_before").list.len()
    return both.filter(2 * kept <= pl.max_horizontal(pl.col("words", "words_before").list.len()))
