"""Uncertainty with the advertiser as its unit, since one advertiser's ads are not independent."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

LEAST_ADVERTISERS = 10
LEAST_ERROR = 1e-9

# A figure that cannot be had is NaN in here, and becomes NULL, with a note, in a table.
quietly = np.errstate(divide="ignore", invalid="ignore", over="ignore")


def degrees_of_freedom(effective_by_weight: ArrayLike, effective_by_variance: ArrayLike) -> Array:
    """Few, where a few advertisers hold most of the weight or make most of the variance.

    Each argument is Kish's effective number. Among like, normal advertisers the second is a third of them, so the
    factor leaves half. Without it, intervals for skewed shares fall short.
    """
    return np.asarray(np.fmin(np.subtract(effective_by_weight, 1), np.multiply(effective_by_variance, 1.5)).clip(1))


@quietly
def jackknife(shifts: Array, weights: Array, total: Callable[[Array], Any] = np.sum) -> tuple[Array, Array]:
    """A mean's error and degrees of freedom, from how far it shifts without each advertiser in turn.

    `total` sums over advertisers: all of them, or those of each of many sets.
    """
    squares, count = np.square(shifts), total(np.ones_like(weights))
    spread = total(squares)
    degrees = degrees_of_freedom(
        np.square(total(weights)) / total(np.square(weights)),
        np.where(spread > LEAST_ERROR**2, np.square(spread) / total(np.square(squares)), np.nan),
    )
    return np.sqrt((count - 1) / count * spread), degrees


def mean_share_interval(sums: Sequence[float], counts: Sequence[int]) -> tuple[float, float]:
    """A 95% t interval for the mean share per ad, from each advertiser's sum of shares and number of ads."""
    from scipy.special import stdtrit

    total, ads = np.asarray(sums, dtype=float), np.asarray(counts, dtype=float)
    mean = total.sum() / ads.sum()
    error, degrees = jackknife((total.sum() - total) / (ads.sum() - ads) - mean, ads)
    margin = stdtrit(degrees, 0.975) * error
    return max(float(mean - margin), 0.0), min(float(mean + margin), 1.0)
