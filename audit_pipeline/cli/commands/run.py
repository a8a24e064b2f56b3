"""The command that imports files and builds."""

import sys
from pathlib import Path

import click

from audit_pipeline.cli.options import study_option
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.study import Study


def _country(_: click.Context, __: click.Parameter, written: str | None) -> str | None:
    from audit_pipeline.raw.options import country_code

    try:
        return None if written is None else country_code(written)
    except AuditError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--country", metavar="CC", callback=_country, help="The country of audience shares that name none.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read dates such as 01/02/2024.")
@click.option("--unit", type=click.Choice(["people", "percent"]), help="What a table with a column per group holds.")
@study_option
def run(paths: tuple[Path, ...], country: str | None, date_order: str | None, unit: str | None, study: Study) -> None:
    """Import files or folders, if given, and build what is out of date."""
    if not paths and (country or date_order or unit):
        raise click.UsageError("--country, --date-order and --unit describe imported files, and none were given.")
    from audit_pipeline.cli import workflow
    from audit_pipeline.raw.options import ImportOptions

    if not workflow.run(study, paths, ImportOptions(country, date_order, unit)):
        sys.exit(1)
