"""The rows of `ad_audiences` that are compared, and their shares by group."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from audit_pipeline.skew.intervals import Array
from audit_pipeline.tables.comparisons import ADULT_AGES, AUDIENCE_GROUPS, COMPARED_CELLS, DIMENSIONS

WHOLE_COUNTRIES = ("countries", "country_groups")

WHO_AND_WHEN = (
    *("country", "page_id", "label", "is_doubtful", "started_at", "stopped_at", "targeting", "area"),
    *("is_large_enough", "is_from_control_query", "platform"),
)
"""The columns of `ad_audiences` that decide an ad's sets and its control."""

GROUPS = pl.DataFrame(
    [(dimension, group) for dimension, groups in DIMENSIONS.items() for group in groups],
    ["dimension", "audience_group"],
    orient="row",
)


def groups_of(gender: str, age: str) -> tuple[str, ...]:
    """The group that a cell belongs to in each of DIMENSIONS."""
    return gender, age, "45+" if age in ADULT_AGES[3:] else "18-44", f"{gender} {age}"


def group_shares(cells: pl.DataFrame | Array, groups: Sequence[str] = AUDIENCE_GROUPS) -> Array:
    """From a share per compared cell to one per group."""
    grid = cells.select(list(COMPARED_CELLS)).to_numpy() if isinstance(cells, pl.DataFrame) else cells
    shares = np.zeros((len(groups), *grid.T.shape[1:]))
    for cell, column in zip(COMPARED_CELLS.values(), grid.T, strict=True):
        for group in set(groups_of(*cell)).intersection(groups):
            shares[groups.index(group)] += column
    if isinstance(cells, pl.DataFrame) and np.isnan(grid).any():  # A platform's own bands may still give the totals.
        for dimension, total in (("gender", pl.col("female_share")), ("age_45", 1 - pl.col("age_45_plus_share"))):
            for group, share in zip(DIMENSIONS[dimension], (total, 1 - total), strict=True):
                if group in groups:
                    shares[groups.index(group)] = cells.select(share).to_series().to_numpy()
    return shares.clip(0, 1, out=shares).T


def named_groups(groups: Sequence[str]) -> pl.DataFrame:
    return GROUPS[[AUDIENCE_GROUPS.index(group) for group in groups]]


def compared(audiences: pl.DataFrame) -> pl.DataFrame:
    """The rows that comparisons rest on, numbered in `row`."""
    return audiences.filter("is_large_enough", ~pl.col("is_doubtful")).with_row_index("row")


def is_above_floor(floor: int) -> pl.Expr:
    """By reach, or by the least impressions where Meta gives no count."""
    return (pl.coalesce("reach", "impressions_lower") >= floor).fill_null(False)
