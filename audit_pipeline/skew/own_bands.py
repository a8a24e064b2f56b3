"""What `ad_audiences` can say about age on a platform whose bands are not Meta's."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from audit_pipeline.skew.intervals import Array
from audit_pipeline.tables.age_bands import ADULT, overlap, straddles
from audit_pipeline.tables.comparisons import COMPARED_CELLS, COMPARED_GENDERS, DIMENSIONS

_FROM_45 = "age_45_plus_share"
_GROUPS_OF = {name: (cell[1], " ".join(cell)) for name, cell in COMPARED_CELLS.items()} | {
    _FROM_45: DIMENSIONS["age_45"]
}
_OF_GENDER = [np.array([cell[0] == gender for cell in COMPARED_CELLS.values()]) for gender in COMPARED_GENDERS]


def shares_cut_by(band: str) -> list[str]:
    """The columns of `ad_audiences` that cannot be given for a platform with this band."""
    if straddles(band, ADULT):  # Some adults are then missing from the whole that each share is a part of.
        return list(_GROUPS_OF)
    cells = [name for name, (_, age) in COMPARED_CELLS.items() if overlap(age, band)]
    is_within_one = len(cells) <= len(COMPARED_GENDERS)
    return [] if is_within_one else cells + [_FROM_45] * straddles(band, 45)


def groups_cut_across(audiences: pl.DataFrame) -> list[str]:
    """The groups whose share one platform's rows of `ad_audiences` do not give."""
    lacking = (name for name in _GROUPS_OF if name in audiences.columns and not audiences[name].count())
    return sorted({group for name in lacking for group in _GROUPS_OF[name]}) if audiences.height else []


def pooled_cells(cells: Array, women: Array) -> Array:
    """The compared cells, with all of a gender's that have no share pooled in the first of them."""
    is_cut, pooled = np.isnan(cells), np.nan_to_num(cells)
    for is_of_gender, share in zip(_OF_GENDER, (women, 1 - women), strict=True):
        rest = (share - pooled[:, is_of_gender].sum(1)).clip(0)
        is_first = is_cut & is_of_gender & ((is_cut & is_of_gender).cumsum(1) == 1)
        pooled = np.where(is_first, rest[:, None], pooled)
    return pooled


def share_within(cells: Array, women: Array, is_chosen: NDArray[np.bool_]) -> Array:
    """Each ad's share in its chosen cells; NaN where the choice splits those that are pooled."""
    pools = [np.isnan(cells) & is_of_gender for is_of_gender in _OF_GENDER]
    is_split = np.any([(pool & is_chosen).any(1) & (pool & ~is_chosen).any(1) for pool in pools], 0)
    return np.where(is_split, np.nan, (pooled_cells(cells, women) * is_chosen).sum(1))
