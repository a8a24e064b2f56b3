"""Spreads Python-bound work over the machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_WORKERS = 4


def in_order(work: Callable[..., T], tasks: Sequence[tuple[Any, ...]], *, spread: bool) -> Iterator[T]:
    """Each task's result. Starting processes takes a second, so the caller says whether there is enough to do."""
    if not spread or len(tasks) < 2:
        yield from (work(*task) for task in tasks)
        return
    from joblib import Parallel, cpu_count, delayed

    pool = Parallel(min(cpu_count(), _MOST_WORKERS, len(tasks)), return_as="generator", idle_worker_timeout=5)
    yield from pool(delayed(work)(*task) for task in tasks)
