"""The commands that look after a study which goes on growing."""

import sys
from datetime import UTC, datetime, timedelta

import click

from audit_pipeline.cli.options import study_option
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import quoted


def _moment(_: click.Context, __: click.Parameter, written: str | None) -> datetime:
    try:
        moment = datetime.now(UTC) - timedelta(days=7) if written is None else datetime.fromisoformat(written.strip())
    except ValueError:
        raise click.BadParameter(f"{quoted(written)} is not a date such as 2026-03-01, or 2026-03-01T09:00.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@click.command()
@click.option("--since", metavar="DATE", callback=_moment, help="A day or a time, in UTC. [default: a week ago]")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.option("--post", is_flag=True, help="Also send every alert that is waiting to $ADAUDIT_WEBHOOK_URL.")
@study_option
def changes(since: datetime, as_json: bool, post: bool, study: Study) -> None:
    """List the leads and findings that appeared, changed or went."""
    from audit_pipeline.cli.changes import print_changes

    print_changes(study, since, as_json, post)


@click.command()
@study_option
def status(study: Study) -> None:
    """Say what is collected and due, the budget left, and whether the daemon is alive."""
    from audit_pipeline.cli.status import print_status

    print_status(study)


@click.command()
@click.option("--offline", is_flag=True, help="Do not spend one call on trying the token.")
@study_option
def doctor(offline: bool, study: Study) -> None:
    """Check the settings, the token, the disk and the coverage, and name the next step."""
    from audit_pipeline.cli.doctor import examine

    if not examine(study, offline):
        sys.exit(1)


COMMANDS: tuple[click.Command, ...] = (changes, status, doctor)
