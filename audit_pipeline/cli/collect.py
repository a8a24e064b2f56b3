"""The commands that fill a study without files."""

import click

from audit_pipeline.cli.options import study_option
from audit_pipeline.storage.study import Study


@click.command()
@click.option("--seed", default=0, show_default=True, help="Another seed gives other ads with the same skews.")
@study_option
def demo(seed: int, study: Study) -> None:
    """Run the whole job on synthetic ads with planted skews."""
    from audit_pipeline.cli import workflow

    workflow.demo(study, seed)


COMMANDS: tuple[click.Command, ...] = ()
