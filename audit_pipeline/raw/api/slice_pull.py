"""One attempt at a slice while it is under way: stores each page as it comes, and decides what to ask for next."""

import math
import uuid
from datetime import date
from itertools import chain
from pathlib import Path

import msgspec
from msgspec import structs

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.api.attempts import (
    PAUSED,
    STOPPED,
    Attempt,
    Bookmark,
    Page,
    Walk,
    joined,
    read_attempts,
    record_attempt,
)
from audit_pipeline.raw.api.client import Client, Reply
from audit_pipeline.raw.api.coverage import why_empty
from audit_pipeline.raw.api.paging import Pager
from audit_pipeline.raw.api.plan import Plan, origin_of
from audit_pipeline.raw.api.queries import Query, page_queries
from audit_pipeline.raw.api.replies import Listing, read_reply
from audit_pipeline.raw.api.sampling import PAGES_BEFORE_SAMPLING, nested_draw
from audit_pipeline.raw.api.windows import Window, archive_day
from audit_pipeline.raw.options import Reading
from audit_pipeline.raw.parsed import parse_once
from audit_pipeline.raw.store import is_intact, read_raw, store_raw
from audit_pipeline.storage.files import sha256_bytes, write_atomically
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study

_MOST_MISSING = 0.05
"""The share of a sample's ads that may have left the archive since they were listed."""


