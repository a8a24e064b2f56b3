"""Good history rests on real observations, and claims no absence that a pull does not show."""

import polars as pl

from audit_pipeline.expectations.common import has_parent
from audit_pipeline.gate.rules import Rule, Tables, at_least, one_of

_FROM_A_RECORD = has_parent("observations", "ad_id", "source_sha256", "position")


def _both_ends(changes: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    key = ["ad_id", "source_sha256", "position"]
    ranks = tables.read("observations", [*key, "rank"])
    earlier = ranks.select("ad_id", pl.exclude("ad_id").name.prefix("earlier_"))
    return (
        changes.join(ranks, on=key, how="left")
        .join(earlier, on=["ad_id", "earlier_source_sha256", "earlier_position"], how="left")
        .with_columns(
            is_in_order=(pl.col("earlier_rank") > pl.col("rank")).fill_null(False),
            differs=pl.col("earlier_value") != pl.col("later_value"),
        )
    )


def _absences(vanished: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    search = ["query_id", "window_start", "window_end"]
    slices = tables.read("api_slices", ["pull_id", *search, "status"])
    returned = tables.read("ad_queries", ["ad_id", "pull_id"]).with_columns(was_returned=True)
    return (
        vanished.with_columns(pull_id="missing_pull_id")
        .join(slices, on=["pull_id", *search], how="left")
        .join(returned, on=["ad_id", "pull_id"], how="left")
        .with_columns(pl.col("was_returned").fill_null(False), pl.col("status").fill_null("unknown"))
    )


AD_CHANGES = (
    Rule(
        "between_two_observations",
        "Each change leads from one observation of the ad to a better ranked one, and its values differ.",
        (one_of("is_in_order", True), one_of("differs", True)),
        _both_ends,
    ),
)

VANISHED_ADS = (
    _FROM_A_RECORD,
    Rule(
        "absent_from_a_complete_pull",
        "Each ad is absent from a later, complete pull of the same query and window.",
        (one_of("status", "complete"), one_of("was_returned", False), at_least("missing_at", "last_seen_anywhere_at")),
        _absences,
    ),
)

AD_ATTACHMENTS = (
    Rule(
        "stored_intact",
        "Each stored copy has its hash. Attaching the file again repairs one.",
        (one_of("is_intact", True),),
        key=("ad_id", "file_name", "path"),
    ),
)
