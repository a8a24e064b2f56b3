"""One false discovery rate for all of a platform's tests. Each family of tests has a fixed part, and they sum to 1."""

import numpy as np
import polars as pl

from audit_pipeline.skew.estimates import q_values

CLASSES_BY_GENDER = 0.4
"""The paper's question."""
SUBCLASSES_BY_GENDER = 0.1
"""Topics and occupations are among them."""
SETS_BY_AGE = 0.1
UNDISCLOSED = 0.05
"""Classes whose targeting is not disclosed."""
ADVERTISERS = 0.25
OCCUPATION_PAIRS = 0.05
PAY = 0.05

UNDISCLOSED_ALONE = UNDISCLOSED + CLASSES_BY_GENDER + SUBCLASSES_BY_GENDER + SETS_BY_AGE
"""Where too few advertisers ran openly targeted ads for any of those other tests to be made."""


def family_q_values(p_values: pl.Series, part: float) -> pl.Series:
    """The least rate for the whole platform at which each test stands. A row with no p-value is no test."""
    adjusted = p_values.cast(pl.Float64).to_numpy().copy()
    is_test = ~np.isnan(adjusted)
    adjusted[is_test] = np.minimum(q_values(adjusted[is_test]) / part, 1)
    return pl.Series("q_value", adjusted, nan_to_null=True)
