"""The control: ordinary ads from the same platform, country and period, open to all genders and adult ages."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from audit_pipeline.skew.estimates import Estimate, as_rows, difference_p_value, estimate
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, Array

NO_COUNTRY = "The source names no country, so there is no baseline. Import it again with --country."
NO_CONTROL = "There is no control: no ordinary ad from this country and period can be compared."
OTHER_PERIOD = "Not tested: most of these ads ran in quarters from which the control has no ad."
FEW_ADVERTISERS = f"Fewer than {LEAST_ADVERTISERS} known advertisers: descriptive only, with no interval."
SMALL_CONTROL = f"The control has fewer than {LEAST_ADVERTISERS} known advertisers: the comparison is descriptive only."

SHARES_PERIOD = 2 * pl.col("ads_beside_control") >= pl.col("ads")

_ALL_QUARTERS = 2**32


def with_control(audiences: pl.DataFrame) -> pl.DataFrame:
    """Sets `control_kind`. Each platform gets, in each country, the strictest control that has enough advertisers.

    Where none has, it gets the widest.
    """
    is_ordinary = (
        (pl.col("label") == "other")
        & ~pl.col("is_doubtful")
        & pl.col("is_large_enough")
        & pl.col("country").is_not_null()
        & (pl.col("targeting") != "narrowed")
    )
    is_open = is_ordinary & (pl.col("targeting") == "open")
    is_queried = is_open & pl.col("is_from_control_query")

    def has_enough(chosen: pl.Expr) -> pl.Expr:
        return pl.col("page_id").filter(chosen).drop_nulls().n_unique().over("platform", "country") >= LEAST_ADVERTISERS

    return audiences.with_columns(
        control_kind=pl.when(has_enough(is_queried))
        .then(pl.when(is_queried).then(pl.lit("query")))
        .when(pl.when(has_enough(is_open)).then(is_open).otherwise(is_ordinary))
        .then(pl.lit("convenience"))
    )


def with_quarters(audiences: pl.DataFrame) -> pl.DataFrame:
    """Adds each ad's `first_quarter` and `last_quarter`, numbered so that no two countries share a quarter."""
    start, stop = pl.col("first_quarter"), pl.col("last_quarter")
    # An ad with no stop may still be running, and one with no start may have run at any time.
    first = start.fill_null(start.min()).fill_null(0)
    last = pl.max_horizontal(first, pl.min_horizontal(stop, start.max().fill_null(0)))
    countries = pl.Enum(audiences["country"].drop_nulls().unique())
    offset = pl.col("country").cast(countries).to_physical().cast(pl.Int64).fill_null(-1) * _ALL_QUARTERS
    return audiences.with_columns(
        first_quarter=_quarter("started_at"), last_quarter=_quarter("stopped_at")
    ).with_columns(first_quarter=offset + first, last_quarter=offset + last)


def control_for(ads: pl.DataFrame, audiences: pl.DataFrame) -> pl.DataFrame:
    """The control ads that ran in the same country and quarter as any of these. Both come from one `with_quarters`."""
    control = audiences.drop_nulls("control_kind")
    return control.filter(_ran_beside(control, ads))


def _quarter(name: str) -> pl.Expr:
    return pl.col(name).dt.year() * 4 + pl.col(name).dt.quarter()


def _ran_beside(ads: pl.DataFrame, others: pl.DataFrame) -> pl.Series:
    """Whether more of the others had begun by an ad's last quarter than had ended before its first."""
    begun = np.searchsorted(np.sort(others["first_quarter"]), ads["last_quarter"], "right")
    ended = np.searchsorted(np.sort(others["last_quarter"]), ads["first_quarter"], "left")
    return pl.Series(begun > ended)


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
