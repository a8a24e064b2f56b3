"""Uncertainty with the advertiser as its unit, since one advertiser's ads are not independent."""

from collections.abc import Sequence

import numpy as np

LEAST_ADVERTISERS = 10


def mean_share_interval(sums: Sequence[float], counts: Sequence[int]) -> tuple[float, float]:
    """A 95% interval for the mean share per ad, from each advertiser's sum of shares and number of ads.

    A leave-one-advertiser-out jackknife. Its t quantile has the effective number of advertisers, less one,
    as degrees of freedom, so the interval widens where a few advertisers ran most of the ads.
    """
    from scipy.special import stdtrit

    total, ads = np.asarray(sums, dtype=float), np.asarray(counts, dtype=float)
    mean = total.sum() / ads.sum()
    without_each = (total.sum() - total) / (ads.sum() - ads)
    error = np.sqrt((len(ads) - 1) / len(ads) * np.square(without_each - mean).sum())
    effective = ads.sum() ** 2 / np.square(ads).sum()
    margin = stdtrit(max(effective - 1, 1), 0.975) * error
    return max(float(mean - margin), 0.0), min(float(mean + margin), 1.0)
