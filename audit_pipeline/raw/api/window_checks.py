"""What must hold for a window to count as pulled.

A backfill starts a process for each window, and loading Great Expectations would double its cost. So these are plain
functions, and the same slices go through the gate in `api_slices`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from audit_pipeline.raw.api.attempts import Page
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.raw.register import registered_sources
from audit_pipeline.raw.store import is_intact, read_raw
from audit_pipeline.raw.tokens import remove_tokens
from audit_pipeline.storage.study import Study


@dataclass(frozen=True)
class WindowCheck:
    name: str
    description: str
    faults: Callable[[Study, Plan, Window], list[str]]


def _unfinished(_: Study, plan: Plan, window: Window) -> list[str]:
    return [f"{query}: {reason}" for query, reason in plan.unfinished(window).items()]


def _damaged(study: Study, plan: Plan, window: Window) -> list[str]:
    damaged = [page.sha256 for page in _pages(plan, window) if not is_intact(study, page.sha256)]
    sources = registered_sources(plan.ledger) if damaged else {}
    in_use = [sha256 for sha256 in damaged if sha256 not in sources or sources[sha256].status == "active"]
    return [f"page {sha256[:12]} is missing or has changed; pull the window with --again" for sha256 in in_use]


def _with_tokens(study: Study, plan: Plan, window: Window) -> list[str]:
    hashes = (page.sha256 for page in _pages(plan, window))
    return [
        f"page {sha256[:12]} holds a token" for sha256 in hashes if remove_tokens(read_raw(study, sha256) or b"")[1]
    ]


def _pages(plan: Plan, window: Window) -> Iterator[Page]:
    return (page for attempt in plan.latest_in(window) for page in attempt.pages)


EVERY_QUERY_FINISHED = WindowCheck(
    "every_query_finished",
    "Each query now in study.toml was paged to its end, or sampled, over this window.",
    _unfinished,
)
WINDOW_CHECKS = (
    EVERY_QUERY_FINISHED,
    WindowCheck("stored_intact", "Each stored page still has its SHA-256.", _damaged),
    WindowCheck("no_token", "No stored page holds an access token.", _with_tokens),
)
