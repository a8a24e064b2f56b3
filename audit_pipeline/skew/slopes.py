"""Figures other than one set's mean, such as a slope, with the advertiser as the unit of uncertainty."""

from typing import Any

import numpy as np
import polars as pl

from audit_pipeline.skew.estimates import Places
from audit_pipeline.skew.intervals import LEAST_ERROR, Array, jackknife, quietly

Figures = dict[str, Any]

_LEAST_VARIATION = 1e-9


@quietly
def t_test(value: float, shifts: Array, weights: Array) -> dict[str, float]:
    """A figure with its 95% interval and two-sided p-value, from how far it shifts without each advertiser."""
    from scipy.special import stdtr, stdtrit

    error, degrees = jackknife(shifts, weights)
    margin = float(stdtrit(degrees, 0.975) * error)
    p_value = float(2 * stdtr(degrees, -abs(value) / np.maximum(error, LEAST_ERROR)))
    return {"estimate": value, "estimate_low": value - margin, "estimate_high": value + margin, "p_value": p_value}


def places(names: pl.Series) -> Places:
    """A number from 0 for each distinct name. Unknown advertisers share one, and so move as a block."""
    return np.asarray(np.unique(names.fill_null("").to_numpy().astype(str), return_inverse=True)[1], np.intp)


def sums_by(places: Places, terms: Array) -> Array:
    return np.asarray(np.bincount(places, terms), np.float64)


@quietly
def slope(cells: pl.DataFrame) -> dict[str, float]:
    """The weighted least-squares slope of y on x within strata. There is none where x does not vary.

    A cell is one `advertiser` in one `stratum`, with its `weight` and its weighted sums `x`, `y`, `xx` and `xy`.
    There is no interval where x varies only because of one advertiser.
    """
    advertisers, strata = places(cells["advertiser"]), places(cells["stratum"])
    sums = cells.select("weight", "x", "y", "xx", "xy").to_numpy().T
    totals = np.array([sums_by(strata, column) for column in sums])
    whole = _about_means(totals)
    lost = whole[:, strata] - _about_means(totals[:, strata] - sums)
    (variation, covariation), (own, shared) = whole.sum(1), (sums_by(advertisers, row) for row in lost)
    if variation <= _LEAST_VARIATION:
        return {}
    value = float(covariation / variation)
    if (variation - own).min() <= _LEAST_VARIATION:
        return {"estimate": value}
    # An advertiser weighs as much as it adds to the spread of x.
    return t_test(value, (covariation - shared) / (variation - own) - value, own)


def _about_means(sums: Array) -> Array:
    weight, x, y, xx, xy = sums
    return np.where(weight > _LEAST_VARIATION, [xx - x * x / weight, xy - x * y / weight], 0)


def as_table(rows: list[Figures], schema: pl.Schema) -> pl.DataFrame:
    """What is not finite becomes NULL, and the last digits, which vary between machines, go."""
    figures = pl.col(pl.Float64)
    table = pl.DataFrame(rows, schema).with_columns(pl.when(figures.is_finite()).then(figures))
    return table.with_columns(figures.exclude("p_value").round(10) + 0.0)
