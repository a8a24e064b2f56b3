"""The `review` command. Like the others, it imports what it needs when it runs."""

import getpass
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from audit_pipeline.cli.options import study_option
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted, printable, quoted

if TYPE_CHECKING:
    from audit_pipeline.review.session import Session

_FILE = click.Path(path_type=Path, dir_okay=False, readable=False)
_LABEL_SOURCES = {"person": "person", "model": "llm", None: "imported"}


def _label(_: click.Context, __: click.Parameter, written: str | None) -> str | None:
    from audit_pipeline.tables.common import LABELS

    if written is not None and written.lower() not in LABELS:
        raise click.BadParameter(f"{quoted(written)} is not one of: {', '.join(LABELS)}.")
    return written and written.lower()


@dataclass(frozen=True)
class _Choice:
    """The options that choose the ads."""

    size: int | None
    seed: int
    label: str | None
    leads: bool
    ad_ids: tuple[str, ...]
    finding_id: str | None
    advertiser: str | None
    disputes: bool
    second: bool

    @property
    def given(self) -> list[str]:
        options = {
            "--sample": self.size,
            "--label": self.label,
            "--leads": self.leads,
            "--ad": self.ad_ids,
            "--finding": self.finding_id is not None,
            "--advertiser": self.advertiser is not None,
            "--disputes": self.disputes,
            "--second": self.second and not self.size,
        }
        return [name for name, value in options.items() if value]


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3001, show_default=True)
@click.option("--reviewer", metavar="NAME", help="Who is labelling, for the ledger. [default: your login name]")
@click.option("--leads", is_flag=True, help="Go through only the ads that leads on advertisers wait for.")
@click.option("--finding", "finding_id", metavar="ID", help="Go through the ads of one lead or finding.")
@click.option("--advertiser", metavar="NAME", help="Go through one advertiser's ads. Its page's id will do too.")
@click.option("--ad", "ad_ids", metavar="ID", multiple=True, help="Open this ad. It may be given more than once.")
@click.option("--label", metavar="CLASS", callback=_label, help="Go through one class's ads, doubtful or not.")
@click.option(
    "--sample", "size", metavar="N", type=click.IntRange(1), help="Label N random ads blind, to measure error."
)
@click.option("--seed", default=0, show_default=True, help="Another seed draws another sample.")
@click.option("--second", is_flag=True, help="Label blind what others have labelled, or with --sample all of it.")
@click.option("--disputes", is_flag=True, help="Go through the ads on which reviewers disagree.")
@click.option("--agreement", is_flag=True, help="Say how well the reviewers agree.")
@click.option("--dismiss", "dismissed", metavar="ID", help="Set a lead or finding aside. It stays visible.")
@click.option("--note", metavar="TEXT", help="Why it is dismissed.")
@click.option("--undo", is_flag=True, help="With --dismiss, open it again.")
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
    agreement: bool,
    dismissed: str | None,
    note: str | None,
    undo: bool,
    target: Path | None,
    source: Path | None,
    by: str | None,
    study: Study,
    **chosen: Any,
) -> None:
    """Check and correct labels, on a page or in a CSV file.

    The ads behind the strongest leads come first, then those that could make a lead, then the most doubtful. A
    correction applies to every ad with the same text, and overrides the model.
    """
    choice = _Choice(**chosen)
    actions = {"--import": source, "--agreement": agreement, "--dismiss": dismissed is not None}
    alone = [name for name, value in actions.items() if value]
    if clash := [*alone, *choice.given, *(["--export"] if target and alone else [])][1:2]:
        raise click.UsageError(f"{[*alone, *choice.given][0]} and {clash[0]} cannot be given together.")
    if by and not source:
        raise click.UsageError("--by says who labelled an imported file, and --import was not given.")
    if not choice.size and click.get_current_context().get_parameter_source("seed") is ParameterSource.COMMANDLINE:
        raise click.UsageError("--seed describes a sample, and --sample was not given.")
    if dismissed is None and (undo or note is not None):
        raise click.UsageError("--note and --undo go with --dismiss ID.")
    if dismissed is not None and undo == (note is not None):
        raise click.UsageError("--dismiss takes either --note TEXT, which says why, or --undo.")
    study.open()
    if source:
        _import(study, source, reviewer, _LABEL_SOURCES[by])
    elif agreement:
        _print_agreement(study)
    elif dismissed is not None:
        _dismiss(study, dismissed, _reviewer(reviewer), note)
    elif target:
        _export(study, target, choice, _reviewer(reviewer, is_needed=choice.second))
    else:
        _serve(_session(study, choice, _reviewer(reviewer)), port)


def _reviewer(given: str | None, is_needed: bool = True) -> str:
    try:
        name = (getpass.getuser() if given is None else given).strip()
    except (KeyError, OSError):  # A container's user may have no name.
        name = ""
    if is_needed and not name:
        raise click.UsageError("Corrections record who made them. Give --reviewer NAME.")
    return name


