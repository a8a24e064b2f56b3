"""Age bands by the years that they cover, so that a platform's own can be set beside Meta's."""

from collections.abc import Iterable

ADULT = 18
OLDEST = 99
"""Stands for no upper end."""


def years(band: str) -> range:
    """Empty for `unknown`."""
    if not band[0].isdigit():
        return range(0)
    first, _, last = band.rstrip("+").partition("-")
    return range(int(first), int(last or OLDEST) + 1)


def band_of(first: int, last: int) -> str:
    return f"{first}+" if last >= OLDEST else f"{first}-{last}"


def overlap(band: str, other: str) -> bool:
    return not set(years(band)).isdisjoint(years(other))


def straddles(band: str, age: int) -> bool:
    """Whether it holds both people under that age and people who have reached it."""
    return age - 1 in years(band) and age in years(band)


def in_order(bands: Iterable[str]) -> list[str]:
    return sorted(set(bands), key=lambda band: (not years(band), years(band).start, years(band).stop))
