"""Which residents an ad's ages and gender let in."""

from itertools import product

import numpy as np
import polars as pl

from audit_pipeline.skew.audiences import group_shares
from audit_pipeline.skew.intervals import Array, quietly
from audit_pipeline.tables.comparisons import COMPARED_CELLS

TARGET = ["target_gender", "target_age_min", "target_age_max"]

_GENDERS = np.array([gender for gender, _ in COMPARED_CELLS.values()])
# A target age of 65 means 65 and over, so the last band is in or out whole.
_YOUNGEST, _OLDEST = np.array([(int(age[:2]), int(age.rstrip("+")[-2:])) for _, age in COMPARED_CELLS.values()]).T


def admitted_part(targets: pl.DataFrame) -> Array:
    """For each ad and compared cell, the part of the cell's years of age that its targeting lets in."""
    gender = targets["target_gender"].fill_null("all").to_numpy()[:, None]
    youngest = targets["target_age_min"].fill_null(18).to_numpy()[:, None]
    oldest = targets["target_age_max"].fill_null(65).to_numpy()[:, None]
    years = np.minimum(oldest, _OLDEST) - np.maximum(youngest, _YOUNGEST) + 1
    return np.asarray((years / (_OLDEST - _YOUNGEST + 1)).clip(0, 1) * ((gender == "all") | (gender == _GENDERS)))


@quietly
def eligible_shares(admitted: Array, population: Array) -> tuple[Array, Array, Array]:
    """Each group's share of the eligible residents: with ages spread evenly in a band, and at its least and most.

    Only the youngest and the oldest band can be cut, and the extremes lie where each is all in or all out.
    """

    def shares(parts: Array) -> Array:
        people = parts * population
        return group_shares(people / people.sum(-1, keepdims=True))

    is_cut = (admitted > 0) & (admitted < 1)
    is_younger = np.where(is_cut, _YOUNGEST, 99).min(-1, keepdims=True) == _YOUNGEST
    corners = [
        shares(np.where(is_cut, np.where(is_younger, younger, older), admitted))
        for younger, older in product((0, 1), repeat=2)
    ]
    return shares(admitted), np.fmin.reduce(corners), np.fmax.reduce(corners)
