"""Pulls a window's slices side by side, a page of each in turn, so that the first calls reach every query."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from audit_pipeline.raw.api.access import Access, AccessError, StopError
from audit_pipeline.raw.api.attempts import PAUSED, STOPPED, Attempt, Page, calls_in
from audit_pipeline.raw.api.budget import Budget, Clock
from audit_pipeline.raw.api.client import CallsSpentError, Client
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.queries import ANY_TYPE, Query
from audit_pipeline.raw.api.replies import OutageError
from audit_pipeline.raw.api.settings import CollectSettings
from audit_pipeline.raw.api.slice_pull import SlicePull, enter_what_was_left
from audit_pipeline.raw.api.windows import Window, archive_day
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study

CHECK_REPEATS = 2

_FRUITLESS_IN_A_ROW = 2
"""After so many slices that failed with no page, no more of a window's are begun."""
_PAGES_OF_A_FIRST_LOOK = 2
_MOST_UNENTERED_CALLS = 1000


def has_had_first_look(attempt: Attempt | None) -> bool:
    return attempt is not None and attempt.bookmark is not None and _is_long(attempt.pages)


def _is_long(pages: list[Page]) -> bool:
    """A page that is far from full is likely the last, so its slice is finished at once."""
    return sum(2 * page.records > page.limit for page in pages) >= _PAGES_OF_A_FIRST_LOOK


@dataclass(frozen=True)
class Puller:
    study: Study
    client: Client
    run_id: str

    def plan(self) -> Plan:
        return Plan(self.client.settings, read_ledger(self.study), self.client.now())

    def pull_window(
        self,
        window: Window,
        *,
        again: bool = False,
        since: int | None = None,
        first_look: bool = False,
        max_calls: int | None = None,
    ) -> list[Attempt]:
        """Pulls what `Plan.left` names. A second run of the same window waits, and then finds less to do.

        A command that makes many runs gives as `since` the ledger's length at its start, and `max_calls` counts from
        there. A `first_look` pauses each long slice after a few pages.
        """
        with self._holding(window):
            plan = self.plan()
            if max_calls is not None:
                spent = 0 if since is None else calls_in(plan.ledger[since:])
                self.client.max_calls = self.client.calls + max_calls - spent
            return self._pull_slices(window, plan.left(window, again=again, since=since), first_look)

    def check_categories(self, queries: list[Query]) -> list[Attempt]:
        """Each query over all that was pulled, until it has finished twice, since one reply can lack an ad by chance.

        Then all ads of the same pages, to show that an ad which the category lacks is still in the archive.
        """
        if not (begun := self.plan().begun):
            return []
        window = Window(begun[0].start, min(begun[-1].end, archive_day(self.client.now())))
        attempts: list[Attempt] = []
        with self._holding(window):
            for repeat in range(CHECK_REPEATS):
                finished = self._times_finished(window)
                attempts += self._pull_slices(window, [query for query in queries if finished[query] <= repeat])
            finished, asked = self._times_finished(window), {attempt.query for attempt in attempts}
            twins = {query: replace(query, kind="pages", ad_type=ANY_TYPE) for query in queries}
            due = dict.fromkeys(twin for query, twin in twins.items() if query in asked or not finished[twin])
            return attempts + self._pull_slices(window, due)

    @contextmanager
    def _holding(self, window: Window) -> Iterator[None]:
        with self.study.lock(f"pull-{window.key}"):
            enter_what_was_left(self.study, window)
            yield

    def _times_finished(self, window: Window) -> Counter[Query]:
        return Counter(made.query for made in self.plan().attempts if made.window == window and made.is_finished)

    def _pull_slices(self, window: Window, queries: Iterable[Query], first_look: bool = False) -> list[Attempt]:
        """Those that failed with no page wait for the others, since one that is refused again stops the run."""
        latest = self.plan().latest
        lasts = {query: latest.get((window, query)) for query in queries}
        failed = {query: last for query, last in lasts.items() if last and not (last.pages or last.is_paused)}
        others = {query: last for query, last in lasts.items() if query not in failed}
        return [*self._side_by_side(window, others, first_look), *self._side_by_side(window, failed, first_look)]

    def _side_by_side(self, window: Window, lasts: Mapping[Query, Attempt | None], first_look: bool) -> list[Attempt]:
        pulls: dict[Query, SlicePull] = {}
        turns = deque(query for query, last in lasts.items() if not (first_look and has_had_first_look(last)))
        fruitless, cause, entered_at = 0, STOPPED, self.client.calls
        try:
            while turns:
                if (query := turns.popleft()) not in pulls:
                    if fruitless >= _FRUITLESS_IN_A_ROW:
                        continue
                    pulls[query] = SlicePull(self.study, self.client, self.run_id, query, window, lasts[query])
                pull = pulls[query]
                if self._take_turn(pull) and not (first_look and _is_long(pull.pages)):
                    turns.append(query)
                fruitless = 0 if pull.pages else fruitless + 1
                if self.client.calls - entered_at >= min(self.client.settings.calls_per_hour, _MOST_UNENTERED_CALLS):
                    _enter(pulls.values(), PAUSED)  # So that a build during the wait for the next hour has them.
                    entered_at = self.client.calls
            cause = PAUSED
        except CallsSpentError:
            cause = PAUSED
        finally:  # Also after an interrupt.
            _enter(pulls.values(), cause)
        return [pull.entered for pull in pulls.values() if pull.entered]

    def _take_turn(self, pull: SlicePull) -> bool:
        """Goes on until the slice has one more page. False if that is all for now."""
        pages_before = len(pull.pages)
        try:
            while not pull.has_ended and len(pull.pages) == pages_before:
                pull.advance()
        except OutageError as error:
            pull.enter(str(error))
            return False
        except StopError as error:
            if pull.pages or not isinstance(error, AccessError):
                pull.enter(str(error).rstrip("."))
            pull.unentered_calls = 0  # A refused token is no attempt at the slice.
            raise
        if pull.has_ended:
            pull.enter()
        return not pull.has_ended


def _enter(pulls: Iterable[SlicePull], cause: str) -> None:
    for pull in pulls:
        if pull.unentered_calls:
            pull.enter(cause)


@contextmanager
def open_puller(
    study: Study,
    settings: CollectSettings,
    access: Access,
    announce: Callable[[str], None],
    run_id: str,
    clock: Clock | None = None,
    max_calls: int | None = None,
) -> Iterator[Puller]:
    budget = Budget(study, settings.calls_per_hour, announce, clock or Clock())
    with closing(Client(access, settings, budget, max_calls)) as client:
        yield Puller(study, client, run_id)
