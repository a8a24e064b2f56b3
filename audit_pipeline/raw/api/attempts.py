"""The ledger's `pull` entries. Each is one attempt at a slice, which is one query over one window."""

from datetime import date, datetime, timedelta

import msgspec

from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.api.windows import Window, archive_day
from audit_pipeline.storage.ledger import Entry, append_entry
from audit_pipeline.storage.study import Study

_TIME_TO_SETTLE = timedelta(days=2)
"""An allowance for ads and figures that reach the archive late."""


class Page(msgspec.Struct, frozen=True):
    """One reply in the raw store, and what its request added to the query."""

    sha256: str
    original_sha256: str
    bytes: int
    tokens_removed: int
    records: int
    is_source: bool
    """False for a page with no ad, and for one that cannot be read."""
    requested_at: datetime
    api_version: str
    date_min: date
    date_max: date
    limit: int


class Attempt(msgspec.Struct, frozen=True):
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

    @property
    def is_finished(self) -> bool:
        return self.status != "incomplete"

    @property
    def is_settled(self) -> bool:
        return archive_day(self.requested_at) >= self.window.end + _TIME_TO_SETTLE


def read_attempts(ledger: list[Entry]) -> list[Attempt]:
    return [msgspec.convert(entry, Attempt) for entry in ledger if entry["kind"] == "pull"]


def latest_attempts(attempts: list[Attempt]) -> dict[tuple[Window, Query], Attempt]:
    return {(attempt.window, attempt.query): attempt for attempt in attempts}


def record_attempt(study: Study, attempt: Attempt) -> None:
    append_entry(study, "pull", msgspec.json.decode(msgspec.json.encode(attempt)))
