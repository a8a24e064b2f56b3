"""Audiences by when ads started. An ad's demographics are totals over its whole life."""

import polars as pl

from audit_pipeline.skew.audiences import named_groups
from audit_pipeline.skew.control import against_control, estimate_control
from audit_pipeline.skew.estimates import MEAN_UNKNOWN_SHARE, estimate
from audit_pipeline.skew.platforms import by_platform
from audit_pipeline.skew.settings import DEFAULTS, AnalysisSettings
from audit_pipeline.skew.sums import SQL, advertiser_sums, group_sums
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import LABEL, per_platform
from audit_pipeline.tables.comparisons import (
    AGAINST_CONTROL,
    COUNTRY,
    HEADLINE_GROUP,
    HEADLINE_GROUPS,
    NOTE,
    SET_LINEAGE,
    UNKNOWN_SHARE,
)
from audit_pipeline.tables.schema import Column, Table

TRENDS = per_platform(
    Table(
        "trends",
        "skew",
        "Audiences by when ads started. One row per class, country, period and group.",
        ("label", "country", "period_start", "audience_group"),
        (
            LABEL,
            COUNTRY,
            Column("period_start", "time", "The first day of the period.", required=True),
            Column("period", "text", "Months; quarters if the ads span over two years.", True, ("month", "quarter")),
            HEADLINE_GROUP,
            *AGAINST_CONTROL,
            UNKNOWN_SHARE,
            NOTE,
        ),
        lineage={
            "period*": "ad_audiences.started_at",
            "share control_share difference": "HEADLINES PAGES",
            **SET_LINEAGE,
        },
    )
)


def trends(audiences: Source, settings: AnalysisSettings = DEFAULTS) -> pl.DataFrame:
    """Each class against the control ads that started in the same period."""
    return _trends(advertiser_sums(SQL / "trends.sql", ad_audiences=audiences), settings.advertiser_cap)


@by_platform
def _trends(sums: pl.DataFrame, cap: int) -> pl.DataFrame:
    when = ("country", "period", "period_start")
    classes, ordinary = sums.filter(pl.col("label") != "other"), sums.filter(label="other")
    own = estimate(classes, ("label", *when), group_sums(classes), cap, unknown_share=MEAN_UNKNOWN_SHARE)
    control = estimate_control(ordinary, when, group_sums(ordinary), cap)
    return against_control(own, control.matching(own.sets, when), named_groups(HEADLINE_GROUPS))
