"""Which provisions of law or policy a finding bears on, from law.toml. Where none clearly applies, none is named."""

import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from pathlib import Path

from audit_pipeline.tables.common import SUBCLASSES

_SUBCLASSES = frozenset(name for names in SUBCLASSES.values() for name in names)


@dataclass(frozen=True)
class Facts:
    """What a provision may turn on, other than the country."""

    kind: str
    label: str
    ground: str
    platform: str
    began: date
    oldest_affected: int
    subclasses: frozenset[str]
    wording: frozenset[str]


@dataclass(frozen=True)
class Provision:
    name: str
    """Fit to follow "It bears on"."""
    places: list[str]
    """Countries, and regions of law.toml."""
    labels: list[str]
    grounds: list[str]
    kinds: list[str]
    scope: str
    source: str
    checked: str
    """What this entry was compared with, and what was not."""
    since: date | None = None
    """Left out where the provision is older than the Ad Library."""
    protects_from_age: int = 0
    not_for: Collection[str] = ()
    """Subclasses, and kinds of wording, that it does not clearly cover."""
    extended_to: Mapping[str, date] = field(default_factory=dict)
    """Subclasses that it covers only from a later day."""
    allows: Collection[list[str]] = ()
    """Pairs of a label and a kind of finding that it permits."""
    platforms: Collection[str] = ()
    """The only platforms that it is named for. Left out where it holds on any."""

    def covers(self, facts: Facts) -> bool:
        """It must cover all the ads, but one phrase is enough: an exempt phrase does not excuse the one beside it."""
        return (
            facts.kind in self.kinds
            and facts.label in self.labels
            and facts.ground in self.grounds
            and (not self.platforms or facts.platform in self.platforms)
            and facts.began >= (self.since or date.min)
            and all(facts.began >= self.extended_to.get(name, date.min) for name in facts.subclasses)
            and facts.oldest_affected >= self.protects_from_age
            and facts.subclasses.isdisjoint(self.not_for)
            and not (facts.wording and facts.wording.issubset(self.not_for))
            and [facts.label, facts.kind] not in self.allows
        )


@cache
def _law() -> tuple[dict[str, list[str]], list[Provision]]:
    data = tomllib.loads(Path(__file__).with_name("law.toml").read_text(encoding="utf-8"))
    return data["regions"], [Provision(**entry) for entry in data["provisions"]]


def all_provisions() -> list[Provision]:
    return list(_law()[1])


def provisions_named(names: Collection[str], country: str | None) -> list[Provision]:
    """The entries behind a finding's `rules`. Of one with several versions, that is its country's."""
    return [provision for provision in _provisions_in(country) if provision.name in names]


def _provisions_in(country: str | None) -> list[Provision]:
    regions, provisions = _law()
    places = {country, *(region for region, members in regions.items() if country in members)}
    return [provision for provision in provisions if not places.isdisjoint(provision.places)]


def provisions_for(
    kind: str,
    label: str,
    country: str | None,
    ground: str,
    *,
    on: date | None = None,
    oldest_affected: int | None = None,
    details: Iterable[str] = (),
    platform: str | None = None,
) -> list[str]:
    """The names of the provisions that a finding bears on, law before policy.

    `on` is the day that the ads began, `oldest_affected` the highest age that was left out or under-served, and
    `details` the ads' subclasses and the `rule` of their wording. A provision that turns on a date or an age is named
    only if that is given. `platform` is where the ads ran; None stands for Meta.
    """
    # The `rule` of a phrase begins with its language, as in `en.nationality`.
    names = frozenset(detail.rpartition(".")[2] for detail in details)
    facts = Facts(
        kind,
        label,
        ground,
        (platform or "meta").lower(),
        date(on.year, on.month, on.day) if on else date.min,  # A datetime does not compare with a date.
        oldest_affected or 0,
        subclasses=names & _SUBCLASSES,
        wording=names - _SUBCLASSES,
    )
    return [provision.name for provision in _provisions_in(country) if provision.covers(facts)]
