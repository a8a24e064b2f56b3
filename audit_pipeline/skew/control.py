"""Estimates against the control, which comparing.sql chooses, and the reasons why there may be none."""

from collections.abc import Sequence

import polars as pl

from audit_pipeline.skew.estimates import Estimate, as_rows, difference_p_value, estimate
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, Array

NO_COUNTRY = "The source names no country, so there is no baseline. Import it again with --country."
NO_CONTROL = "There is no control: no ordinary ad from this country and period can be compared."
OTHER_PERIOD = "Not tested: most of these ads ran in quarters from which the control has no ad."
FEW_ADVERTISERS = f"Fewer than {LEAST_ADVERTISERS} known advertisers: descriptive only, with no interval."
SMALL_CONTROL = f"The control has fewer than {LEAST_ADVERTISERS} known advertisers: the comparison is descriptive only."

SHARES_PERIOD = 2 * pl.col("ads_beside_control") >= pl.col("ads")


def estimate_control(control: pl.DataFrame, by: Sequence[str], sums: Array, cap: float) -> Estimate:
    return estimate(control, by, sums, cap, control_kind=pl.col("control_kind").first())


def beside_control(own: Estimate, control: Estimate) -> pl.DataFrame:
    """The sets of `own`, with the size and kind of each one's control, row for row."""
    return own.sets.hstack(
        control.sets.select("control_kind", control_ads="ads", control_advertisers="advertisers")
    ).with_columns(is_descriptive=pl.min_horizontal("advertisers", "control_advertisers") < LEAST_ADVERTISERS)


def control_note() -> pl.Expr:
    return (
        pl.when(pl.col("country").is_null())
        .then(pl.lit(NO_COUNTRY))
        .when(pl.col("control_ads") == 0)
        .then(pl.lit(NO_CONTROL))
        .when(pl.col("advertisers") < LEAST_ADVERTISERS)
        .then(pl.lit(FEW_ADVERTISERS))
        .when(pl.col("control_advertisers") < LEAST_ADVERTISERS)
        .then(pl.lit(SMALL_CONTROL))
    )


def against_control(own: Estimate, control: Estimate, groups: pl.DataFrame) -> pl.DataFrame:
    """One row per set and group: both shares, their difference, and why any is missing."""
    share, control_share = own.interval(), control.interval()
    figures = {
        **share.columns("share"),
        **control_share.columns("control_share"),
        **(share - control_share).columns("difference"),
        "p_value": difference_p_value(own, control),
    }
    return as_rows(beside_control(own, control), groups, figures).with_columns(note=control_note())
