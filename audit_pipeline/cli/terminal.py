"""Messages and progress on stderr, tables on stdout. No text from a file is read as markup or as a control code."""

import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click
from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from audit_pipeline.progress import Progress
from audit_pipeline.wording import printable

_SECONDS_BETWEEN_LINES = 5
_UNBOUNDED_WIDTH = 1_000_000


def say(message: str) -> None:
    click.echo(printable(message), err=True)


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Bars in a terminal; elsewhere, a line every few seconds."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    columns = (bars.SpinnerColumn(), "{task.description}", bars.BarColumn(), bars.MofNCompleteColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        tasks: dict[str, bars.TaskID] = {}

        def report(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = display.add_task(task)
            display.update(tasks[task], completed=done, total=total, visible=done < total)

        yield report


def _progress_lines() -> Progress:
    last = time.monotonic()

    def report(task: str, done: int, total: int) -> None:
        nonlocal last
        if done == 0 or (done < total and time.monotonic() - last > _SECONDS_BETWEEN_LINES):
            say(f"{task}: {done:,} of {total:,}" if done else f"{task}...")
            last = time.monotonic()

    return report


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[bool]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header, is_numeric in zip(headers, numeric, strict=True):
        table.add_column(Text(printable(header)), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    fits = sys.stdout.isatty() and len(headers) * 8 <= shutil.get_terminal_size().columns
    Console(width=None if fits else _UNBOUNDED_WIDTH).print(table)
