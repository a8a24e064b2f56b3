"""What a kind of finding consists of, and what one finding does before it is put into words."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import polars as pl

from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.wording import counted


@dataclass(frozen=True)
class Finding:
    ground: str
    ads: Sequence[Row]
    """Rows of `Evidence.ads`, all of one class."""
    country: str | None
    claim: str
    """The sentence, after its subject."""
    caveat: str
    evidence: str
    audience_group: str | None = None
    subclass: str | None = None
    figures: Row = field(default_factory=dict)
    """More columns of `findings`."""
    oldest_affected: int | None = None
    wording_patterns: Sequence[str] = ()
    holds_unselected: bool = False
    """Whether `ad_labels.unselected_label` gives it too. A result across advertisers stays a lead without that."""
    is_across_advertisers: bool = False
    """For a kind that may also be about one advertiser."""
    is_of_open_ads: bool = True
    """Whether a result across advertisers counts only openly targeted ads."""
    is_minor: bool = False
    """Whether it comes last for a reason of its kind's own."""


class Check(NamedTuple):
    examined: int
    note: str
    """What was examined or lacking."""
    has_power: bool = True
    """Whether something that matters would have been found, in most of the ads that the kind is about."""
    is_checked: bool = True
    """False where no ad has what the kind needs, which is not the same as having too few."""


Checks = Mapping[str, Check]
"""For each audited class."""


@dataclass(frozen=True)
class Kind:
    name: str
    title: str
    """Its heading in the report and in a dossier."""
    description: str
    """What `adaudit trace` says that it is."""
    find: Callable[[Evidence], Iterator[Finding]]
    check: Callable[[Evidence], Checks]
    """A kind that does not apply to the platform gives no class."""
    is_across_advertisers: bool = False
    """It then names nobody, may head the report as a lead, and is confirmed by its labels' precision."""
    is_repeated: bool = False
    """Whether `robustness` repeats its gap for a whole class, so that the report can say if it held."""


def examined(evidence: Evidence, ads: pl.DataFrame, having: str, lack: str) -> dict[str, Check]:
    """The checks of a kind that looks at each of these ads by itself."""
    checks = {}
    for label in AUDITED_CLASSES:
        number, among = (int(frame["label"].eq(label).sum()) for frame in (ads, evidence.ads))
        note = f"Examined {number:,} of {counted(among, 'ad')}: those with {having}."
        checks[label] = Check(number, note if number else lack, 2 * number >= among, number > 0)
    return checks


def by_advertiser(ads: pl.DataFrame, *also: str) -> Iterator[list[Row]]:
    """One advertiser's ads of one class and country at a time."""
    key = ("label", "country", "advertiser", *also)
    for _, own in groupby(ads.sort(*key, "ad_id").iter_rows(named=True), itemgetter(*key)):
        yield list(own)
