"""`adaudit checks`."""

import shutil

import click

from audit_pipeline.cli.options import study_option
from audit_pipeline.errors import GateError
from audit_pipeline.storage.study import Study


@click.command()
@study_option
def checks(study: Study) -> None:
    """Check every table again, and write the results as Great Expectations Data Docs."""
    from audit_pipeline.assets.graph import STEPS
    from audit_pipeline.cli.terminal import progress_display, say
    from audit_pipeline.gate.build import locked_build
    from audit_pipeline.gate.data_docs import study_suites, write_data_docs

    folder = study.open().derived / "checks"
    with progress_display() as progress, locked_build(study, STEPS, progress) as build:
        stale = build.out_of_date()
        if "report" not in stale:
            shutil.copy(study.report, build.scratch)  # Its rule reads the page where a build drafts it.
        failed = write_data_docs(study_suites(build), folder)
    click.echo(folder / "index.html")
    if stale:
        say(f"{len(stale)} of {len(STEPS)} tables were not validated: {build.stale_reason(stale[0])}.")
    if failed:
        raise GateError(f"These suites failed: {', '.join(failed)}.")