def _session(study: Study, choice: _Choice, reviewer: str, with_own_labels: bool = True) -> "Session":
    from audit_pipeline.cli import workflow
    from audit_pipeline.publish.dossier import find_advertiser
    from audit_pipeline.review import queue
    from audit_pipeline.review.leads import find_lead
    from audit_pipeline.review.session import Session

    workflow.build_stale(study)  # Labels given since the last build may have settled some leads.
    if choice.size:
        return _sample_session(study, choice.size, choice, reviewer, with_own_labels)
    if choice.second:
        return Session(study, queue.second_queue(study, reviewer), reviewer, "Second reading", is_blind=True)
    if choice.finding_id is not None:
        known = find_lead(study, choice.finding_id).finding_id
        return Session(study, queue.finding_queue(study, known), reviewer, f"The ads of {known}", finding_id=known)
    if choice.advertiser is not None:
        items, title = queue.advertiser_queue(study, find_advertiser(study, choice.advertiser)), "One advertiser"
    elif choice.ad_ids:
        items, title = queue.ad_queue(study, [ad_id.strip() for ad_id in choice.ad_ids]), "Chosen ads"
    elif choice.disputes:
        items, title = queue.dispute_queue(study), "In dispute"
    elif choice.leads:
        items, title = queue.lead_queue(study), "The ads behind leads"
    elif choice.label:
        items, title = queue.doubt_queue(study, choice.label), f"Class: {choice.label}"
    else:
        items, title = queue.consequence_queue(study), "In order of consequence"
    return Session(study, items, reviewer, title)


def _sample_session(study: Study, size: int, choice: _Choice, reviewer: str, with_own_labels: bool) -> "Session":
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.review.sample import labelled_items, open_sample, unlabelled_items
    from audit_pipeline.review.session import Session

    sample = open_sample(study, size, choice.seed)
    left = unlabelled_items(study, sample, reviewer if choice.second else None)
    say(
        f"Sample {sample['sample_id']}, drawn on {sample['at'][:10]}: {counted(len(sample['items']), 'ad')}, "
        f"with {counted(len(left), 'text')} left to label. Another --seed draws a new one."
    )
    if by_others := len(unlabelled_items(study, sample, reviewer)) - len(left):
        say(f"Others have labelled {counted(by_others, 'text')} of it. To label those too, add --second.")
    own = labelled_items(study, sample, reviewer) if with_own_labels else []
    return Session(study, [*own, *left], reviewer, "Blind sample", sample["sample_id"])


def _export(study: Study, target: Path, choice: _Choice, reviewer: str) -> None:
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.review.csv_export import write_csv
    from audit_pipeline.review.csv_import import is_safe_to_replace

    if not is_safe_to_replace(study, target):
        raise AuditError(f"{target} holds work that has not been imported. Import it, or name another file.")
    session = _session(study, choice, reviewer, with_own_labels=False)
    write_csv(target, session.items, session.sample_id)
    say(f"Wrote {counted(session.total, 'text')} to {target}. Fill in correct_label, then use --import and --by.")


def _print_agreement(study: Study) -> None:
    from audit_pipeline.enrich.corrections import all_corrections, disputed_texts
    from audit_pipeline.skew.robustness.agreement import reviewer_agreement
    from audit_pipeline.storage.ledger import read_ledger

    given = all_corrections(read_ledger(study))
    sentences = [pair.sentence for pair in reviewer_agreement(given)]
    for sentence in sentences or ["No text has two independent labels. A second reviewer gives them with --second."]:
        click.echo(printable(sentence))
    if disputed := disputed_texts(given):
        click.echo(f"{counted(len(disputed), 'text')} in dispute: `adaudit review --disputes` goes through them.")


def _dismiss(study: Study, finding_id: str, reviewer: str, note: str | None) -> None:
    """With no note, the dismissal is undone."""
    from audit_pipeline.cli import workflow
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.review.leads import dismiss, find_lead, undo_dismissal

    if note is None:
        undo_dismissal(study, finding_id, reviewer)
        say(f"{finding_id} is no longer dismissed.")
    else:
        workflow.build_stale(study)
        lead = find_lead(study, finding_id)
        dismiss(study, lead, reviewer, note)
        say(f"Dismissed {lead.finding_id}, with its {counted(len(lead.ad_ids), 'ad')}. It reopens if another joins it.")
    _rebuild(study)


def _import(study: Study, source: Path, reviewer: str | None, label_source: str) -> None:
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.review.csv_import import earlier_importer, import_csv

    if reviewer is None and (reviewer := earlier_importer(study, source)):
        say(f"This file was imported before as {quoted(reviewer)}. If it is another's own work, give --reviewer NAME.")
    imported = import_csv(study, source, _reviewer(reviewer), label_source)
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
    say(f"Recorded labels for {counted(len(session.labelled), 'text')}.")
    if session.labelled or session.has_changed_leads:
        _rebuild(session.study)


def _rebuild(study: Study) -> None:
    from audit_pipeline.cli import workflow

    workflow.build_and_summarise(study)
