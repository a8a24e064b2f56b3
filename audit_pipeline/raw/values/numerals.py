"""Numbers with a point or a comma for decimals, and the other one for thousands."""

import math
import re
from collections.abc import Iterable

_SPACING = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3})")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?", re.ASCII
    )
    for mark, other in (".,", ",.")
}


def value_of(written: str, decimal_mark: str | None = None) -> float | None:
    """None unless it is a finite number."""
    digits = _digits(written)
    for mark in (decimal_mark or ".", *".,"):
        if _WRITTEN_WITH[mark].fullmatch(digits):
            number = float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
            return number if math.isfinite(number) else None
    return None


def is_ambiguous(written: str) -> bool:
    """Whether its one mark may be for decimals or for thousands, as in 1,234."""
    return _EITHER.fullmatch(_digits(written)) is not None


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some number proves to be for decimals."""
    proven: set[str] = set()
    for digits in map(_digits, {cell.strip().removesuffix("%") for cell in cells}):
        fitting = [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(digits)]
        if len(fitting) == 1:
            proven.update(fitting)
    return proven


def with_plain_decimals(cell: str, marks: set[str]) -> str:
    """Where the point is known to be for decimals, 1.234 becomes 1.2340, which no reader takes for thousands."""
    number = cell.strip()
    return f"{number}0" if marks == {number[-4:-3]} and is_ambiguous(number) else cell


def _digits(written: str) -> str:
    return _SPACING.sub("", written.strip()).replace("−", "-")
