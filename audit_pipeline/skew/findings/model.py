"""What a kind of finding consists of, and what one finding does before it is put into words."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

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


Checks = Mapping[str, tuple[int, str]]
"""For each audited class, how many ads could be examined, and a note on what was examined or lacking."""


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


def examined(evidence: Evidence, ads: pl.DataFrame, having: str, lack: str) -> dict[str, tuple[int, str]]:
    """The checks of a kind that looks at each of these ads by itself."""
    checks = {}
    for label in AUDITED_CLASSES:
        number, among = (frame["label"].eq(label).sum() for frame in (ads, evidence.ads))
        note = f"Examined {number:,} of {counted(int(among), 'ad')}: those with {having}."
        checks[label] = int(number), note if number else lack
    return checks


def by_advertiser(ads: pl.DataFrame, *also: str) -> Iterator[list[Row]]:
    """One advertiser's ads of one class and country at a time."""
    key = ("label", "country", "advertiser", *also)
    for _, own in groupby(ads.sort(*key, "ad_id").iter_rows(named=True), itemgetter(*key)):
        yield list(own)
