"""Fairness measures between an audience and a baseline. The last axis of each argument runs over the groups."""

import numpy as np
from numpy.typing import ArrayLike

from audit_pipeline.skew.estimates import Measured
from audit_pipeline.skew.intervals import Array, quietly

FOUR_FIFTHS = 0.8


def total_variation(shares: ArrayLike, baseline: ArrayLike) -> Array:
    """The part of the audience that would have to change group to match the baseline."""
    return np.asarray(np.abs(np.subtract(shares, baseline)).sum(-1) / 2)


@quietly
def largest_log_ratio(shares: ArrayLike, baseline: ArrayLike) -> Array:
    """Infinite where a group got nothing."""
    return np.asarray(np.abs(np.log(np.divide(shares, baseline))).max(-1))


@quietly
def representation_ratio(share: Measured, baseline: Measured) -> Measured:
    """A group's rate: its share over its share of the baseline."""
    return (share.through(np.log) - baseline.through(np.log)).through(np.exp)


@quietly
def risk_ratio(share: Measured, baseline: Measured) -> Measured:
    """A group's rate over everyone else's, which is the ratio of its odds in the audience and in the baseline."""
    from scipy.special import logit

    return (share.through(logit) - baseline.through(logit)).through(np.exp)


@quietly
def impact_ratio(rates: Measured) -> Measured:
    """Each group's rate over the best-served group's. The rates' intervals must hold for all groups at once."""
    others = ~np.eye(rates.value.shape[-1], dtype=bool)

    def best_other(values: Array) -> Array:
        return np.asarray(np.where(others, values[..., None, :], -np.inf).max(-1))

    return Measured(
        rates.value / rates.value.max(-1, keepdims=True),
        np.minimum(rates.low / best_other(rates.high), 1),
        np.minimum(rates.high / best_other(rates.low), 1),
    )


def total_variation_within(gaps: Measured) -> Measured:
    """From each group's gap to the baseline, with intervals that hold for all groups at once.

    The gaps above the baseline sum to the distance, and so do those below it.
    """

    def above(values: Array) -> Array:
        return np.asarray(values.clip(0).sum(-1))

    return Measured(
        total_variation(gaps.value, 0),
        np.maximum(above(gaps.low), above(-gaps.high)),
        np.minimum(above(gaps.high), above(-gaps.low)).clip(0, 1),
    )


@quietly
def largest_log_ratio_within(rates: Measured) -> Measured:
    """From each group's rate, with intervals that hold for all groups at once."""
    low, high = np.log(rates.low), np.log(rates.high)
    return Measured(
        largest_log_ratio(rates.value, 1), np.maximum(low, -high).clip(0).max(-1), np.maximum(high, -low).max(-1)
    )
