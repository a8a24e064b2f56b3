"""Sums that do not depend on the order of their terms, so that no figure varies with threads or import order."""

import polars as pl

DECIMALS = 12

_SCALE = 10**15


def exact_sum(values: pl.Expr) -> pl.Expr:
    """Adds in fixed point, where addition is associative. Nulls count as 0."""
    return (values.cast(pl.Float64) * _SCALE).round().cast(pl.Int128).sum().cast(pl.Float64) / _SCALE


def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """NULL, and not NaN, where there is no whole."""
    return pl.when(whole > 0).then((part / whole).round(DECIMALS))
