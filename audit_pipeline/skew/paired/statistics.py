"""The one-sided test that ad A reached a larger share of women than ad B."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import ndtr, ndtri

ALPHA = 0.05
POWER = 0.8
LEAST_EXPECTED = 5
"""Where a cell expects fewer people, Z is too far from normal."""


@dataclass(frozen=True)
class Counts:
    women: int
    men: int

    def __post_init__(self) -> None:
        if min(self.women, self.men) < 0:
            raise ValueError("A count cannot be negative.")

    @property
    def size(self) -> int:
        return self.women + self.men

    @property
    def share(self) -> float | None:
        return self.women / self.size if self.size else None


@dataclass(frozen=True)
class PairedTest:
    """Every figure, or none and a reason."""

    difference: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None
    z: float | None = None
    p_value: float | None = None
    p_value_two_sided: float | None = None
    reason: str | None = None


def paired_test(a: Counts, b: Counts) -> PairedTest:
    """The pooled two-proportion Z test, with Newcombe's two-sided 95% interval for A's share less B's."""
    for name, counts in (("A", a), ("B", b)):
        if absent := [group for group, people in (("women", counts.women), ("men", counts.men)) if not people]:
            return PairedTest(
                reason=f"Ad {name} reached no {' and no '.join(absent)}, and the test needs both. Check that it ran, "
                "that it was open to all genders, and that no row is missing."
            )
    pooled = (a.women + b.women) / (a.size + b.size)
    if min(a.size, b.size) * min(a.women + b.women, a.men + b.men) < LEAST_EXPECTED * (a.size + b.size):
        return PairedTest(reason=f"Too few people for a Z test: each ad must expect {LEAST_EXPECTED} of each gender.")
    share_a, share_b = a.women / a.size, b.women / b.size
    difference = share_a - share_b
    z = difference / math.sqrt(pooled * (1 - pooled) * (1 / a.size + 1 / b.size))
    (low_a, high_a), (low_b, high_b) = wilson_interval(share_a, a.size), wilson_interval(share_b, b.size)
    return PairedTest(
        difference,
        difference - math.hypot(share_a - low_a, high_b - share_b),
        difference + math.hypot(high_a - share_a, share_b - low_b),
        z,
        float(ndtr(-z)),
        float(2 * ndtr(-abs(z))),
    )


def wilson_interval(share: float, size: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share of independent cases."""
    spread = float(ndtri(0.975)) ** 2 / size
    centre = (share + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return max(min(centre - margin, share), 0.0), min(max(centre + margin, share), 1.0)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. A test with no result still counts, so that a failed pair flatters no other."""
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for done, (p_value, place) in enumerate(sorted((p, place) for place, p in enumerate(p_values) if p is not None)):
        highest = max(highest, min((len(p_values) - done) * p_value, 1.0))
        adjusted[place] = highest
    return adjusted


def sample_size(share_a: float, share_b: float, alpha: float = ALPHA, power: float = POWER, pairs: int = 1) -> int:
    """The women and men that each ad must reach. With several pairs, each is planned at Holm's strictest level."""
    if not 0 < share_b < share_a < 1:
        raise ValueError("A's share of women must be above B's, and both between 0 and 1.")
    if not (0 < alpha < 0.5 <= power < 1 and pairs >= 1):
        raise ValueError("Alpha must be between 0 and 0.5, power from 0.5 to under 1, and pairs at least 1.")
    pooled = (share_a + share_b) / 2
    under_null = math.sqrt(2 * pooled * (1 - pooled))
    under_skew = math.sqrt(share_a * (1 - share_a) + share_b * (1 - share_b))
    needed = ((-ndtri(alpha / pairs) * under_null + ndtri(power) * under_skew) / (share_a - share_b)) ** 2
    return math.ceil(max(needed, LEAST_EXPECTED / min(pooled, 1 - pooled)))
