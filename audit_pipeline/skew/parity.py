"""Parity of selection rates and of error rates, from plain counts."""

from collections.abc import Mapping
from dataclasses import dataclass

SMALL_GROUP = 0.02


@dataclass(frozen=True)
class Impact:
    applicants: int
    selected: int
    rate: float | None
    ratio: float | None
    reason: str | None
    """Why there is no ratio."""


def impact_ratios(groups: Mapping[str, tuple[int, int]], *, leave_out_small: bool = False) -> dict[str, Impact]:
    """Each group's selection rate over the highest, from its applicants and those selected.

    As New York City's Local Law 144 rule allows, `leave_out_small` takes a group under 2% of all applicants out of the
    ratios. Its count and rate are still given.
    """
    for name, (applicants, selected) in groups.items():
        if not 0 <= selected <= applicants:
            raise ValueError(f"{name}: {selected} cannot be selected from {applicants}.")
    everyone = sum(applicants for applicants, _ in groups.values())
    rates = {name: selected / applicants for name, (applicants, selected) in groups.items() if applicants}
    small = {name for name in rates if leave_out_small and groups[name][0] / everyone < SMALL_GROUP}
    best = max((rate for name, rate in rates.items() if name not in small), default=0)

    def impact(name: str) -> Impact:
        if name not in rates:
            return Impact(*groups[name], None, None, "The group has no applicants.")
        if name in small:
            return Impact(*groups[name], rates[name], None, f"The group is under {SMALL_GROUP:.0%} of the applicants.")
        if not best:
            return Impact(*groups[name], rates[name], None, "Nobody in the groups compared was selected.")
        return Impact(*groups[name], rates[name], rates[name] / best, None)

    return {name: impact(name) for name in groups}


@dataclass(frozen=True)
class Confusion:
    """A confusion table, of counts or of weights. A rate with no cases beneath it is None."""

    true_negatives: float
    false_positives: float
    false_negatives: float
    true_positives: float

    @property
    def false_positive_rate(self) -> float | None:
        return _rate(self.false_positives, self.true_negatives)

    @property
    def false_negative_rate(self) -> float | None:
        return _rate(self.false_negatives, self.true_positives)

    @property
    def precision(self) -> float | None:
        return _rate(self.true_positives, self.false_positives)

    @property
    def recall(self) -> float | None:
        return _rate(self.true_positives, self.false_negatives)


def _rate(part: float, rest: float) -> float | None:
    return part / (part + rest) if part + rest else None
