"""Delivery by region, against the control. Meta gives regions only for political-format ads."""

import numpy as np
import polars as pl

from audit_pipeline.skew.control import against_control, estimate_control
from audit_pipeline.skew.estimates import estimate
from audit_pipeline.skew.intervals import Array
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import LABEL, per_platform
from audit_pipeline.tables.comparisons import AGAINST_CONTROL, COUNTRY, NOTE, SET_LINEAGE
from audit_pipeline.tables.schema import Column, Table

_REGIONS_NAMED = 100
_SET = ("platform", "country", "label")

REGION_SKEW = per_platform(
    Table(
        "region_skew",
        "skew",
        "Where ads were delivered, against the control. One row per class, country and region.",
        ("label", "country", "region"),
        (
            LABEL,
            COUNTRY,
            Column("region", "text", "The region; NULL for unplaced delivery and all but the 100 largest regions."),
            *AGAINST_CONTROL,
            NOTE,
        ),
        lineage={"region": "ad_regions.=", "share control_share difference": "ad_regions.share PAGES", **SET_LINEAGE},
    )
)


def region_skew(audiences: Source, regions: Source, cap: int) -> pl.DataFrame:
    """An ad counts in its main country. The control is chosen among the ads that have regions."""
    sums = advertiser_sums(
        SQL / "region_skew.sql", ad_audiences=audiences, ad_regions=regions, regions_named=_REGIONS_NAMED
    )
    countries = (_against_control(country, cap) for country in sums.partition_by("platform", "country"))
    return pl.concat([REGION_SKEW.schema.to_frame(), *countries], how="diagonal_relaxed")


def _against_control(sums: pl.DataFrame, cap: int) -> pl.DataFrame:
    regions = sums.select("region").unique().sort("region")
    advertisers, grid = _by_advertiser(sums, regions)
    is_own = advertisers["control_kind"].is_null().to_numpy()
    own = estimate(advertisers.filter(is_own), _SET, grid[is_own], cap)
    control = estimate_control(advertisers.filter(~is_own), _SET, grid[~is_own], cap)
    rows = against_control(own, control.matching(own.sets, _SET), regions)
    return rows.filter(pl.max_horizontal("share", "control_share") > 0)


def _by_advertiser(sums: pl.DataFrame, regions: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
    """One row per set and advertiser, and its sums with one column per region."""
    key = [*_SET, "control_kind", "advertiser"]
    advertisers = sums.group_by(key).agg(pl.col("ads").sum()).with_row_index("line")
    cells = sums.join(advertisers, on=key, nulls_equal=True)
    cells = cells.join(regions.with_row_index("column"), on="region", nulls_equal=True)
    grid = np.zeros((advertisers.height, regions.height))
    grid[cells["line"], cells["column"]] = cells["share"]
    return advertisers, grid
