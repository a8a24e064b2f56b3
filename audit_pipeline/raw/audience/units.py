"""What makes a whole, and so whether a table holds people or shares where the names of its columns do not say."""

from contextlib import suppress
from math import fsum
from typing import NamedTuple

from audit_pipeline.raw.audience.groups import Unit
from audit_pipeline.raw.values.single import RecordError, count, fraction, is_share

SUM_TOLERANCE = 0.02
"""How far from 1 a list of shares may sum, through rounding, and still count as whole."""
NEARLY_ALL = 0.99
"""The part of `eu_total_reach` that leaves no room for a group with no count."""


class Figures(NamedTuple):
    """One row's cells, as written."""

    amounts: list[str]
    eu_total_reach: str | None


def is_whole(total: float) -> bool:
    return abs(total - 1) <= SUM_TOLERANCE or abs(total / 100 - 1) <= SUM_TOLERANCE


def unit_by_sums(rows: list[Figures]) -> Unit | None:
    """People, if most rows add up to their total. Shares, if to 1 or to 100. Rows near 100 could be either."""
    filled = [row for row in rows if any(row.amounts)]
    checks = list(map(_sums_to_total, filled))
    if checks.count(True) > checks.count(False):
        return "people"
    shares = near = empty = 0
    for row, is_people in zip(filled, checks, strict=True):
        with suppress(RecordError):
            total = fsum(fraction(amount) or 0 for amount in row.amounts)
            empty += total == 0
            if not is_people:
                shares += is_whole(total) or any(map(is_share, row.amounts))
                near += 70 <= total <= 110
    if 2 * shares >= len(filled) - empty:
        return "share"
    return None if 2 * near >= len(filled) - empty else "people"


def _sums_to_total(row: Figures) -> bool | None:
    """None if the row has no total."""
    total = None
    with suppress(RecordError):
        if total := count(row.eu_total_reach):
            return NEARLY_ALL <= sum(count(amount) or 0 for amount in row.amounts) / total <= 1 / NEARLY_ALL
    return False if total else None
