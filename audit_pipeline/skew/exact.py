"""Sums that do not depend on the order of their terms, so that no figure varies with threads or import order."""

import polars as pl

DECIMALS = 12
UNITS_IN_ONE = 10**15


def exact_sum(values: pl.Expr) -> pl.Expr:
    """The same for sums of any size. Nulls count as 0."""
    return (values.cast(pl.Float64) * UNITS_IN_ONE).round().cast(pl.Int128).sum().cast(pl.Float64) / UNITS_IN_ONE


def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """NULL, and not NaN, where there is no whole."""
    return pl.when(whole > 0).then((part / whole).round(DECIMALS))
