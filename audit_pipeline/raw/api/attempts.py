"""The ledger's `pull` entries. An attempt at a slice, one query over one window, has one for each time it stopped."""

from collections import defaultdict
from datetime import date, datetime, timedelta
from typing import Literal

import msgspec

from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.api.windows import Window, archive_day
from audit_pipeline.storage.ledger import Entry, append_entry
from audit_pipeline.storage.study import Study

PAUSED = "paused before its end"
STOPPED = "the run was stopped"

_TIME_TO_SETTLE = timedelta(days=2)
"""An allowance for ads and figures that reach the archive late."""


class Page(msgspec.Struct, frozen=True, omit_defaults=True):
    """One reply in the raw store, and what its request added to the query."""

    sha256: str
    original_sha256: str
    bytes: int
    tokens_removed: int
    records: int
    is_source: bool
    """False for a page with no ad or with ids only, and for one that cannot be read."""
    requested_at: datetime
    api_version: str
    date_min: date
    date_max: date
    limit: int
    ids_only: bool = False
    page_ids: tuple[str, ...] = ()


class Walk(msgspec.Struct, frozen=True, omit_defaults=True):
    """One run of pages that is still to be followed to its end."""

    dates: Window
    cursor: str | None = None
    ids_only: bool = False
    page_ids: tuple[str, ...] = ()
    """Advertisers that were drawn for the control."""
    failures: int = 0
    ends: int = 0
    """How often in a row the API has said that nothing follows."""


class Bookmark(msgspec.Struct, omit_defaults=True):
    """Where an attempt goes on."""

    walks: list[Walk]
    gaps: list[str] = []
    """What could not be had, and why."""
    missed: list[Walk] = []
    """Where the next run takes the gaps up again."""
    setbacks: int = 0
    stage: Literal["reading", "listing", "drawing", "reading_on"] = "reading"
    unread: list[Walk] = []
    """Where the reading stood when the listing began."""


class Attempt(msgspec.Struct, frozen=True, omit_defaults=True):
    pull_id: str
    run_id: str
    query_id: str
    query: Query
    window: Window
    origin: str
    """The host that was asked."""
    is_synthetic: bool
    requested_at: datetime
    status: str
    reason: str | None
    ads: int
    running_ads: int
    calls: int
    pages: list[Page]
    pages_before: int = 0
    """Those in the attempt's earlier entries."""
    bookmark: Bookmark | None = None
    sample_rate: float = 1
    sample_size: int = 0
    """`control_advertisers` at the time of the draw."""
    drawn: tuple[str, ...] = ()

    @property
    def is_finished(self) -> bool:
        return self.status != "incomplete"

    @property
    def is_paused(self) -> bool:
        """Cut short by the run, and not by a fault of its own."""
        return self.reason in (PAUSED, STOPPED)

    @property
    def is_settled(self) -> bool:
        return self._is_settled_at(self.requested_at)

    @property
    def ended_at(self) -> datetime:
        return self.pages[-1].requested_at if self.pages else self.requested_at

    def can_go_on(self, now: datetime) -> bool:
        """It asks only for the days that had begun at its start. So it gives way once the window has settled.

        Until then a pause is no cause to start again, or a slice that takes more than a day would never end.
        """
        if not self.bookmark or self.is_settled != self._is_settled_at(now):
            return False
        return self.is_settled or bool(self.bookmark.walks) or archive_day(now) == archive_day(self.requested_at)

    def _is_settled_at(self, moment: datetime) -> bool:
        return archive_day(moment) >= self.window.end + _TIME_TO_SETTLE


def read_attempts(ledger: list[Entry]) -> list[Attempt]:
    """In the order in which they were first entered."""
    parts: dict[str, list[Attempt]] = defaultdict(list)
    for entry in ledger:
        if entry["kind"] == "pull":
            parts[entry["pull_id"]].append(msgspec.convert(entry, Attempt))
    return list(map(joined, parts.values()))


def joined(parts: list[Attempt]) -> Attempt:
    """One attempt from its entries. Each has its own calls and pages, and the last says how it stands."""
    pages, calls = [page for part in parts for page in part.pages], sum(part.calls for part in parts)
    return msgspec.structs.replace(parts[-1], pages=pages, calls=calls, pages_before=parts[0].pages_before)


def latest_attempts(attempts: list[Attempt]) -> dict[tuple[Window, Query], Attempt]:
    return {(attempt.window, attempt.query): attempt for attempt in attempts}


def calls_in(entries: list[Entry]) -> int:
    return sum(entry["calls"] for entry in entries if entry["kind"] == "pull")


def record_attempt(study: Study, attempt: Attempt) -> None:
    append_entry(study, "pull", msgspec.json.decode(msgspec.json.encode(attempt)))
