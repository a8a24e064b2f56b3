"""What `collect` does."""

import uuid
from collections.abc import Sequence
from datetime import date

import click

from audit_pipeline.cli.pulls import pull_windows, report_attempts
from audit_pipeline.cli.terminal import print_table, say
from audit_pipeline.cli.workflow import build_and_summarise, build_stale
from audit_pipeline.errors import AuditError
from audit_pipeline.raw.api.access import environment_access
from audit_pipeline.raw.api.attempts import calls_in, read_attempts
from audit_pipeline.raw.api.coverage import limits_on
from audit_pipeline.raw.api.estimate import Cost, estimate_costs
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.pulling import open_puller
from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.api.settings import CollectSettings, required_settings
from audit_pipeline.raw.api.window_checks import WINDOW_CHECKS
from audit_pipeline.raw.api.windows import Window, archive_day, windows_between
from audit_pipeline.standin.demo import study_access
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted

_FAULTS_SHOWN = 20
_QUERY_HEADERS = ("Kind", "Country", "Ad type", "Asks for", "Windows to pull")


def dry_run(study: Study, start: date | None, end: date | None, again: bool) -> None:
    settings, windows = _request(study, start, end)
    due = Plan(settings, read_ledger(study)).windows_left(windows, again=again)
    print_table(_QUERY_HEADERS, [_query_cells(query, len(due[query])) for query in due], [*[False] * 4, True])
    span, slices = Window(windows[0].start, windows[-1].end), sum(map(len, due.values()))
    click.echo(
        f"\n{counted(len(windows), 'window')}, {span}. At least {counted(slices, 'call')}: one for each slice, "
        f"and one more for each {settings.page_size:,} ads in it, which can make it a hundred times as many. "
        f"The budget is {settings.calls_per_hour:,} an hour. `adaudit collect --estimate` finds out the real cost."
    )


def estimate(study: Study, start: date | None, end: date | None, again: bool, max_calls: int | None) -> None:
    settings, windows = _request(study, start, end)
    with (
        study_access(settings) as access,
        open_puller(study, settings, access, say, uuid.uuid4().hex, max_calls=max_calls) as puller,
    ):
        costs = estimate_costs(puller.client, puller.plan().windows_left(windows, again=again))
    if puller.client.is_synthetic:
        click.echo("SYNTHETIC DATA: these are the costs of generated ads.")
    rows = [(*_query_cells(cost.query, cost.windows), *_ranges([cost], settings)) for cost in costs]
    print_table((*_QUERY_HEADERS, "Calls", "Hours"), rows, [*[False] * 4, *[True] * 3])
    calls, hours = _ranges(costs, settings)
    click.echo(
        f"\nIn all, {calls} calls: {hours} hours at {settings.calls_per_hour:,} calls an hour. This counts one day of "
        f"each query, which took {counted(puller.client.calls, 'call')}, and it leaves out retries."
    )
    if any(cost.most_calls is None for cost in costs):
        click.echo("A query with no upper end could not be counted to the end of its day.")


def collect(
    study: Study, start: date | None, end: date | None, again: bool, check_categories: bool, max_calls: int | None
) -> bool:
    """False if a slice is incomplete. What was pulled is built, whatever stops the pulling."""
    settings, windows = _request(study, start, end)
    if settings.stand_in is None:
        environment_access()
    since = len(read_ledger(study))

    def calls_left() -> int | None:
        return None if max_calls is None else max_calls - calls_in(read_ledger(study)[since:])

    try:
        pull_windows(study, settings, windows, again=again, max_calls=max_calls, build=lambda: _build_so_far(study))
        faults = _check_categories(study, calls_left()) if check_categories else []
    except (AuditError, KeyboardInterrupt):
        if any(attempt.pages for attempt in read_attempts(read_ledger(study)[since:])):
            say("The collection has stopped. Building a report of what it brought; Ctrl-C skips that.")
            _build_so_far(study, summarise=True)
        raise
    plan = Plan(settings, read_ledger(study))
    faults += [
        f"{window}: {fault}"
        for window in windows
        for check in WINDOW_CHECKS
        for fault in check.faults(study, plan, window)
    ]
    left = sum(len(plan.left(window, again=again, since=since)) for window in windows)
    is_cut_short = (calls := calls_left()) is not None and calls <= 0 and (left > 0 or check_categories)
    try:
        build_and_summarise(study)
    finally:
        if is_cut_short:
            work = (
                f"{left:,} of {counted(len(windows) * len(settings.queries), 'slice')}" if left else "category checks"
            )
            say(f"Stopped at --max-calls {max_calls}, with {work} left to pull. Run `adaudit collect` to go on.")
        elif faults:
            for fault in faults[:_FAULTS_SHOWN]:
                say(f"Error: incomplete: {fault}")
            say(f"The results have {counted(len(faults), 'gap')}. Run the same command again to pull only those.")
    return not (faults or is_cut_short)


def warn_of_limits(settings: CollectSettings, windows: list[Window]) -> None:
    for limit in limits_on(settings, windows or settings.windows()):
        say(f"Note: {limit}")


def _request(study: Study, start: date | None, end: date | None) -> tuple[CollectSettings, list[Window]]:
    settings = required_settings(study)
    first, last = start or settings.start, end or settings.end or date.max
    if first > date.today():
        raise AuditError(f"{first} is in the future, so there is no window to pull.")
    if last < first:
        raise AuditError(f"{last} is before {first}. Give both --from and --to.")
    windows = windows_between(min(first, archive_day()), min(last, archive_day()), settings.partition)
    warn_of_limits(settings, windows)
    return settings, windows


def _query_cells(query: Query, windows: int) -> tuple[str, ...]:
    return query.kind, query.country, query.ad_type, query.subject, f"{windows:,}"


def _ranges(costs: Sequence[Cost], settings: CollectSettings) -> tuple[str, str]:
    """Of calls, and of hours."""
    least, rate = sum(cost.least_calls for cost in costs), settings.calls_per_hour
    if any(cost.most_calls is None for cost in costs):
        return f"{least:,} or more", f"{least / rate:,.1f} or more"
    most = sum(cost.most_calls or 0 for cost in costs)
    return f"{least:,} to {most:,}", f"{least / rate:,.1f} to {most / rate:,.1f}"


def _build_so_far(study: Study, summarise: bool = False) -> None:
    """A failed build must neither end a collection nor hide why it ended."""
    try:
        if summarise:
            build_and_summarise(study)
        elif build_stale(study):
            say(f"Built a report of the ads so far: {study.report}")
    except AuditError as error:
        say(f"Error: the ads so far could not be built: {error}")


def _check_categories(study: Study, max_calls: int | None) -> list[str]:
    from audit_pipeline.assets.runs import run_category_checks

    if max_calls is not None and max_calls <= 0:
        return []
    build_stale(study)
    with report_attempts(study) as attempts:
        run_category_checks(study, announce=say, max_calls=max_calls)
    return [f"{attempt.query}: {attempt.reason}" for attempt in attempts if not attempt.is_finished]
