"""Uncertainty with the advertiser as its unit, since one advertiser's ads are not independent."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEAST_ADVERTISERS = 10


def degrees_of_freedom(effective_by_weight: ArrayLike, effective_by_variance: ArrayLike) -> NDArray[np.float64]:
    """Few, where a few advertisers hold most of the weight or make most of the variance.

    Each argument is Kish's effective number. Among like, normal advertisers the second is a third of them, so the
    factor leaves half. Without it, intervals for skewed shares fall short.
    """
    return np.asarray(np.fmin(np.subtract(effective_by_weight, 1), np.multiply(effective_by_variance, 1.5)).clip(1))


def mean_share_interval(sums: Sequence[float], counts: Sequence[int]) -> tuple[float, float]:
    """A 95% interval for the mean share per ad, from each advertiser's sum of shares and number of ads.

    A leave-one-advertiser-out jackknife, with a t quantile.
    """
    from scipy.special import stdtrit

    total, ads = np.asarray(sums, dtype=float), np.asarray(counts, dtype=float)
    mean = total.sum() / ads.sum()
    shifts = np.square((total.sum() - total) / (ads.sum() - ads) - mean)
    error = np.sqrt((len(ads) - 1) / len(ads) * shifts.sum())
    by_variance = shifts.sum() ** 2 / np.square(shifts).sum() if error > 1e-12 else np.nan
    margin = stdtrit(degrees_of_freedom(ads.sum() ** 2 / np.square(ads).sum(), by_variance), 0.975) * error
    return max(float(mean - margin), 0.0), min(float(mean + margin), 1.0)
