"""Sums that do not depend on the order of their terms, so that no figure varies with threads or import order."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

DECIMALS = 12
UNITS_IN_ONE = 10**15


def units(shares: pl.Expr) -> pl.Expr:
    """Shares in fixed point, where addition is associative. Up to 9,000 whole audiences fit in a sum."""
    return (shares * UNITS_IN_ONE).round().cast(pl.Int64)


def grid_sums(
    terms: pl.DataFrame, value: pl.Expr, place: tuple[pl.Expr, pl.Expr], shape: tuple[int, int]
) -> NDArray[np.int64]:
    """Adds each row's whole number into its place in a grid."""
    flat = terms.select(place=place[0].cast(pl.Int64) * shape[1] + place[1], value=value)
    grid = np.zeros(shape, np.int64)
    np.add.at(grid.ravel(), flat["place"].to_numpy(), flat["value"].to_numpy())
    return grid


def exact_sum(values: pl.Expr) -> pl.Expr:
    """The same for sums of any size. Nulls count as 0."""
    return (values.cast(pl.Float64) * UNITS_IN_ONE).round().cast(pl.Int128).sum().cast(pl.Float64) / UNITS_IN_ONE


def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """NULL, and not NaN, where there is no whole."""
    return pl.when(whole > 0).then((part / whole).round(DECIMALS))
