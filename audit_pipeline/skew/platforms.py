"""Keeps platforms apart. A measure is written for one platform, and is run once for each."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

import polars as pl

from audit_pipeline.skew.own_bands import groups_cut_across
from audit_pipeline.tables.common import META

P = ParamSpec("P")


def platforms_in(rows: pl.DataFrame) -> list[str]:
    """A study with no ads is taken as Meta's."""
    return rows["platform"].unique().sort().to_list() or [META]


def by_platform(
    measure: Callable[Concatenate[pl.DataFrame, P], pl.DataFrame],
) -> Callable[Concatenate[pl.DataFrame, P], pl.DataFrame]:
    """For a function of advertisers' sums. Its rows gain `platform`; those on a group that a band cuts across go."""

    @wraps(measure)
    def on_each(audiences: pl.DataFrame, /, *others: P.args, **named: P.kwargs) -> pl.DataFrame:
        platforms, frames = platforms_in(audiences), []
        for platform in platforms:
            own = audiences.filter(platform=platform) if platforms[1:] else audiences
            rows = measure(own, *others, **named).with_columns(platform=pl.lit(platform))
            if "audience_group" in rows.columns and (lacking := groups_cut_across(own)):
                rows = rows.filter(~pl.col("audience_group").is_in(lacking).fill_null(False))
            frames.append(rows)
        return pl.concat(frames, how="diagonal_relaxed")

    return on_each
