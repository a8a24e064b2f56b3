"""The order of a collection over many windows: a first look at each, and then each to its end, building on the way."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from audit_pipeline.errors import AuditError
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.raw.api.attempts import Attempt, calls_in, read_attempts
from audit_pipeline.raw.api.budget import calls_left
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.pulling import has_had_first_look
from audit_pipeline.raw.api.settings import CollectSettings
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study

_PULLING = "Pulling windows"
_FRUITLESS_WINDOWS = 4
_MOST_HOURS_BETWEEN_BUILDS = 12


@dataclass(frozen=True)
class Visit:
    """One run over one window, with the options of `Puller.pull_window`."""

    window: Window
    options: dict[str, Any]


def spread_out(windows: Sequence[Window]) -> list[Window]:
    """The newest, the oldest, and then the middle of each gap, so that any first few span the period."""
    ordered = sorted(windows)
    places, gaps = [len(ordered) - 1, 0][: len(ordered)], deque([(0, len(ordered) - 1)])
    while gaps:
        low, high = gaps.popleft()
        if high - low > 1:
            places.append(middle := (low + high) // 2)
            gaps += [(middle, high), (low, middle)]
    return [ordered[place] for place in places]


def visits(
    study: Study,
    settings: CollectSettings,
    windows: Sequence[Window],
    *,
    again: bool = False,
    max_calls: int | None = None,
    build: Callable[[], object] | None = None,
    progress: Progress = no_progress,
) -> Iterator[Visit]:
    """The caller makes each visit before it asks for the next, since the ledger says what came of it."""
    plan = Plan(settings, read_ledger(study))
    since, fruitless = len(plan.ledger), 0
    points = _build_points(calls_left(study, settings.calls_per_hour), settings.calls_per_hour)
    build_at = next(points)

    def left(window: Window) -> list[Attempt | None]:
        return [plan.latest.get((window, query)) for query in plan.left(window, again=again, since=since)]

    queue = deque((window, len(windows) > 1) for window in spread_out(windows))
    while queue:
        progress(_PULLING, len(windows) - len(queue), len(windows))
        window, first_look = queue.popleft()
        lasts, spent, entries = left(window), calls_in(plan.ledger[since:]), len(plan.ledger)
        if lasts and first_look and all(map(has_had_first_look, lasts)):
            queue.append((window, False))
            continue
        if lasts and max_calls is not None and spent >= max_calls:
            break
        if lasts and build and spent >= build_at:
            build()
            build_at = next(point for point in points if point > spent)
        limit = min(filter(None, (max_calls, build_at if build else None)), default=None)
        yield Visit(window, {"again": again, "since": since, "first_look": first_look, "max_calls": limit})
        plan = Plan(settings, read_ledger(study))
        lasts, made = left(window), read_attempts(plan.ledger[entries:])
        if lasts and limit and calls_in(plan.ledger[since:]) >= limit:
            queue.appendleft((window, first_look))
        elif first_look and any(last and last.bookmark for last in lasts):
            queue.append((window, False))
        if any(attempt.pages for attempt in made):
            fruitless = 0
        elif failed := [attempt for attempt in made if not attempt.is_paused]:
            fruitless += 1
            if fruitless == _FRUITLESS_WINDOWS and queue:
                raise AuditError(f"{fruitless} windows in a row gave no page: {failed[-1].reason}. Try again later.")
    progress(_PULLING, len(windows), len(windows))


def _build_points(calls_now: int, calls_per_hour: int) -> Iterator[int]:
    """After how many calls to build: before the first wait for the budget, and then ever less often."""
    calls, hours = calls_now or calls_per_hour, 1
    while True:
        yield calls
        calls, hours = calls + hours * calls_per_hour, min(2 * hours, _MOST_HOURS_BETWEEN_BUILDS)
