"""The design of a large control: a seeded random sample of its advertisers, each with all its ads.

The first pages of a query are a sample of nothing, since Meta chooses their order. Random days would favour the ads
that run long and the advertisers with many ads. A draw from the whole list of advertisers has neither fault, needs no
weights, and has the same unit as every interval.
"""

import hashlib
from collections.abc import Iterable

SEED = "adaudit"
"""Stored samples were drawn with it, so it never changes. Nor can anyone try seeds until a result pleases."""

PAGES_BEFORE_SAMPLING = 4
"""A control that ends within so many pages is simply read."""

SAMPLES_IN_A_COUNTRY = 4
"""A country's control is precise enough at so many times one slice's advertisers, which halves its interval."""

_DIGITS = 13


def lot_of(page_id: str, seed: str = SEED) -> float:
    """An advertiser's number from 0 to 1, the same for every query and window. ad_queries.sql repeats this."""
    return int(hashlib.sha256(f"{seed} {page_id}".encode()).hexdigest()[:_DIGITS], 16) / (1 << 4 * _DIGITS)


def draw(page_ids: Iterable[str], size: int, seed: str = SEED) -> tuple[list[str], float]:
    """The advertisers with the lowest lots, and the rate: the lot of the first that is left out, or 1."""
    lots = sorted((lot_of(page_id, seed), page_id) for page_id in set(page_ids))
    return [page_id for _, page_id in lots[:size]], lots[size][0] if len(lots) > size else 1.0


def nested_draw(page_ids: set[str], size: int, held: set[str], rate: float) -> tuple[list[str], float]:
    """One more slice's draw, for a country that holds these advertisers and counts those under this rate.

    It stops at whichever comes first: that rate, the slice's size or the country's. None of them looks at an audience,
    and the rate that results holds for earlier windows too, so stopping favours neither a result nor a time.
    """
    drawn, own_rate = draw(page_ids, size)
    rate = min(rate, own_rate, draw(page_ids | held, SAMPLES_IN_A_COUNTRY * size)[1])
    return [page_id for page_id in drawn if lot_of(page_id) < rate], rate
