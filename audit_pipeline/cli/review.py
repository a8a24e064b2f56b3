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
@click.option("--export", "target", metavar="FILE.csv", type=_FILE, help="Write the ads to a file to fill in.")
@click.option("--import", "source", metavar="FILE.csv", type=_FILE, help="Record the labels in a file.")
@study_option
def review(
    port: int,
    reviewer: str | None,
    size: int | None,
    seed: int,
    label: str | None,
    target: Path | None,
    source: Path | None,
    study: Study,
) -> None:
    """Check and correct labels, on a page or in a CSV file.

    The most doubtful ads come first. A correction applies to every ad with the same text, and overrides the model.
    """
    from audit_pipeline.review.session import Session

    if source and (target or size or label):
        raise click.UsageError("--import takes no --export, --sample or --label: the file says what each row is.")
    if size and label:
        raise click.UsageError("A sample covers every class. Give --sample or --label, not both.")
    if not size and click.get_current_context().get_parameter_source("seed") is ParameterSource.COMMANDLINE:
        raise click.UsageError("--seed describes a sample, and --sample was not given.")
    study.open()
    if source:
        _import(study, source, _reviewer(reviewer))
    elif target:
        _export(study, target, size, seed, label)
    else:
        name = _reviewer(reviewer)
        items, sample_id = _choose(study, size, seed, label)
        title = "Blind sample" if sample_id else f"Class: {label}" if label else "Most doubtful first"
        _serve(Session(study, items, name, title, sample_id), port)


def _reviewer(given: str | None) -> str:
    try:
        name = (getpass.getuser() if given is None else given).strip()
    except (KeyError, OSError):  # A container's user may have no name.
        name = ""
    if not name:
        raise click.UsageError("Corrections record who made them. Give --reviewer NAME.")
    return name


def _choose(study: Study, size: int | None, seed: int, label: str | None) -> tuple[list["Item"], str | None]:
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.review.queue import review_queue
    from audit_pipeline.review.sample import open_sample, unlabelled_items

    if size is None:
        return review_queue(study, label), None
    sample = open_sample(study, size, seed)
    items = unlabelled_items(study, sample)
    say(
        f"Sample {sample['sample_id']}, drawn on {sample['at'][:10]}: {counted(len(sample['items']), 'ad')}, "
        f"with {counted(len(items), 'text')} left to label. Another --seed draws a new one."
    )
    return items, sample["sample_id"]


def _export(study: Study, target: Path, size: int | None, seed: int, label: str | None) -> None:
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.review.csv_export import write_csv
    from audit_pipeline.review.csv_import import is_safe_to_replace

    if not is_safe_to_replace(study, target):
        raise AuditError(f"{target} holds work that has not been imported. Import it, or name another file.")
    items, sample_id = _choose(study, size, seed, label)
    write_csv(target, items, sample_id)
    say(f"Wrote {counted(len(items), 'text')} to {target}. Fill in correct_label, and give the file to --import.")


def _import(study: Study, source: Path, reviewer: str) -> None:
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.review.csv_import import import_csv

    imported = import_csv(study, source, reviewer)
    if imported.already_recorded:
        say(
            f"Recorded {counted(imported.recorded, 'correction')}; the study already had {imported.already_recorded:,}."
        )
    elif imported.recorded:
        say(f"Recorded {counted(imported.recorded, 'correction')}.")
    else:
        say(f"Recorded nothing: no row of {source} has its correct_label filled in.")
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
