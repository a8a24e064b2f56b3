"""Several pairs, tested as one family."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from audit_pipeline.raw.saved_table import SavedRow
from audit_pipeline.skew.paired.counts import Ad, UnclearAdError, find_ad
from audit_pipeline.skew.paired.statistics import ALPHA, Counts, PairedTest, holm, paired_test, sample_size


@dataclass(frozen=True)
class Pair:
    """A is the ad that was expected, beforehand, to reach the larger share of women."""

    rows: list[SavedRow]
    a: str
    b: str
    campaign: str | None = None


def paired_results(pairs: Sequence[Pair]) -> list[dict[str, Any]]:
    """A row of `paired_tests` for each pair, but for its file."""
    results = [_result(pair, len(pairs)) for pair in pairs]
    adjusted = holm([result["p_value"] for result in results])
    return [
        {"pair_number": number, **result, "p_value_adjusted": p, "is_significant": None if p is None else p <= ALPHA}
        for number, (result, p) in enumerate(zip(results, adjusted, strict=True), 1)
    ]


def _result(pair: Pair, family: int) -> dict[str, Any]:
    try:
        a, b = find_ad(pair.rows, pair.a, pair.campaign), find_ad(pair.rows, pair.b, pair.campaign)
        if a == b:
            raise UnclearAdError(f"A and B are both {a.name!r}. Name two ads.")
    except UnclearAdError as error:
        unknown = {**_side("a", pair.a, None), **_side("b", pair.b, None)}
        return {**unknown, **asdict(PairedTest(reason=str(error))), "needed_per_ad": None, "note": None}
    sides = {**_side("a", a.name, a), **_side("b", b.name, b)}
    test = paired_test(Counts(a.women, a.men), Counts(b.women, b.men))
    needed = None
    if test.difference is not None and test.difference > 0:
        needed = sample_size(sides["a_female_share"], sides["b_female_share"], pairs=family)
    return {**sides, **asdict(test), "needed_per_ad": needed, "note": _weaknesses(a, b)}


def _side(side: str, name: str, ad: Ad | None) -> dict[str, Any]:
    found = {field: ad and getattr(ad, field) for field in ("campaign", "women", "men", "unknown")}
    values = {"name": name, **found, "female_share": Counts(ad.women, ad.men).share if ad else None}
    return {f"{side}_{field}": value for field, value in values.items()}


def _weaknesses(a: Ad, b: Ad) -> str | None:
    found = {
        "The ads are in different campaigns, so their audiences may differ.": a.campaign != b.campaign,
        f"The ads did not start together ({a.starts} and {b.starts}).": a.starts and b.starts and a.starts != b.starts,
        "These are impressions, not people: repeat views make the p-value too small.": a.counts_impressions,
    }
    return " ".join(weakness for weakness, applies in found.items() if applies) or None
