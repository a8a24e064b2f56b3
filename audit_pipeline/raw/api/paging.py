"""Pages through one slice, a page at a time, starting again or splitting it where the cursors fail."""

from dataclasses import dataclass, field, replace
from datetime import timedelta

from msgspec import structs

from audit_pipeline.raw.api.attempts import Bookmark, Walk
from audit_pipeline.raw.api.client import IDS, Client, Reply
from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.api.replies import CallError, OutageError, OverloadError, PagingError
from audit_pipeline.raw.api.windows import Window

ENDS_BELIEVED = 2
"""The API sometimes says that nothing follows when more does, so it has to say it this often in a row."""

_ENDS_BELIEVED_AFTER_A_FALSE_ONE = 4
_TRIES = 2
_MOST_SETBACKS = 30
_MOST_IDLE_PAGES = 10
"""Pages in a row with no new ad, after which the paging is taken to go round."""
_TO_A_DAY_APART = timedelta(weeks=4)


@dataclass
class Pager:
    client: Client
    query: Query
    bookmark: Bookmark
    _cursors: set[str] = field(default_factory=set)
    _ids: set[str] = field(default_factory=set)
    _idle: int = 0

    def fetch(self) -> Reply | None:
        """The next page, or None after a setback. OutageError if not even a first page is to be had."""
        try:
            return self._page_or_dead_cursor(self.bookmark.walks[0])
        except (PagingError, OverloadError) as error:
            self._set_back(error)
        return None

    def move_past(self, reply: Reply) -> None:
        walk, listing = self.bookmark.walks[0], reply.listing
        if listing.cursor is None:
            is_suspect = self.client.has_seen_false_end or (self.bookmark.setbacks and not walk.cursor)
            if walk.ends + 1 >= (_ENDS_BELIEVED_AFTER_A_FALSE_ONE if is_suspect else ENDS_BELIEVED):
                self.go_on_with(self.bookmark.walks[1:])
            else:
                self.bookmark.walks[0] = structs.replace(walk, ends=walk.ends + 1)
            return
        self.client.has_seen_false_end |= walk.ends > 0
        self._idle = 0 if listing.advertisers.keys() - self._ids else self._idle + 1
        self._ids.update(listing.advertisers)
        if not listing.cursor:
            self._set_back(PagingError("a page promised more, and gave no cursor"))
        elif listing.cursor in self._cursors:
            self._set_back(PagingError("the API gave the same cursor twice"))
        elif self._idle >= _MOST_IDLE_PAGES:
            self._set_back(PagingError(f"{self._idle} pages in a row held no new ad"))
        else:
            self._cursors.add(listing.cursor)
            self.bookmark.walks[0] = structs.replace(walk, cursor=listing.cursor, ends=0)

    def go_on_with(self, walks: list[Walk]) -> None:
        self.bookmark.walks, self._cursors, self._ids, self._idle = walks, set(), set(), 0

    def leave_gap(self, walk: Walk, reason: str) -> None:
        """A walk is taken up at its first gap, which leads to any later one."""
        self.bookmark.gaps.append(reason)
        route = (walk.dates, walk.ids_only, walk.page_ids)
        if all((left.dates, left.ids_only, left.page_ids) != route for left in self.bookmark.missed):
            self.bookmark.missed.append(structs.replace(walk, failures=0, ends=0))

    def take_up_gaps(self) -> None:
        self.go_on_with(self.bookmark.missed)
        self.bookmark.gaps, self.bookmark.missed, self.bookmark.setbacks = [], [], 0

    def _page_or_dead_cursor(self, walk: Walk) -> Reply:
        """A dead cursor has no code of its own. It shows by failing before and after a first page that does not."""
        try:
            return self._page(walk)
        except OutageError:
            if walk.cursor is None:
                raise
            probe = structs.replace(walk, cursor=None)
        except OverloadError:
            # Error 1 is also what an outage gives. One other day is a request that is surely not too large.
            day = walk.dates.start - _TO_A_DAY_APART
            probe = structs.replace(walk, cursor=None, dates=Window(day, day))
        try:
            self._page(probe)
        except OverloadError as error:
            self.client.try_full_pages()
            raise OutageError(str(error)) from None
        try:
            return self._page(walk)
        except OutageError as error:
            if walk.cursor is None:
                raise
            raise PagingError(f"the cursor died with {error}") from None

    def _page(self, walk: Walk) -> Reply:
        query = replace(self.query, page_ids=walk.page_ids or self.query.page_ids)
        return self.client.page(query, walk.dates, walk.cursor, IDS if walk.ids_only else None)

    def _set_back(self, error: CallError) -> None:
        walk, *rest = self.bookmark.walks
        anew = structs.replace(walk, cursor=None, ends=0, failures=0)
        can_split = walk.dates.start < walk.dates.end
        self.bookmark.setbacks += 1
        if walk.failures + 1 < _TRIES and not (can_split and isinstance(error, OverloadError)):
            rest.insert(0, structs.replace(anew, failures=walk.failures + 1))
        elif can_split and self.bookmark.setbacks <= _MOST_SETBACKS:
            rest[:0] = [structs.replace(anew, dates=half) for half in walk.dates.halves()]
        else:
            self.leave_gap(walk, f"{walk.dates}: {error}")
        self.go_on_with(rest)
