"""Which slices are still to be pulled. The ledger alone decides, so any run resumes where another stopped."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from urllib.parse import urlsplit

from audit_pipeline.raw.api.access import api_url
from audit_pipeline.raw.api.attempts import Attempt, latest_attempts, read_attempts
from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.api.settings import CollectSettings
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.storage.ledger import Entry

NOT_PULLED = "not pulled yet"

_FRESH_FOR = timedelta(hours=12)


def origin_of(settings: CollectSettings) -> str:
    return str(urlsplit(api_url()).hostname) if settings.stand_in is None else f"stand-in {settings.stand_in}"


@dataclass(frozen=True)
class Plan:
    settings: CollectSettings
    ledger: list[Entry]
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    @cached_property
    def attempts(self) -> list[Attempt]:
        """What another server answered finishes nothing, so a rehearsal never stands in for the archive."""
        origin = origin_of(self.settings)
        return [attempt for attempt in read_attempts(self.ledger) if attempt.origin == origin]

    @cached_property
    def latest(self) -> dict[tuple[Window, Query], Attempt]:
        return latest_attempts(self.attempts)

    @cached_property
    def begun(self) -> list[Window]:
        """The windows, of the present size, of which anything was pulled."""
        windows = {window for window, _ in self.latest}
        return sorted(window for window in windows if window == Window.around(window.start, self.settings.partition))

    def latest_in(self, window: Window) -> list[Attempt]:
        return [self.latest[window, query] for query in self._queries if (window, query) in self.latest]

    def unfinished(self, window: Window) -> dict[Query, str]:
        attempts = {query: self.latest.get((window, query)) for query in self._queries}
        return {
            query: str(attempt.reason) if attempt else NOT_PULLED
            for query, attempt in attempts.items()
            if not (attempt and attempt.is_finished)
        }

    def due(self, window: Window) -> dict[Query, str]:
        """Each query to pull over this window, and why. Those that failed before come last."""
        due = self.unfinished(window)
        for query in self._queries:
            if query not in due and (cause := self._revisit(self.latest[window, query])):
                due[query] = cause
        lasts = {query: self.latest.get((window, query)) for query in due}
        failed = {query for query, last in lasts.items() if last and not (last.is_finished or last.is_paused)}
        return {query: due[query] for query in sorted(self._queries, key=failed.__contains__) if query in due}

    def left(self, window: Window, *, again: bool = False, since: int | None = None) -> list[Query]:
        """What is due, or with `again` every query, but for slices that ended after the ledger's first `since` entries.

        Of those that are left, the ones with the fewest pages come first, so that many short runs favour none.
        """
        recent = {entry.get("pull_id") for entry in self.ledger[since:]} if since is not None else set()
        lasts = {query: self.latest.get((window, query)) for query in (self._queries if again else self.due(window))}
        pages = {
            query: len(last.pages) if last and last.bookmark else 0
            for query, last in lasts.items()
            if not last or last.is_paused or last.pull_id not in recent
        }
        return sorted(pages, key=pages.__getitem__)

    def windows_left(self, windows: list[Window], *, again: bool = False) -> dict[Query, list[Window]]:
        """For each query, those of these windows over which it is to be pulled."""
        left = {window: set(self.left(window, again=again)) for window in windows}
        return {query: [window for window in windows if query in left[window]] for query in self.settings.queries}

    def samples(self, country: str) -> list[Attempt]:
        """The sampled slices of its control, but for those drawn before `control_advertisers` was raised."""
        finished = latest_attempts([made for made in self.attempts if made.is_finished]).values()
        size = self.settings.control_advertisers
        return [made for made in finished if made.query.country == country and made.sample_size >= size]

    def scheduled(self) -> list[Window]:
        """The newest window, and each that is due since the first one pulled, so that a lapse leaves no hole."""
        if not self._windows:
            return []
        since = min(self.begun[0], self._windows[-1]) if self.begun else self._windows[-1]
        return [window for window in self._windows if window >= since and self.due(window)]

    @cached_property
    def _queries(self) -> list[Query]:
        """Each country's categories, first term and first control term come before any second term."""
        seen: Counter[tuple[str, str, str]] = Counter()
        ranks = {}
        for query in self.settings.queries:
            ranks[query] = seen[alike := (query.country, query.kind, query.ad_type)]
            seen[alike] += 1
        return sorted(ranks, key=ranks.__getitem__)

    @cached_property
    def _windows(self) -> list[Window]:
        return self.settings.windows(self.now)

    def _revisit(self, attempt: Attempt) -> str | None:
        """A window returns every ad that ran in it, so an ad is seen again until the window of its last day settles."""
        if self.now - attempt.requested_at < _FRESH_FOR:
            return None
        if not attempt.is_settled:
            return "pulled before the window had settled"
        is_last = attempt.window in self._windows[-1:]
        return "its ads were still running" if is_last and attempt.running_ads else None
