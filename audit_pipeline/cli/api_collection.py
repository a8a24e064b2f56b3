"""What `init`, `collect` and `terms` do."""

from collections import Counter
from datetime import date
from typing import Any

import click

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.cli.pulls import pull_windows, report_attempts
from audit_pipeline.cli.terminal import print_table, say
from audit_pipeline.cli.workflow import build_and_summarise, build_stale
from audit_pipeline.enrich import further_queries
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import locked_build
from audit_pipeline.raw.api import template
from audit_pipeline.raw.api.access import TOKEN_VARIABLE, environment_access
from audit_pipeline.raw.api.coverage import limits_on
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.settings import CollectSettings, collect_settings, required_settings
from audit_pipeline.raw.api.window_checks import WINDOW_CHECKS
from audit_pipeline.raw.api.windows import Window, archive_day, windows_between
from audit_pipeline.raw.inbox import inbox_folder
from audit_pipeline.skew.plan import register_plan
from audit_pipeline.skew.settings import CONFIG_TEMPLATE
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted, percent, printable

_FAULTS_SHOWN = 20


def init(study: Study, given: dict[str, Any], force: bool) -> None:
    section = template.starter_section(given)
    if template.has_own_queries(study.create()) and not force:
        raise AuditError(f"{study.config} already has a [collect] section. Edit it, or replace it with --force.")
    settings = template.write_section(study, section, "" if "analysis" in study.settings() else CONFIG_TEMPLATE)
    register_plan(study)
    inbox_folder(study).mkdir(exist_ok=True)
    _warn(settings, settings.windows()[1:])  # The first window nearly always reaches back past a year.
    click.echo(printable(str(study.config)))
    say(
        f"Queries: {len(settings.queries):,}, over {counted(len(settings.windows()), settings.partition)}. Read the "
        f"file, try `adaudit collect --dry-run`, and then set {TOKEN_VARIABLE} and run `adaudit collect`."
    )


def dry_run(study: Study, start: date | None, end: date | None, again: bool) -> None:
    settings, windows = _request(study, start, end)
    plan = Plan(settings, read_ledger(study))
    due = Counter(query for window in windows for query in (settings.queries if again else plan.due(window)))
    rows = [(each.kind, each.country, each.ad_type, each.subject, f"{due[each]:,}") for each in settings.queries]
    print_table(("Kind", "Country", "Ad type", "Asks for", "Windows to pull"), rows, [*[False] * 4, True])
    span = Window(windows[0].start, windows[-1].end)
    click.echo(
        f"\n{counted(len(windows), 'window')}, {span}. At least {counted(due.total(), 'call')}: one for each slice, "
        f"and one more for each {settings.page_size:,} ads in it or part of that. "
        f"The budget is {settings.calls_per_hour:,} an hour."
    )


def collect(study: Study, start: date | None, end: date | None, again: bool, check_categories: bool) -> bool:
    """False if a slice is incomplete. What was pulled is still built."""
    settings, windows = _request(study, start, end)
    if settings.stand_in is None:
        environment_access()
    pull_windows(study, settings, windows, again=again)
    plan = Plan(settings, read_ledger(study))
    faults = [
        f"{window}: {fault}"
        for window in windows
        for check in WINDOW_CHECKS
        for fault in check.faults(study, plan, window)
    ]
    try:
        if check_categories:
            faults += _check_categories(study)
        build_and_summarise(study)
    finally:
        for fault in faults[:_FAULTS_SHOWN]:
            say(f"Error: incomplete: {fault}")
        if faults:
            say(f"The results have {counted(len(faults), 'gap')}. Run the same command again to pull only those.")
    return not faults


def print_suggestions(study: Study, most: int) -> None:
    known = [query.search_terms for query in collect_settings(study.open()).queries if query.search_terms]
    build_stale(study)
    with locked_build(study, STEPS) as build:
        ads = build.read("ads", ["ad_id", "page_id", "text", "is_synthetic"])
        ads = ads.join(build.read("ad_labels", ["ad_id", "label"]), on="ad_id")
    found = further_queries.suggest_terms(ads, known, most)
    if found.is_empty():
        raise AuditError(
            f"There is no term to suggest yet. One needs {further_queries.LEAST_ADVERTISERS} advertisers of one class."
        )
    if ads["is_synthetic"].any():
        say("Synthetic data: these terms come from generated ads.")
    rows = [(label, term, f"{count:,}", percent(share)) for label, term, count, share in found.iter_rows()]
    print_table(("Class", "Term", "Advertisers", "Of all who use it"), rows, [False, False, True, True])
    say(f"Add those that fit to `terms` in {study.config}, and run `adaudit collect`.")


def _request(study: Study, start: date | None, end: date | None) -> tuple[CollectSettings, list[Window]]:
    settings = required_settings(study)
    first, last = start or settings.start, end or settings.end or date.max
    if first > date.today():
        raise AuditError(f"{first} is in the future, so there is no window to pull.")
    if last < first:
        raise AuditError(f"{last} is before {first}. Give both --from and --to.")
    windows = windows_between(min(first, archive_day()), min(last, archive_day()), settings.partition)
    _warn(settings, windows)
    return settings, windows


def _warn(settings: CollectSettings, windows: list[Window]) -> None:
    for limit in limits_on(settings, windows or settings.windows()):
        say(f"Note: {limit}")


def _check_categories(study: Study) -> list[str]:
    from audit_pipeline.assets.runs import run_category_checks

    build_stale(study)
    with report_attempts(study) as attempts:
        run_category_checks(study, announce=say)
    return [f"{attempt.query}: {attempt.reason}" for attempt in attempts if not attempt.is_finished]
