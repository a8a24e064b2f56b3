"""What a collection will cost. The API gives no totals, so one day of each query is counted, by ids and dates alone."""

import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

from audit_pipeline.raw.api.client import IDS, CallsSpentError, Client
from audit_pipeline.raw.api.paging import ENDS_BELIEVED
from audit_pipeline.raw.api.queries import MOST_PAGE_IDS, Query
from audit_pipeline.raw.api.replies import CallError
from audit_pipeline.raw.api.sampling import PAGES_BEFORE_SAMPLING
from audit_pipeline.raw.api.settings import LARGEST_PAGE, CollectSettings
from audit_pipeline.raw.api.windows import Window, archive_day

_FIELDS = f"{IDS},ad_delivery_start_time,ad_delivery_stop_time"
_MOST_PAGES = 20
_OTHER_DAYS = 2
"""The period's average day is taken to lie within this factor of the day that was counted."""
_LEAST_OLDER_ADS = 50
"""So many ads from earlier days, all after the day's own, show that the order is by date."""
_WEDNESDAY = 2


@dataclass(frozen=True)
class Cost:
    query: Query
    windows: int
    least_calls: int
    most_calls: int | None
    """None if the day could not be counted to its end."""


@dataclass
class _Count:
    """The ads of one query that ran on one day."""

    day: date
    today: date
    spans: list[Window] = field(default_factory=list)
    advertisers: set[str | None] = field(default_factory=set)
    cursor: str | None = None
    page_sizes: list[int] = field(default_factory=list)
    is_whole: bool = False

    def add_page(self, client: Client, query: Query) -> None:
        reply = client.page(query, Window(self.day, self.day), self.cursor, _FIELDS)
        listing = reply.listing
        self.spans += map(self._span, listing.ads)
        self.advertisers.update(listing.advertisers.values())
        # A first page may be short because the API allows no more. A later one that is shorter is the last.
        is_short = len(listing.records) < min(reply.limit, max(self.page_sizes, default=0))
        self.cursor, self.is_whole = listing.cursor, is_short or not listing.cursor
        self.page_sizes.append(len(listing.records))

    @property
    def has_all_new_ads(self) -> bool:
        starts = [span.start for span in self.spans]
        is_newest_first = all(later >= earlier for later, earlier in pairwise(starts))
        older = sum(start < self.day for start in starts)
        return is_newest_first and min(older, len(starts) - older) >= _LEAST_OLDER_ADS

    def ads_in(self, days: int) -> tuple[float, float]:
        """The least and most in a window of w days. An ad that runs on d days falls in d + w - 1 such windows."""
        if self.has_all_new_ads and not self.is_whole:
            weights = [float(span.days + days - 1) for span in self.spans if span.start == self.day]
        else:
            weights = [(span.days + days - 1) / span.days for span in self.spans]
        total, error = sum(weights), 2 * math.sqrt(sum(weight**2 for weight in weights))
        return max(total - error, 0) / _OTHER_DAYS, (total + error + 3 * days) * _OTHER_DAYS

    def _span(self, ad: dict[str, Any]) -> Window:
        first, last = self.day, self.today
        with suppress(ValueError):
            first = date.fromisoformat(str(ad.get("ad_delivery_start_time"))[:10])
        with suppress(ValueError):
            last = date.fromisoformat(str(ad.get("ad_delivery_stop_time"))[:10])
        return Window(min(first, self.day), max(min(last, self.today), self.day))


def estimate_costs(client: Client, due: dict[Query, list[Window]]) -> list[Cost]:
    """Stores nothing. The queries take turns, so that a limit on the calls falls on all alike."""
    today = archive_day(client.now())
    counts = {query: _Count(_day_among(windows, today), today) for query, windows in due.items() if windows}
    turns = deque(counts.items())
    with suppress(CallsSpentError):
        while turns:
            query, count = turns.popleft()
            with suppress(CallError):
                count.add_page(client, query)
                if not (count.is_whole or count.has_all_new_ads or len(count.page_sizes) == _MOST_PAGES):
                    turns.append((query, count))
    return [
        _cost(client.settings, query, windows, counts[query]) if windows else Cost(query, 0, 0, 0)
        for query, windows in due.items()
    ]


def _day_among(windows: list[Window], today: date) -> date:
    """In the middle, where the archive has settled and lost nothing, and in midweek if the window has one."""
    window = sorted(windows)[(len(windows) - 1) // 2]
    last = min(window.end, today)
    middle = window.start + (last - window.start) // 2
    return min(max(middle + timedelta(days=_WEDNESDAY - middle.weekday()), window.start), last)


def _cost(settings: CollectSettings, query: Query, windows: list[Window], count: _Count) -> Cost:
    lengths = [Window(window.start, min(window.end, count.today)).days for window in windows]
    ads_by_length = {days: count.ads_in(days) for days in set(lengths)}
    is_sampled = query.kind == "control" and len(count.advertisers) > settings.control_advertisers
    listed_at_once = max(count.page_sizes) if len(count.page_sizes) > 2 else LARGEST_PAGE

    def calls(ads: float, may_sample: bool, is_most: bool) -> int:
        pages = math.ceil(ads / settings.page_size)
        if not may_sample or pages <= PAGES_BEFORE_SAMPLING:
            return pages + ENDS_BELIEVED
        # The country's other slices can cut a draw down to next to nothing.
        batches = 2 * math.ceil(settings.control_advertisers / MOST_PAGE_IDS) if is_most else 1
        listing = math.ceil(ads / listed_at_once) + ENDS_BELIEVED
        return min(PAGES_BEFORE_SAMPLING + batches, pages) + (listing if is_most or is_sampled else 0)

    bounds = [ads_by_length[days] for days in lengths]
    least = sum(calls(low, query.kind == "control", is_most=False) for low, _ in bounds)
    most = sum(calls(high, is_sampled, is_most=True) for _, high in bounds)
    return Cost(query, len(windows), least, most if count.is_whole or count.has_all_new_ads else None)