class SlicePull:
    def __init__(
        self, study: Study, client: Client, run_id: str, query: Query, window: Window, last: Attempt | None
    ) -> None:
        """Goes on with the last attempt, if that can go on and has all its pages."""
        self.study, self.client, self.run_id, self.query, self.window = study, client, run_id, query, window
        if last and not (last.can_go_on(client.now()) and all(is_intact(study, page.sha256) for page in last.pages)):
            last = None
        self.entered = last
        self.pages = list(last.pages) if last else []
        self.unentered_calls = 0
        self._pull_id = last.pull_id if last else f"{window.key}-{query.id}-{uuid.uuid4().hex[:8]}"
        self._began = last.requested_at if last else client.now()
        self._sample_rate = last.sample_rate if last else 1
        self._sample_size = last.sample_size if last else 0
        self._drawn = last.drawn if last else ()
        self._bookmark = (last and last.bookmark) or Bookmark([Walk(window.as_asked(self._began))])
        self._pager = Pager(client, query, self._bookmark)
        if self.has_ended:
            self._pager.take_up_gaps()
        self._advertisers: dict[str, str | None] = {}
        self._read: set[str] = set()
        self._running: set[str] = set()
        for page in self.pages:
            self._count(page, read_reply(read_raw(study, page.sha256) or b"", 200, has_cursor=False))

    @property
    def has_ended(self) -> bool:
        return not self._bookmark.walks

    def advance(self) -> None:
        """By one page, or one setback."""
        walk, calls_before = self._bookmark.walks[0], self.client.calls
        try:
            reply = self._pager.fetch()
        finally:
            self.unentered_calls += self.client.calls - calls_before
        if reply:
            self._keep(reply, walk)
            self._pager.move_past(reply)
        if self.query.kind == "control":
            self._steer_sample(reply)
        if reply:
            write_atomically(self._note, msgspec.json.encode(self._entry(STOPPED)), flush=False)

    def enter(self, cause: str = PAUSED) -> Attempt:
        """Puts what is new into the ledger. The cause counts only if the attempt has not ended."""
        record_attempt(self.study, entry := self._entry(cause))
        self._note.unlink(missing_ok=True)
        self.entered, self.unentered_calls = joined([self.entered, entry] if self.entered else [entry]), 0
        return self.entered

    @property
    def _note(self) -> Path:
        """The entry that is owed if the process is killed. An entry for each page would swell the ledger."""
        return self.study.locks / f"unentered-{self.window.key}-{self.query.id}.json"

    def _keep(self, reply: Reply, walk: Walk) -> None:
        sha256, records = sha256_bytes(reply.body), len(reply.listing.records)
        store_raw(self.study, sha256, reply.body)
        is_source = records > 0 and not walk.ids_only and self._is_readable(sha256, reply.body, walk)
        stored = (sha256, reply.original_sha256, len(reply.body), reply.tokens_removed, records, is_source)
        asked = (reply.requested_at, reply.api_version, reply.dates.start, reply.dates.end, reply.limit)
        self._count(page := Page(*stored, *asked, walk.ids_only, walk.page_ids), reply.listing)
        self.pages.append(page)

    def _is_readable(self, sha256: str, body: bytes, walk: Walk) -> bool:
        try:
            parse_once(self.study, sha256, body, Reading())
        except SourceError as error:
            self._pager.leave_gap(walk, f"page {sha256[:12]} cannot be read: {error}")
            return False
        return True

    def _count(self, page: Page, listing: Listing) -> None:
        if self.query.kind == "control":
            self._advertisers |= listing.advertisers
        if page.is_source:
            today = str(archive_day(self._began))
            self._read.update(listing.advertisers)
            self._running.update(
                str(ad["id"]) for ad in listing.ads if str(ad.get("ad_delivery_stop_time") or date.max) >= today
            )

    def _steer_sample(self, reply: Reply | None) -> None:
        """A large control is listed by ids, and read for the advertisers drawn. Where that fails, it is all read."""
        bookmark, settings = self._bookmark, self.client.settings
        if bookmark.stage == "reading":
            is_large = len(self._read) >= PAGES_BEFORE_SAMPLING * settings.page_size
            if is_large and bookmark.walks and len(set(self._advertisers.values())) > settings.control_advertisers:
                bookmark.stage, bookmark.unread = "listing", bookmark.walks
                self.client.try_long_lists()
                self._pager.go_on_with([structs.replace(walk, ids_only=True) for walk in bookmark.walks])
        elif bookmark.stage == "listing":
            if not (bookmark.walks or bookmark.gaps):
                self._draw()
            elif reply and not self.client.gets_long_lists:
                self._read_on()
        elif bookmark.stage == "drawing":
            # The list says when a batch is whole, which spares the calls that would find its end.
            if bookmark.walks and not self._ads_of(bookmark.walks[0].page_ids) - self._read:
                self._pager.go_on_with(bookmark.walks[1:])
            if not (bookmark.walks or bookmark.gaps):
                asked = self._ads_of(tuple(chain.from_iterable(page.page_ids for page in self.pages)))
                if len(asked - self._read) > _MOST_MISSING * len(asked):
                    self._read_on()

    def _draw(self) -> None:
        settings, query = self.client.settings, self.query
        samples = Plan(settings, read_ledger(self.study)).samples(query.country)
        held = {page_id for sample in samples for page_id in sample.drawn}
        rate = min((sample.sample_rate for sample in samples), default=1)
        listed = set(filter(None, self._advertisers.values()))
        drawn, self._sample_rate = nested_draw(listed, settings.control_advertisers, held, rate)
        self._sample_size, self._drawn = settings.control_advertisers, tuple(drawn)
        unread = [page_id for ad_id, page_id in self._advertisers.items() if ad_id not in self._read]
        batches = page_queries(query.kind, query.country, query.ad_type, filter(set(unread).__contains__, drawn))
        if self._sample_rate == 1 or math.ceil(len(unread) / settings.page_size) <= len(batches):
            self._read_on()
        else:
            self._bookmark.stage, dates = "drawing", self.window.as_asked(self._began)
            self._pager.go_on_with([Walk(dates, page_ids=batch.page_ids) for batch in batches])

    def _read_on(self) -> None:
        self._bookmark.stage, self._sample_rate, self._sample_size, self._drawn = "reading_on", 1, 0, ()
        earlier_gaps = [walk for walk in self._bookmark.walks if not (walk.ids_only or walk.page_ids)]
        self._pager.go_on_with([*earlier_gaps, *self._bookmark.unread])

    def _ads_of(self, page_ids: tuple[str, ...]) -> set[str]:
        wanted = set(page_ids)
        return {ad_id for ad_id, page_id in self._advertisers.items() if page_id in wanted}

    def _outcome(self, cause: str) -> tuple[str, str | None]:
        if not self.has_ended:
            return "incomplete", cause
        if self._bookmark.gaps:
            return "incomplete", "; ".join(dict.fromkeys(self._bookmark.gaps))
        if self._sample_rate < 1:
            return "sampled", f"Of {len(self._advertisers):,} ads listed, those of a random sample of pages were read."
        if any(page.is_source for page in self.pages):
            return "complete", None
        return "empty", why_empty(self.query, self.window, archive_day(self._began))

    def _entry(self, cause: str) -> Attempt:
        status, reason = self._outcome(cause)
        pages_before = len(self.entered.pages) if self.entered else 0
        return Attempt(
            pull_id=self._pull_id,
            run_id=self.run_id,
            query_id=self.query.id,
            query=self.query,
            window=self.window,
            origin=origin_of(self.client.settings),
            is_synthetic=self.client.is_synthetic or bool(self.entered and self.entered.is_synthetic),
            requested_at=self._began,
            status=status,
            reason=reason,
            ads=len(self._read),
            running_ads=len(self._running),
            calls=self.unentered_calls,
            pages=self.pages[pages_before:],
            pages_before=pages_before,
            bookmark=self._bookmark if self.pages and (self._bookmark.walks or self._bookmark.missed) else None,
            sample_rate=self._sample_rate,
            sample_size=self._sample_size,
            drawn=self._drawn,
        )


def enter_what_was_left(study: Study, window: Window) -> None:
    """The pages that a killed run had stored. The caller holds the window's lock."""
    for note in sorted(study.locks.glob(f"unentered-{window.key}-*.json")):
        try:
            entry = msgspec.json.decode(note.read_bytes(), type=Attempt)
        except msgspec.DecodeError:
            entry = None  # A power cut can leave the file empty.
        made = {attempt.pull_id: len(attempt.pages) for attempt in read_attempts(read_ledger(study))}
        is_owed = entry and entry.pages_before == made.get(entry.pull_id, 0)
        if entry and is_owed and all(is_intact(study, page.sha256) for page in entry.pages):
            record_attempt(study, entry)
        note.unlink()
