"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a task's name, the units done, and the units in all."""


def no_progress(task: str, done: int, total: int) -> None:
    """Report nothing."""
