"""What `doctor` does: each check gives what it found, or raises what is wrong with the step that mends it."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial

import click

from audit_pipeline.assets.observed import check_settings
from audit_pipeline.cli.status import due_slices, is_behind
from audit_pipeline.deployment import deployment
from audit_pipeline.errors import AuditError
from audit_pipeline.monitor.heartbeat import last_heartbeat
from audit_pipeline.monitor.history import read_history
from audit_pipeline.monitor.webhook import WEBHOOK_VARIABLE, read_posted, webhook_url
from audit_pipeline.raw.api.access import TOKEN_VARIABLE, environment_access
from audit_pipeline.raw.api.budget import calls_left
from audit_pipeline.raw.api.client import CallsSpentError
from audit_pipeline.raw.api.coverage import limits_on
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.pulling import open_puller
from audit_pipeline.raw.api.replies import CallError
from audit_pipeline.raw.api.settings import collect_settings, required_settings
from audit_pipeline.raw.api.windows import Window, archive_day
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted, listed, printable

Results = Iterator[tuple[str, str]]

_OK, _NOTE, _FAULT = "ok", "note", "FAULT"
_LEAST_FREE_BYTES = 500e6


def examine(study: Study, offline: bool) -> bool:
    """False if a fault was found."""
    faults = _run("Settings", _settings, study)
    others: dict[str, Callable[[Study], Results]] = {
        "Token": partial(_token, offline=offline, is_sound=not faults),
        "Disk": _disk,
        **({} if faults else {"Coverage": _coverage}),
        "Alerts": _alerts,
    }
    faults += [fault for heading, check in others.items() for fault in _run(heading, check, study)]
    click.echo(printable(f"\nNext step: {faults[0] if faults else _next_step(study)}"))
    return not faults


def _run(heading: str, check: Callable[[Study], Results], study: Study) -> list[str]:
    try:
        results = list(check(study))
    except (AuditError, OSError) as error:
        results = [(_FAULT, str(error))]
    for verdict, text in results:
        click.echo(printable(f"{verdict:<7}{heading + ':':<10}{text}"))
    return [text for verdict, text in results if verdict == _FAULT]


def _settings(study: Study) -> Results:
    if not study.config.exists():
        raise AuditError(f"There is no study in {study.root}. Run `adaudit init --country CC`, or `adaudit run FILE`.")
    check_settings(study)
    deployment()
    if collect_settings(study).countries:
        required_settings(study)
    yield _OK, f"{study.config.name} is valid, and the ledger is whole."


def _token(study: Study, offline: bool, is_sound: bool) -> Results:
    settings = collect_settings(study) if is_sound else None
    if settings and (not settings.queries or settings.stand_in is not None):
        yield _OK, "None is needed, since the study asks nothing of Meta."
        return
    access = environment_access()
    if offline or not settings or study.is_read_only or not calls_left(study, settings.calls_per_hour):
        yield _NOTE, f"{TOKEN_VARIABLE} is set, and was not tried."
        return
    smallest = settings.model_copy(update={"page_size": 1})
    with open_puller(study, smallest, access, lambda _: None, "doctor", max_calls=1) as puller:
        try:
            puller.client.page(settings.queries[0], Window(archive_day(), archive_day()), None)
        except (CallsSpentError, CallError):
            raise AuditError(
                f"{access.url} is busy or cannot be reached. Check the connection, and run `adaudit doctor` again."
            ) from None
    yield _OK, f"{access.url} accepted it."


def _disk(study: Study) -> Results:
    """A build writes its tables and the database beside the old ones."""
    folder = next(path for path in (study.root, *study.root.parents) if path.exists())
    if study.is_read_only:
        raise AuditError(f"{study.root} cannot be written. Change its permissions, or work on a copy.")
    built = sum(path.stat().st_size for path in (study.database, *study.derived.glob("tables/*/*")) if path.is_file())
    free, needed = shutil.disk_usage(folder).free, built + _LEAST_FREE_BYTES
    if free < needed:
        raise AuditError(
            f"{free / 1e9:,.1f} GB is free in {folder}. Make room: a build may need {needed / 1e9:,.1f} GB."
        )
    yield _OK, f"{free / 1e9:,.1f} GB is free."


def _coverage(study: Study) -> Results:
    plan = Plan(settings := collect_settings(study), read_ledger(study))
    if not settings.queries:
        yield _OK, "The study holds imported files only. `adaudit init` adds queries."
        return
    windows = settings.windows()
    notes = limits_on(settings, windows[1:] or windows)  # The first window nearly always reaches back past a year.
    controlled = {query.country for query in settings.queries if query.kind == "control"}
    if lacking := [country for country in settings.countries if country not in controlled]:
        notes.append(f"No query finds ordinary ads to compare with in {listed(lacking)}. Add control_terms.")
    attempts = [attempt for window in windows for attempt in plan.latest_in(window)]
    if gaps := [attempt for attempt in attempts if not attempt.is_finished]:
        notes.append(f"Incomplete: {counted(len(gaps), 'slice')}, the last because of this: {gaps[-1].reason}.")
    fruitful = {attempt.query for attempt in attempts if attempt.status != "empty"}
    for query in dict.fromkeys(attempt.query for attempt in attempts if attempt.query not in fruitful):
        notes.append(f"The {query} has returned no ad.")
    yield from ((_NOTE, note) for note in notes)
    if not notes:
        yield _OK, f"The archive covers {listed(settings.countries)} in this period, and each has a control."


def _alerts(study: Study) -> Results:
    read_history(study)
    if not webhook_url():
        yield _OK, f"They go to the feed only. Set {WEBHOOK_VARIABLE} to have them posted."
    elif fault := read_posted(study).fault:
        yield _NOTE, f"At the last try, the webhook {fault}."
    else:
        yield _OK, f"{WEBHOOK_VARIABLE} is a usable address. Nothing was posted to it."


def _next_step(study: Study) -> str:
    plan = Plan(collect_settings(study), read_ledger(study))
    is_watched = (heartbeat := last_heartbeat(study)) and heartbeat.is_alive
    if plan.settings.queries and not plan.attempts:
        return "Run `adaudit collect --estimate` to learn the cost, and then `adaudit collect`."
    if not any(entry["kind"] in ("import", "pull") for entry in plan.ledger):
        return "Run `adaudit run FILE` to import ads, or `adaudit init --country CC` to collect them."
    if plan.settings.queries and (due := due_slices(plan)):
        return f"Run `adaudit collect`, to pull {counted(due, 'slice')}."
    if is_behind(study, plan.ledger):
        return "Run `adaudit run`, to bring the results up to date."
    if plan.settings.queries and not plan.settings.end and not is_watched:
        return "Run `adaudit ui` and leave it on, to pull what is new."
    return f"Read {study.report}, or run `adaudit changes`."
