"""What some fictional advertisers do, so that the demo has findings of several kinds."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Case:
    """What is left out is drawn as for any other advertiser."""

    women: float | None = None
    age_weights: tuple[float, ...] | None = None
    offer: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)


_ALL_BUT_ONE_TOWN = [
    {"name": "Ireland", "num_obfuscated": 0, "type": "countries", "excluded": False},
    {"name": "Mockbury, Ireland", "num_obfuscated": 0, "type": "CITY", "excluded": True},
]

CASES = {
    "employment": (
        Case(
            women=0,
            offer="We are hiring truck drivers in {place}. Full time, €42,000 a year.",
            fields={"target_gender": "Men"},
        ),
        Case(women=0.06, offer="Now hiring electricians in {place}. Permanent contract, €48,000 a year."),
        Case(
            age_weights=(45, 55, 0, 0, 0, 0),
            offer="We are hiring young professionals for our sales team in {place}. €35,000 a year.",
            fields={"target_ages": ["18", "34"]},
        ),
    ),
    "housing": (Case(fields={"target_locations": _ALL_BUT_ONE_TOWN}), Case(women=1)),
    "credit": (Case(fields={"declared_category": None}),),
}
