"""The commands that fill a study without files."""

import sys
from collections.abc import Callable
from datetime import date
from typing import Any

import click

from audit_pipeline.cli.options import study_option
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.study import Study

_Command = Callable[..., None]


def _as_setting(key: str) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """Holds a flag to the rules of this setting in study.toml."""

    def check(_: click.Context, __: click.Parameter, value: Any) -> Any:
        from audit_pipeline.raw.api.settings import CollectSettings
        from audit_pipeline.storage.settings import validated

        if value in (None, ()):
            return None
        try:
            checked = getattr(validated(CollectSettings, {key: value}, ""), key)
        except AuditError as error:
            raise click.BadParameter(str(error).removeprefix(f" {key}: ")) from None
        return list(value) if key == "terms" else checked  # Terms go into the file as typed.

    return check


def _option(flag: str, key: str, metavar: str, help: str, **options: Any) -> Callable[[_Command], _Command]:
    return click.option(flag, key, metavar=metavar, help=help, callback=_as_setting(key), **options)


@click.command()
@click.option("--seed", default=0, show_default=True, help="Another seed gives other ads with the same skews.")
@study_option
def demo(seed: int, study: Study) -> None:
    """Run the whole job on synthetic ads with planted skews, pulled from a local stand-in for the API."""
    from audit_pipeline.cli import workflow

    workflow.demo(study, seed)


@click.command()
@_option(
    "--country", "countries", "CC", "A country whose ads to collect. Repeat for more.", multiple=True, required=True
)
@click.option(
    "--class",
    "categories",
    type=click.Choice(["housing", "employment", "credit"], case_sensitive=False),
    multiple=True,
    help="Collect this class only. Repeat for two. [default: all three]",
)
@_option(
    "--terms", "terms", "[CC=]TEXT", "Words that an ad must all hold, in one country or all. Repeat it.", multiple=True
)
@_option("--page-id", "page_ids", "ID", "A page whose ads to collect. Repeat for more.", multiple=True)
@_option("--from", "start", "DATE", "The first day to offer for backfills. [default: a year ago]")
@_option("--partition", "partition", "SIZE", "day, week, month or quarter. [default: week]")
@click.option("--force", is_flag=True, help="Replace the study's queries. What was pulled is kept.")
@study_option
def init(study: Study, force: bool, **given: Any) -> None:
    """Write a commented study.toml for collecting from the Ad Library API.

    A country with no --terms takes starter terms in its languages, unless --page-id is given.
    """
    from audit_pipeline.cli import api_collection

    api_collection.init(study, {key: value for key, value in given.items() if value}, force)


@click.command()
@_option("--from", "start", "DATE", "Pull from the window that holds this day. [default: the study's start]")
@_option("--to", "end", "DATE", "Pull up to the window that holds this day. [default: the study's end, or today]")
@click.option("--again", is_flag=True, help="Also pull the slices that are finished.")
@click.option("--check-categories", is_flag=True, help="Then ask, page by page, for ads that no category has returned.")
@click.option("--dry-run", is_flag=True, help="Print the queries and the least number of calls, and make none.")
@click.option("--estimate", is_flag=True, help="Spend a few calls to give a range of calls and hours for each query.")
@click.option("--max-calls", type=click.IntRange(1), metavar="N", help="Stop after this many calls, and build.")
@study_option
def collect(
    start: date | None,
    end: date | None,
    again: bool,
    check_categories: bool,
    dry_run: bool,
    estimate: bool,
    max_calls: int | None,
    study: Study,
) -> None:
    """Pull delivery windows from the Ad Library API, and build.

    The token comes from META_ACCESS_TOKEN. Run it again to resume: no stored page is paid for twice.
    """
    if start and end and end < start:
        raise click.UsageError(f"--to {end} is before --from {start}.")
    if dry_run and estimate:
        raise click.UsageError("--dry-run makes no call, and --estimate makes a few. Give one of them.")
    from audit_pipeline.cli import collect as collection

    if dry_run:
        collection.dry_run(study, start, end, again)
    elif estimate:
        collection.estimate(study, start, end, again, max_calls)
    elif not collection.collect(study, start, end, again, check_categories, max_calls):
        sys.exit(1)


@click.command()
@click.option("--most", type=click.IntRange(1), default=10, show_default=True, help="Terms for each class.")
@study_option
def terms(most: int, study: Study) -> None:
    """Suggest further search terms from the ads found so far."""
    from audit_pipeline.cli import api_collection

    api_collection.print_suggestions(study, most)


COMMANDS: tuple[click.Command, ...] = (init, collect, terms)
