"""The `review` command. Like the others, it imports what it needs when it runs."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from audit_pipeline.cli.options import study_option
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted, quoted

if TYPE_CHECKING:
    from audit_pipeline.review.items import Item
    from audit_pipeline.review.session import Session

_FILE = click.Path(path_type=Path, dir_okay=False, readable=False)
_LABEL_SOURCES = {"person": "person", "model": "llm", None: "imported"}


def _label(_: click.Context, __: click.Parameter, written: str | None) -> str | None:
    from audit_pipeline.tables.common import LABELS

    if written is not None and written.lower() not in LABELS:
        raise click.BadParameter(f"{quoted(written)} is not one of: {', '.join(LABELS)}.")
    return written and written.lower()


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3001, show_default=True)
@click.option("--reviewer", metavar="NAME", help="Who is labelling, for the ledger. [default: your login name]")
@click.option(
    "--sample", "size", metavar="N", type=click.IntRange(1), help="Label N random ads blind, to measure error."
)
@click.option("--seed", default=0, show_default=True, help="Another seed draws another sample.")
@click.option("--label", metavar="CLASS", callback=_label, help="Go through one class's ads, doubtful or not.")
@click.option("--leads", is_flag=True, help="Go through the ads that leads on advertisers wait for.")
@click.option("--export", "target", metavar="FILE.csv", type=_FILE, help="Write the ads to a file to fill in.")
@click.option("--import", "source", metavar="FILE.csv", type=_FILE, help="Record the labels in a file.")
@click.option(
    "--by",
    type=click.Choice(["person", "model"], case_sensitive=False),
    help="Who gave the imported labels. Only a person's confirm a lead.",
)
@study_option
def review(
    port: int,
    reviewer: str | None,
    size: int | None,
    seed: int,
    label: str | None,
    leads: bool,
    target: Path | None,
    source: Path | None,
    by: str | None,
    study: Study,
) -> None:
    """Check and correct labels, on a page or in a CSV file.

    The most doubtful ads come first. A correction applies to every ad with the same text, and overrides the model.
    """
    from audit_pipeline.review.queue import selected_texts
    from audit_pipeline.review.session import Session

    if source and (target or size or label or leads):
        raise click.UsageError("--import takes no --export, --sample, --label or --leads: the file names its ads.")
    if by and not source:
        raise click.UsageError("--by says who labelled an imported file, and --import was not given.")
    if leads and (size or label):
        raise click.UsageError("--leads chooses its own ads. Give it without --sample or --label.")
    if size and label:
        raise click.UsageError("A sample covers every class. Give --sample or --label, not both.")
    if not size and click.get_current_context().get_parameter_source("seed") is ParameterSource.COMMANDLINE:
        raise click.UsageError("--seed describes a sample, and --sample was not given.")
    study.open()
    if source:
        _import(study, source, _reviewer(reviewer), _LABEL_SOURCES[by])
    elif target:
        _export(study, target, size, seed, label, leads)
    else:
        name = _reviewer(reviewer)
        items, sample_id = _choose(study, size, seed, label, leads)
        order = "The ads behind leads" if leads else "Most doubtful first"
        title = "Blind sample" if sample_id else f"Class: {label}" if label else order
        selected = {item.text_sha256 for item in items} if leads else selected_texts(study)
        _serve(Session(study, items, name, title, sample_id, selected), port)


def _reviewer(given: str | None) -> str:
    try:
        name = (getpass.getuser() if given is None else given).strip()
    except (KeyError, OSError):  # A container's user may have no name.
        name = ""
    if not name:
        raise click.UsageError("Corrections record who made them. Give --reviewer NAME.")
    return name


def _choose(
    study: Study, size: int | None, seed: int, label: str | None, leads: bool
) -> tuple[list["Item"], str | None]:
    from audit_pipeline.cli import workflow
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.review.queue import lead_queue, review_queue
    from audit_pipeline.review.sample import open_sample, unlabelled_items

    workflow.build_stale(study)  # Labels given since the last build may have settled some leads.
    if size is None:
        return lead_queue(study) if leads else review_queue(study, label), None
    sample = open_sample(study, size, seed)
    items = unlabelled_items(study, sample)
    say(
        f"Sample {sample['sample_id']}, drawn on {sample['at'][:10]}: {counted(len(sample['items']), 'ad')}, "
        f"with {counted(len(items), 'text')} left to label. Another --seed draws a new one."
    )
    return items, sample["sample_id"]


def _export(study: Study, target: Path, size: int | None, seed: int, label: str | None, leads: bool) -> None:
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.review.csv_export import write_csv
    from audit_pipeline.review.csv_import import is_safe_to_replace

    if not is_safe_to_replace(study, target):
        raise AuditError(f"{target} holds work that has not been imported. Import it, or name another file.")
    items, sample_id = _choose(study, size, seed, label, leads)
    write_csv(target, items, sample_id)
    say(f"Wrote {counted(len(items), 'text')} to {target}. Fill in correct_label, then use --import and --by.")


def _import(study: Study, source: Path, reviewer: str, label_source: str) -> None:
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.review.csv_import import import_csv

    imported = import_csv(study, source, reviewer, label_source)
    if imported.already_recorded:
        say(
            f"Recorded {counted(imported.recorded, 'correction')}; the study already had {imported.already_recorded:,}."
        )
    elif imported.recorded:
        say(f"Recorded {counted(imported.recorded, 'correction')}.")
    else:
        say(f"Recorded nothing: no row of {source} has its correct_label filled in.")
    if label_source == "imported" and (imported.recorded or imported.already_recorded):
        say("They confirm no lead and measure no error. If a person gave them, import the file again with --by person.")
    _rebuild(study)


def _serve(session: "Session", port: int) -> None:
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.review.server import serve

    def announce(address: str) -> None:
        click.echo(address)
        say(f"{counted(len(session.items), 'text')} to review. To finish, press Q on the page, or Ctrl-C here.")

    if not session.items:
        say("Nothing is waiting for review.")
        return
    serve(session, port, announce)
    say(f"Recorded labels for {counted(len(session.saved), 'text')}.")
    if session.saved:
        _rebuild(session.study)


def _rebuild(study: Study) -> None:
    from audit_pipeline.cli import workflow

    workflow.build_and_summarise(study)
