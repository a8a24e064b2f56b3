"""What `changes` does."""

import json
from datetime import datetime
from itertools import groupby
from operator import itemgetter

import click

from audit_pipeline.cli.terminal import say
from audit_pipeline.errors import AuditError
from audit_pipeline.monitor import history
from audit_pipeline.monitor.update import update_history
from audit_pipeline.monitor.webhook import WEBHOOK_VARIABLE, post_alerts, webhook_url
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted, printable, printable_json


def print_changes(study: Study, since: datetime, as_json: bool, post: bool) -> None:
    url = webhook_url() if post else None
    if post and not url:
        raise AuditError(f"--post needs the webhook's address in {WEBHOOK_VARIABLE}.")
    whole = update_history(study.open())
    if not whole and history.current_findings(study) is None:
        raise AuditError(f"This release has not built {study.root} yet. Run `adaudit run`: the history starts there.")
    changes = history.changes_since(whole, since)
    if as_json:
        click.echo(printable_json(json.dumps(list(map(history.as_json, changes)), indent=2, ensure_ascii=False)))
    elif changes:
        _print_list(changes)
    else:
        click.echo(f"No lead or finding has changed since {since:%Y-%m-%d %H:%M %Z}.")
    while url and (sent := post_alerts(study, whole, url)):
        say(f"Posted {counted(sent, 'alert')}.")


def _print_list(changes: list[history.Change]) -> None:
    if any(change["is_synthetic"] for change in changes):
        click.echo("SYNTHETIC DATA: generated ads from fictional advertisers.")
    for at, together in groupby(changes, itemgetter("at")):
        click.secho(f"{at:%Y-%m-%d %H:%M} UTC", bold=True)
        for change in together:
            status = "dismissed" if change["is_dismissed"] else change["status"]
            about = change["sentence"] or f"{change['title']} ({counted(change['ads'], 'ad')})."
            is_weak = history.stands(change) and not change["is_alert"]
            doubt = " It raises no alert, since repeated looks could give such a result by chance." * is_weak
            click.echo(f"- {change['change']} {change['finding_id']} {change['kind']}, {status}. {change['detail']}")
            click.echo(printable(f"  {about}{doubt}"))
        click.echo()
    if any(change["status"] == "lead" and history.stands(change) for change in changes):
        say("A lead names nobody. `adaudit review --finding ID` shows its ads.")
