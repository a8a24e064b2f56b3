"""Pulls windows, and says what they held."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from audit_pipeline.cli.terminal import progress_display, say
from audit_pipeline.raw.api.attempts import Attempt, read_attempts
from audit_pipeline.raw.api.settings import CollectSettings
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted


def pull_windows(
    study: Study,
    settings: CollectSettings,
    windows: list[Window],
    *,
    again: bool = False,
    max_calls: int | None = None,
    build: Callable[[], object] | None = None,
) -> None:
    with report_attempts(study), progress_display() as progress:
        from audit_pipeline.assets.runs import run_pulls

        run_pulls(study, settings, windows, progress, say, again=again, max_calls=max_calls, build=build)


@contextmanager
def report_attempts(study: Study) -> Iterator[list[Attempt]]:
    """The list is filled, and summed up for the user, when the block ends."""
    before = len(read_ledger(study))
    attempts: list[Attempt] = []
    try:
        yield attempts
    finally:
        attempts += read_attempts(read_ledger(study)[before:])
        if attempts:
            statuses = Counter(attempt.status for attempt in attempts)
            calls = counted(sum(attempt.calls for attempt in attempts), "call")
            tally = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
            say(f"Pulled {counted(len(attempts), 'slice')} in {calls}: {tally}.")
            if statuses["empty"]:
                say("An empty slice means that the API returned no ad. It does not show that none ran.")
    if not attempts:
        say("Nothing was left to pull.")
