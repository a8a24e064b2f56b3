"""Options that several commands share."""

import click

from audit_pipeline.storage.study import Study

STUDY_HELP = "The study's folder. [default: $ADAUDIT_STUDY, or ./study]"


def named_folder(context: click.Context, folder: str | None) -> str | None:
    """`--study` may stand before the command or after it."""
    return folder or context.find_root().params.get("study_folder")


study_option = click.option(
    "--study",
    metavar="DIR",
    help=STUDY_HELP,
    callback=lambda context, _, folder: Study.at(named_folder(context, folder)),
)
