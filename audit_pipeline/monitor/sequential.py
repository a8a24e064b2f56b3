"""Makes a test's q-value hold however often a growing study is looked at."""

import math
from statistics import NormalDist

_PRIOR_VARIANCE = 4
"""Of the gap, in units of one ad's variance. It is wide enough that the bar only rises from 10 ads on."""
_MOST_TESTS = 10**6
_LEAST_TAIL = 1e-300


def always_valid_q_value(q_value: float, ads: int) -> float:
    """One over Robbins's normal-mixture e-value, after the error has been shared among all the study's tests.

    A mean moves both when an advertiser joins and when one adds an ad. So the mixture's clock counts ads, which bound
    the information in the test. The spread behind the q-value is still that between advertisers.

    A q-value does not tell among how many tests it was shared. The looks cost more as that number grows, so it is
    taken as one of `_MOST_TESTS`.
    """
    z = NormalDist().inv_cdf(max(q_value / _MOST_TESTS / 2, _LEAST_TAIL))
    clock = 1 + _PRIOR_VARIANCE * ads
    e_value = math.exp(z * z / 2 * (1 - 1 / clock)) / math.sqrt(clock)
    return min(_MOST_TESTS / e_value, 1.0)
