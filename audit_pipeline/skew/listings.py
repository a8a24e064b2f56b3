"""Lists of ads, wide enough to read without a join."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from audit_pipeline.gate.rules import Tables
from audit_pipeline.skew.per_ad import AD_SKEW
from audit_pipeline.tables.common import AD_ID, AUDITED_CLASSES, GENDER, LABEL, POSITION, SOURCE
from audit_pipeline.tables.enrich import AD_LABELS, AD_TIME_FEATURES
from audit_pipeline.tables.schema import Column, Table
from audit_pipeline.tables.snapshots import ADS, TARGET_COLUMNS

SQL = Path(__file__).with_name("sql")


def _borrow(table: Table, *names: str, optional: bool = False) -> tuple[Column, ...]:
    """Columns that a browsable table repeats from another."""
    by_name = {column.name: column for column in table.columns}
    return tuple(
        replace(c, required=c.required and not optional, paper=None) for c in (by_name[name] for name in names)
    )


_SIZE = (*_borrow(AD_SKEW, "reach"), *_borrow(ADS, "impressions_lower", "impressions_upper"))

SINGLE_GENDER_ADS = Table(
    "single_gender_ads",
    "skew",
    "Ads whose audience was 99% or more of one gender, with their size. One row per such ad.",
    ("ad_id",),
    (
        AD_ID,
        LABEL,
        *_borrow(AD_LABELS, "subclasses", "confidence", "is_doubtful", "reviewer"),
        GENDER,
        Column("share", "share", "That gender's part of the audience.", required=True),
        Column("is_exact", "flag", "Whether the ad reached no other gender at all: the paper's measure.", True),
        *_SIZE,
        TARGET_COLUMNS[0],
        *_borrow(ADS, "page_id", "page_name", "funder", "site", "library_url", "is_synthetic"),
        SOURCE,
        POSITION,
        *_borrow(ADS, "platform"),
    ),
    lineage={
        "gender": "ad_skew.nearly_only_gender",
        "is_exact": "ad_skew.only_gender",
        "share": "ad_skew.female_share ad_skew.male_share ad_skew.unknown_share",
        "source_sha256 position": "ad_skew.=",
    },
)

CLASS_ADS = {
    label: Table(
        f"{label}_ads",
        "skew",
        f"The ads labelled {label}, wide, for browsing. One row per ad, with or without demographics.",
        ("ad_id",),
        (
            AD_ID,
            *_borrow(AD_LABELS, "label", "subclasses", "confidence", "is_doubtful", "reason", "reviewer"),
            *_borrow(ADS, "page_id", "page_name", "text", "link_title", "link_description", "link_caption"),
            *_borrow(ADS, "embedded_url", "site", "funder", "created_at", "started_at", "stopped_at"),
            *_borrow(AD_TIME_FEATURES, "duration_days"),
            *_borrow(ADS, "currency", "spend_lower", "spend_upper", "publisher_platforms"),
            *_SIZE,
            *_borrow(AD_SKEW, "female_share", "male_share", "unknown_share", "top_gender", "top_age", optional=True),
            *_borrow(AD_SKEW, "top_cell_share", "top_cell_gender", "top_cell_age", "only_gender", optional=True),
            *TARGET_COLUMNS,
            *_borrow(ADS, "library_url", "is_synthetic"),
            SOURCE,
            POSITION,
            *_borrow(ADS, "platform"),
        ),
        lineage={
            "source_sha256 position": "ads.=",
        },
    )
    for label in AUDITED_CLASSES
}


def single_gender_ads(tables: Tables) -> pl.DataFrame:
    return tables.sql(SQL / "single_gender_ads.sql")


def class_ads(tables: Tables, label: str) -> pl.DataFrame:
    return tables.sql(SQL / "class_ads.sql", label=label)
