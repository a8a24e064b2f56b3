"""The paper's time variables."""

import polars as pl

from audit_pipeline.tables.enrich import DURATION_SECONDS


def time_features(ads: pl.DataFrame) -> pl.DataFrame:
    """Without a stop date the duration is unknown: the day of the build must not enter a table."""
    seconds = (pl.col("stopped_at") - pl.col("started_at")).dt.total_seconds()
    return ads.select(
        "ad_id",
        *_calendar("start", pl.col("started_at")),
        *_calendar("stop", pl.col("stopped_at")),
        *((seconds / length).alias(f"duration_{unit}") for unit, length in DURATION_SECONDS.items()),
    )


def _calendar(end: str, moment: pl.Expr) -> list[pl.Expr]:
    return [
        moment.dt.year().alias(f"{end}_year"),
        moment.dt.weekday().alias(f"{end}_day_of_week"),
        moment.dt.week().alias(f"{end}_week_of_year"),
        moment.dt.quarter().alias(f"{end}_quarter"),
        ((moment.dt.quarter() + 1) // 2).alias(f"{end}_half_year"),
    ]
