"""Delivery by region, against the control. Meta gives regions only for political-format ads."""

import polars as pl

from audit_pipeline.skew.audiences import WHO_AND_WHEN, compared
from audit_pipeline.skew.control import against_control, control_for, estimate_control, with_control, with_quarters
from audit_pipeline.skew.estimates import estimate
from audit_pipeline.skew.exact import UNITS_IN_ONE, exact_sum, grid_sums, units
from audit_pipeline.skew.platforms import by_platform
from audit_pipeline.skew.settings import AnalysisSettings
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.tables.comparisons import REGION_SKEW

_REGIONS_NAMED = 100


@by_platform
def region_skew(
    audiences: pl.DataFrame, regions: pl.DataFrame, settings: AnalysisSettings | None = None
) -> pl.DataFrame:
    """An ad counts in its main country. The control is chosen among the ads that have regions."""
    cap = (settings or AnalysisSettings()).advertiser_cap
    audiences = audiences.select("ad_id", *WHO_AND_WHEN, "is_main_country")
    placed = audiences.filter("is_main_country", pl.col("label").is_in([*AUDITED_CLASSES, "other"]))
    placed = with_control(placed.join(regions, on="ad_id", how="semi", maintain_order="left"))
    placed = placed.filter((pl.col("label") != "other") | pl.col("control_kind").is_not_null())
    frames = [REGION_SKEW.schema.to_frame()]
    for _, country in placed.filter((pl.col("label") != "other").any().over("country")).group_by("country"):
        ads = with_quarters(compared(country)).with_columns(advertiser="page_id", ads=1)
        parts = regions.join(ads.select("ad_id", "row"), on="ad_id")
        named = (
            parts.drop_nulls("region")
            .group_by("region")
            .agg(size=exact_sum(pl.col("share")))
            .sort("size", "region", descending=[True, False])
            .head(_REGIONS_NAMED)
            .select("region")
        )
        parts = parts.join(named.with_row_index("place"), on="region", how="left")
        place = (pl.col("row"), pl.col("place").fill_null(named.height))
        grid = grid_sums(parts, units(pl.col("share")), place, (ads.height, named.height + 1))
        shares, groups = grid / UNITS_IN_ONE, pl.concat([named, named.clear(1)])
        for _, labelled in ads.filter(pl.col("label") != "other").group_by("label"):
            own = estimate(labelled, ["label", "country"], shares[labelled["row"]], cap)
            beside = control_for(labelled, ads)
            control = estimate_control(beside, ["country"], shares[beside["row"]], cap)
            rows = against_control(own, control.matching(own.sets, ["country"]), groups)
            frames.append(rows.filter(pl.max_horizontal("share", "control_share") > 0))
    return pl.concat(frames, how="diagonal_relaxed")
