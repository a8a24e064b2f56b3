"""Synthetic rows of `ad_audiences`, for tests of what is computed from them."""

from datetime import datetime

import polars as pl

from audit_pipeline.skew.ad_audiences import AD_AUDIENCES
from audit_pipeline.tables.comparisons import COMPARED_CELLS


def audiences(ads):
    """Each ad gives its `page_id`, `label` and `female_share`, and whatever else is not the usual. Half are over 45."""
    ads = pl.DataFrame(ads, infer_schema_length=None)
    women = pl.col("female_share")
    usual = {
        "ad_id": pl.int_range(pl.len()).cast(pl.String),
        "platform": pl.lit("meta"),
        "country": pl.lit("NL"),
        "subclasses": pl.lit([], pl.List(pl.String)),
        "started_at": datetime(2024, 3, 1),
        "stopped_at": datetime(2024, 3, 9),
        "targeting": pl.lit("open"),
        "area": pl.lit("local"),
        "control_kind": None,
        **dict.fromkeys(("is_doubtful", "is_from_control_query"), False),
        **dict.fromkeys(("is_main_country", "is_large_enough"), True),
        "reach": 1000,
        "compared_share": 1.0,
        "unknown_share": 0.0,
        "age_45_plus_share": 0.5,
        **dict.fromkeys(COMPARED_CELLS, 0.0),
        **dict.fromkeys(("female_25_34", "female_45_54"), women / 2),
        **dict.fromkeys(("male_25_34", "male_45_54"), (1 - women) / 2),
    }
    filled = {name: pl.coalesce(name, value) if name in ads.columns else value for name, value in usual.items()}
    return ads.with_columns(**filled).select(AD_AUDIENCES.names).cast(AD_AUDIENCES.schema)
