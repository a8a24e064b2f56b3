"""A good record of collection claims no more than its stored pages hold."""

import polars as pl

from audit_pipeline.expectations.common import has_parent
from audit_pipeline.gate.rules import Rule, Tables, at_least, equal, not_null, one_of
from audit_pipeline.raw.api.slices import slice_pages


def _latest(frame: pl.DataFrame, _: Tables) -> pl.DataFrame:
    return frame.group_by("query_id", "window_start", "window_end").agg(latest_attempts=pl.col("is_latest").sum())


def _finished(frame: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    active = tables.read("sources").filter(status="active").select("source_sha256", "records")
    held = slice_pages(frame).join(active, on="source_sha256").group_by("pull_id").agg(pl.col("records").sum())
    return (
        frame.filter(pl.col("status") != "incomplete")
        .join(held, on="pull_id", how="left")
        .with_columns(
            stored_records=pl.col("records").fill_null(0),
            is_empty=pl.col("status") == "empty",
            has_no_page=pl.col("source_sha256s").list.len() == 0,
        )
    )


API_SLICES = (
    Rule(
        "one_latest_attempt",
        "Each query and window has exactly one latest attempt.",
        (one_of("latest_attempts", 1),),
        _latest,
        ("query_id", "window_start"),
    ),
    Rule(
        "finished_slices_are_stored",
        "The active pages of a complete slice hold all its ads, and only an empty slice has no such page.",
        (at_least("stored_records", "ads"), equal("is_empty", "has_no_page")),
        _finished,
    ),
    Rule(
        "gaps_are_explained",
        "A slice that is not complete says why.",
        (not_null("reason"),),
        lambda frame, _: frame.filter(pl.col("status") != "complete"),
    ),
)

AD_QUERIES = (has_parent("api_slices", "pull_id", "query_id"),)
