"""Drafts the steps of a run before their turn, so that no core waits while Dagster keeps its books."""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor

from audit_pipeline.gate.draft import Draft
from audit_pipeline.gate.step import Step
from audit_pipeline.progress import Progress

_THREADS = 2


class Ahead:
    def __init__(self, selected: Iterable[Step], draft: Callable[[Step, Progress], Draft], progress: Progress) -> None:
        self._unpublished = {step.name: step for step in selected}
        self._unstarted = {name: step for name, step in self._unpublished.items() if step.may_run_ahead}
        self._draft, self._progress = draft, progress
        self._drafts: dict[str, Future[Draft]] = {}
        self._pool = ThreadPoolExecutor(_THREADS)
        self._is_stopped = False

    def follow(self, published: str) -> None:
        """Starts each step whose inputs this run has no more to change."""
        self._unpublished.pop(published, None)
        for name, step in list(self._unstarted.items()):
            if self._unpublished.keys().isdisjoint(step.inputs):
                self._drafts[name] = self._pool.submit(self._draft, self._unstarted.pop(name), self._report)

    def take(self, name: str) -> Draft | None:
        """None if the step was not begun, or failed. Its turn then shows why, as it would have without this."""
        self._unstarted.pop(name, None)
        future = self._drafts.pop(name, None)
        return future.result() if future and not future.exception() else None

    def stop(self) -> None:
        """Returns once nothing writes to the study any more. A long step ends at its next report of progress."""
        self._is_stopped = True
        self._pool.shutdown(cancel_futures=True)

    def _report(self, task: str, done: int, total: int) -> None:
        if self._is_stopped:
            raise CancelledError
        self._progress(task, done, total)
