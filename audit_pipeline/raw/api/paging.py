"""Pages through one slice to its end, starting again or splitting it where the cursors fail."""

from collections.abc import Callable
from dataclasses import dataclass, field

from audit_pipeline.raw.api.client import Client, Reply
from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.api.replies import CallError, OutageError, OverloadError, PagingError
from audit_pipeline.raw.api.windows import Window

_TRIES = 2
_MOST_SETBACKS = 30
_MOST_IDLE_PAGES = 10
"""Pages in a row with no new ad, after which the paging is taken to go round."""


def ad_ids(reply: Reply) -> set[str]:
    return {str(ad["id"]) for ad in reply.listing.records if isinstance(ad, dict) and ad.get("id") is not None}


@dataclass
class Pager:
    client: Client
    query: Query
    keep: Callable[[Reply], None]
    gaps: list[str] = field(default_factory=list)
    """Each span that was not paged to its end, and why."""
    setbacks: int = 0

    def cover(self, window: Window) -> None:
        """OutageError if the API gives not even a first page, which no smaller request would change."""
        for _ in range(_TRIES):
            try:
                return self._walk(window)
            except (PagingError, OverloadError) as error:
                self.setbacks += 1
                failure: CallError = error
                if isinstance(error, OverloadError) and window.start < window.end:
                    break
        if window.start == window.end or self.setbacks > _MOST_SETBACKS:
            self.gaps.append(f"{window}: {failure}")
        else:
            for half in window.halves():
                self.cover(half)
        return None

    def _walk(self, window: Window) -> None:
        cursor, cursors, ids, idle = None, set[str](), set[str](), 0
        may_end_early = False
        while True:
            reply = self._page(window, cursor)
            self.keep(reply)
            listing = reply.listing
            if listing.cursor is None:
                if listing.records or not may_end_early:
                    return
                may_end_early = False  # The last page of ads is normally short, so ask once more.
                continue
            idle = 0 if ad_ids(reply) - ids else idle + 1
            ids |= ad_ids(reply)
            if not listing.cursor:
                raise PagingError("a page promised more, and gave no cursor")
            if listing.cursor in cursors:
                raise PagingError("the API gave the same cursor twice")
            if idle >= _MOST_IDLE_PAGES:
                raise PagingError(f"{idle} pages in a row held no new ad")
            cursor, may_end_early = listing.cursor, len(listing.records) >= reply.limit
            cursors.add(cursor)

    def _page(self, window: Window, cursor: str | None) -> Reply:
        try:
            return self.client.page(self.query, window, cursor)
        except OutageError as error:
            if cursor is None:
                raise
            raise PagingError(f"the cursor died with {error}") from None  # A dead cursor has no code of its own.
