"""What an advertiser's declared category adds to the text. Its absence adds nothing: many ads are not declared."""

import numpy as np
import polars as pl

from audit_pipeline.enrich.models import calibration
from audit_pipeline.tables.common import AUDITED_CLASSES, CATEGORY_CLASSES, CLASSES

LIKELIHOOD_RATIOS = {
    "employment": {"employment": 200.0},
    "housing": {"housing": 10.0, "credit": 3.0},
    "credit": {"credit": 2.0},
}
"""How many times likelier a declaration makes each class. Meta's housing category takes in mortgages, and its credit
category savings and investments."""

_AMONG_SEVERAL = 2.0
"""The most that a category counts for beside another: some advertisers tick every box to be safe."""

_LEAST_CHANCE = 0.01
"""No text rules out a job, since the offer may be in the image."""

DECLARED_CLASSES = (
    pl.col("declared_categories").list.eval(pl.element().replace(CATEGORY_CLASSES)).list.unique().list.sort()
)
HAS_AUDITED_CATEGORY = DECLARED_CLASSES.list.eval(pl.element().is_in(AUDITED_CLASSES)).list.any()


def weighed_with_declarations(labels: pl.DataFrame) -> pl.DataFrame:
    """The verdict on each ad from its `chances` by the text alone and its `declared_categories`."""
    declared = labels.select(DECLARED_CLASSES).to_series()
    chances = labels["chances"].to_numpy().astype(np.float64)
    is_alone = declared.list.len().to_numpy() == 1
    for category, ratios in LIKELIHOOD_RATIOS.items():
        rows = declared.list.contains(category).to_numpy()
        if category == "employment":
            job = rows & is_alone, CLASSES.index(category)
            chances[job] = np.maximum(chances[job], _LEAST_CHANCE)
        for name, ratio in ratios.items():
            chances[rows, CLASSES.index(name)] *= np.where(is_alone[rows], ratio, min(ratio, _AMONG_SEVERAL))
    return calibration.cautious_verdicts(chances / chances.sum(axis=1, keepdims=True))
