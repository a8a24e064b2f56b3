"""Good raw data is all there, unchanged, and fully accounted for."""

import polars as pl

from audit_pipeline.gate.rules import Rule, Tables, between, equal, not_null, one_of
from audit_pipeline.tables.raw import MOST_REJECTED


def _accounts(frame: pl.DataFrame, _: Tables) -> pl.DataFrame:
    return frame.with_columns(
        accepted_plus_rejected=pl.col("accepted") + pl.col("rejected"),
        rejected_share=pl.col("rejected") / pl.col("records"),
    )


_ADD_UP = Rule(
    "records_add_up",
    "In each file, records read = accepted + rejected.",
    (equal("records", "accepted_plus_rejected"),),
    _accounts,
)
_INTACT = "The stored copy still has its SHA-256. If not, import the file again, or withdraw it."

IMPORTED_FILES = (
    _ADD_UP,
    Rule("stored_intact", _INTACT, (one_of("is_intact", True),)),
    Rule(
        "few_rejects",
        f"At most {MOST_REJECTED:.0%} of a file's records are rejected.",
        (between("rejected_share", None, MOST_REJECTED),),
        _accounts,
    ),
)

SOURCES = (
    _ADD_UP,
    Rule(
        "stored_intact",
        _INTACT,
        (not_null("is_intact"), one_of("is_intact", True)),
        lambda frame, _: frame.filter(status="active"),
        ("file_names", "source_sha256"),
    ),
)
