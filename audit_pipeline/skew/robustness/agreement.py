"""How often two reviewers gave a text the same class, each without knowing the other's label."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from scipy.special import betaincinv

from audit_pipeline.enrich.corrections import Given, labels_by_reviewer, reviewer_key
from audit_pipeline.wording import counted


@dataclass(frozen=True)
class Agreement:
    reviewers: tuple[str, str]
    texts: int
    agreed: int
    kappa: tuple[float, float, float] | None
    """With the ends of its 95% interval."""

    @property
    def sentence(self) -> str:
        counts = f"{' and '.join(self.reviewers)} agreed on {self.agreed:,} of {counted(self.texts, 'text')}"
        if self.kappa is None:
            return f"Reviewers {counts}. Cohen's kappa is undefined, since they gave only one class."
        kappa, low, high = (f"{figure:z.2f}" for figure in self.kappa)
        return f"Reviewers {counts}: Cohen's kappa is {kappa} (95% interval {low} to {high})."


def reviewer_agreement(corrections: Iterable[Given]) -> list[Agreement]:
    """For each pair with a text in common. `corrections` come oldest first."""
    names: dict[str, str] = {}
    pairs: defaultdict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for labels in labels_by_reviewer(_independent(corrections)).values():
        names |= {key: given["reviewer"] for key, given in labels.items() if key not in names}
        for first, second in combinations(sorted(labels), 2):
            pairs[first, second].append((labels[first]["label"], labels[second]["label"]))
    return [
        Agreement((names[first], names[second]), len(both), sum(a == b for a, b in both), cohens_kappa(both))
        for (first, second), both in sorted(pairs.items())
    ]


def cohens_kappa(labels: Sequence[tuple[str, str]]) -> tuple[float, float, float] | None:
    """The interval is Clopper and Pearson's for the agreement, with the agreement by chance held fixed.

    The usual one, from the standard error, has no width where two people agreed on all of a few texts.
    """
    first, second = (Counter(side) for side in zip(*labels, strict=True))
    texts, same = len(labels), sum(a == b for a, b in labels)
    by_chance = sum(count * second[label] for label, count in first.items()) / texts**2
    if by_chance == 1:
        return None
    low = float(betaincinv(same, texts - same + 1, 0.025)) if same else 0.0
    high = float(betaincinv(same + 1, texts - same, 0.975)) if same < texts else 1.0
    kappa, low, high = (max((share - by_chance) / (1 - by_chance), -1.0) for share in (same / texts, low, high))
    return kappa, low, high


def _independent(corrections: Iterable[Given]) -> Iterable[Given]:
    """Once a reviewer has seen another's label for a text, nothing that they say of it counts."""
    informed = set()
    for given in corrections:
        key = given["text_sha256"], reviewer_key(given["reviewer"])
        if given["is_informed"]:
            informed.add(key)
        if key not in informed:
            yield given
