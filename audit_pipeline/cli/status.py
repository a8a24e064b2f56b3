"""What `status` does. It reads the ledger and the last results, and makes no call."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

import click

from audit_pipeline.evidence.builds import DATABASE, ledger_behind, published_assets
from audit_pipeline.evidence.integrity import changed_config
from audit_pipeline.monitor.heartbeat import last_heartbeat
from audit_pipeline.monitor.history import latest_changes, stands
from audit_pipeline.monitor.update import update_history
from audit_pipeline.monitor.webhook import read_posted, unposted
from audit_pipeline.raw.api.budget import calls_left
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.settings import collect_settings
from audit_pipeline.raw.register import registered_sources
from audit_pipeline.storage.ledger import Entry, read_ledger, without_builds
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted, listed, printable


def print_status(study: Study) -> None:
    plan = Plan(collect_settings(study.open()), read_ledger(study))
    sources = [source for source in registered_sources(plan.ledger).values() if source.status == "active"]
    if any(source.is_synthetic for source in sources):
        click.echo("SYNTHETIC DATA: generated ads from fictional advertisers.")
    lines = (
        ("Study", f"{study.root}, with {counted(len(sources), 'source')}."),
        *_collection(study, plan),
        ("Built", _last_build(study, plan.ledger)),
        *_findings(study),
        ("Daemon", daemon_state(study)),
    )
    for heading, text in lines:
        click.echo(printable(f"{heading + ':':<11}{text}"))


def due_slices(plan: Plan) -> int:
    return sum(len(plan.due(window)) for window in plan.settings.windows())


def is_behind(study: Study, ledger: list[Entry]) -> bool:
    """Whether the record has changed since the database was built."""
    assets = published_assets(ledger)
    later = without_builds(ledger[len(ledger_behind(ledger, assets)) :])
    return bool(not assets or not study.database.exists() or later or changed_config(study, assets))


def daemon_state(study: Study) -> str:
    heartbeat = last_heartbeat(study)
    if heartbeat and heartbeat.is_alive:
        return f"Alive.{' Its last pull failed: `adaudit doctor` may say why.' * heartbeat.has_failed_pull}"
    since = f", and last seen on {_time(datetime.fromtimestamp(heartbeat.at, UTC))}" if heartbeat else ""
    return f"Not running{since}. `adaudit ui` starts it."


def _collection(study: Study, plan: Plan) -> Iterator[tuple[str, str]]:
    settings, windows = plan.settings, plan.settings.windows()
    if not settings.queries:
        yield "Collected", "Nothing is due from the API, and no budget is used: the study has no query."
        return
    statuses = Counter(attempt.status for window in windows for attempt in plan.latest_in(window))
    every = counted(len(windows) * len(settings.queries), "slice")
    parts = listed([f"{number:,} {status}" for status, number in sorted(statuses.items())])
    last = max((attempt.ended_at for attempt in plan.attempts), default=None)
    told = f"{f': {parts}' * bool(parts)}.{f' The last pull was on {_time(last)}.' if last else ''}"
    yield "Collected", f"{statuses.total():,} of {every}, over {counted(len(windows), settings.partition)}{told}"
    if due := [window for window in windows if plan.due(window)]:
        span = f"{counted(len(due), 'window')}, from {due[0].start} to {due[-1].end}"
        yield "Due", f"{counted(due_slices(plan), 'slice')} in {span}. `adaudit collect` pulls them."
    else:
        yield "Due", "Nothing."
    if countries := sorted({query.country for window in plan.begun for query in plan.unfinished(window)}):
        yield "Waiting", f"New alerts on tested findings in {listed(countries)} wait until their slices are finished."
    left = calls_left(study, settings.calls_per_hour)
    yield "Budget", f"{left:,} of {counted(settings.calls_per_hour, 'call')} left in this hour."


def _last_build(study: Study, ledger: list[Entry]) -> str:
    outcome = next((entry["outcome"] for entry in reversed(ledger) if entry["kind"] == "build"), "passed")
    if not study.is_read_only and study.is_locked("build"):
        step = " A build is under way."
    elif outcome != "passed":
        step = f" The last build {'failed' if outcome == 'failed' else 'was interrupted'}: run `adaudit run`."
    else:
        step = " It is out of date: run `adaudit run`." * is_behind(study, ledger)
    if not (assets := published_assets(ledger)):
        return f"Not yet.{step * (outcome != 'passed')}"
    ads = counted(assets["ads"].build["built"]["ads"]["rows"], "ad")
    return f"{ads}, on {_time(datetime.fromisoformat(assets[DATABASE].build['at']))}.{step}"


def _findings(study: Study) -> Iterator[tuple[str, str]]:
    if history := update_history(study):
        found = Counter(change["status"] for change in latest_changes(history).values() if stands(change))
        counts = f"{found['confirmed']:,} confirmed, and {counted(found['lead'], 'lead')}"
        yield "Findings", f"{counts}. The last change was on {_time(history[-1]['at'])}: see `adaudit changes`."
    posted = read_posted(study)
    if posted.alert_ids or posted.fault:
        counts = f"{len(posted.alert_ids):,} posted, and {len(unposted(history, posted)):,} waiting."
        yield "Alerts", f"{counts}{f' The webhook {posted.fault}.' * bool(posted.fault)}"


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d at %H:%M} UTC"
