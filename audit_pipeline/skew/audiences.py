"""The groups that an audience is divided into, and their shares from those of its cells."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from audit_pipeline.skew.intervals import Array
from audit_pipeline.tables.comparisons import ADULT_AGES, AUDIENCE_GROUPS, COMPARED_CELLS, DIMENSIONS

WHOLE_COUNTRIES = ("countries", "country_groups")

GROUPS = pl.DataFrame(
    [(dimension, group) for dimension, groups in DIMENSIONS.items() for group in groups],
    ["dimension", "audience_group"],
    orient="row",
)


def groups_of(gender: str, age: str) -> tuple[str, ...]:
    """The group that a cell belongs to in each of DIMENSIONS."""
    return gender, age, "45+" if age in ADULT_AGES[3:] else "18-44", f"{gender} {age}"


def group_shares(cells: Array, groups: Sequence[str] = AUDIENCE_GROUPS) -> Array:
    """From a share per compared cell to one per group."""
    shares = np.zeros((len(groups), *cells.T.shape[1:]))
    for cell, column in zip(COMPARED_CELLS.values(), cells.T, strict=True):
        for group in set(groups_of(*cell)).intersection(groups):
            shares[groups.index(group)] += column
    return shares.clip(0, 1, out=shares).T


def named_groups(groups: Sequence[str]) -> pl.DataFrame:
    return GROUPS[[AUDIENCE_GROUPS.index(group) for group in groups]]
