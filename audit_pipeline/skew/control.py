"""The control: ordinary ads from the same country and period, open to all genders and adult ages."""

from collections.abc import Sequence

import polars as pl

from audit_pipeline.skew.estimates import Array, Estimate, as_rows, difference_p_value, estimate
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS

NO_COUNTRY = "The source names no country, so there is no baseline. Import it again with --country."
NO_CONTROL = "There is no control: no ordinary ad from this country and period can be compared."
OTHER_PERIOD = "Not tested: most of these ads ran in quarters from which the control has no ad."
FEW_ADVERTISERS = f"Fewer than {LEAST_ADVERTISERS} known advertisers: descriptive only, with no interval."
SMALL_CONTROL = f"The control has fewer than {LEAST_ADVERTISERS} known advertisers: the comparison is descriptive only."

SHARES_PERIOD = 2 * pl.col("ads_beside_control") >= pl.col("ads")


def with_control(audiences: pl.DataFrame) -> pl.DataFrame:
    """Sets `control_kind`. A country gets the strictest control that has enough advertisers, or else the widest."""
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
        return pl.col("page_id").filter(chosen).drop_nulls().n_unique().over("country") >= LEAST_ADVERTISERS

    return audiences.with_columns(
        control_kind=pl.when(has_enough(is_queried))
        .then(pl.when(is_queried).then(pl.lit("query")))
        .when(pl.when(has_enough(is_open)).then(is_open).otherwise(is_ordinary))
        .then(pl.lit("convenience"))
    )


def control_for(ads: pl.DataFrame, audiences: pl.DataFrame) -> pl.DataFrame:
    """The control ads that ran in the same country and calendar quarter as any of these."""
    return _ran_beside(audiences.drop_nulls("control_kind"), ads, audiences)


def with_control_period(ads: pl.DataFrame, audiences: pl.DataFrame) -> pl.DataFrame:
    """Adds `ran_beside_control`: whether the control has an ad from its country and one of its quarters."""
    beside = _ran_beside(ads, audiences.drop_nulls("control_kind"), audiences)
    return ads.with_columns(ran_beside_control=pl.col("row").is_in(beside["row"].implode()))


def _ran_beside(ads: pl.DataFrame, others: pl.DataFrame, audiences: pl.DataFrame) -> pl.DataFrame:
    start, stop = (pl.col(name).dt.year() * 4 + pl.col(name).dt.quarter() for name in ("started_at", "stopped_at"))
    earliest, latest = (end or 0 for end in audiences.select(earliest=start.min(), latest=start.max()).row(0))
    # An ad with no stop may still be running, and one with no start may have run at any time.
    first = start.fill_null(earliest)
    span = {"first": first, "last": pl.max_horizontal(first, pl.min_horizontal(stop, latest))}

    def quarters(rows: pl.DataFrame) -> pl.DataFrame:
        spans = rows.select("country", **span).unique()
        return spans.with_columns(quarter=pl.int_ranges("first", pl.col("last") + 1)).explode("quarter")

    shared = quarters(ads).join(quarters(others), on=["country", "quarter"], how="semi")
    return ads.with_columns(**span).join(shared, on=["country", *span], how="semi").drop(span)


def estimate_control(control: pl.DataFrame, by: Sequence[str], shares: Array, cap: float) -> Estimate:
    return estimate(control, by, shares, cap, control_kind=pl.col("control_kind").first())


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
