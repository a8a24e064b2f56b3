"""The commands that trace, pack and verify a study."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import click

from audit_pipeline.cli.options import study_option
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted, printable, quoted

_ADS_READ = 10

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


@click.command()
@click.argument("reference", metavar="ID")
@click.option("--limit", type=click.IntRange(1), help=f"Ads to follow. [default: {_ADS_READ}; all with --json]")
@_json_option
@study_option
def trace(reference: str, limit: int | None, as_json: bool, study: Study) -> None:
    """Follow an ad, a finding or a class back to its raw records.

    ID is an ad's id, a finding's id, or the label of a row of class_skew, such as housing.
    """
    from audit_pipeline.cli.trace_text import trace_lines
    from audit_pipeline.evidence import trace as tracing

    traced = tracing.trace(study, reference, limit or (None if as_json else _ADS_READ))
    click.echo(_as_json(traced) if as_json else printable("\n".join(trace_lines(traced))))


@click.command()
@click.argument("ad_id")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--note", help="What the files show, and how they were taken.")
@study_option
def attach(ad_id: str, files: tuple[Path, ...], note: str | None, study: Study) -> None:
    """Keep screenshots or other files with an ad, and build."""
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.cli.workflow import build_stale
    from audit_pipeline.publish.query import open_database
    from audit_pipeline.snapshots import attachments

    with open_database(study) as database:
        if not database.execute("FROM ads WHERE ad_id = ?", [ad_id]).fetchall():
            raise AuditError(f"The study has no ad {quoted(ad_id)}. Nothing was attached.")
    attached = attachments.attach(study, ad_id, files, note)
    for file in attached:
        removed = f", less {counted(file['tokens_removed'], 'access token')}" if file["tokens_removed"] else ""
        click.echo(printable(f"Attached {file['name']}{removed}: {study.root / file['path']}"))
    if len(attached) < len(files):
        say(f"The ad had {counted(len(files) - len(attached), 'file')} of these already.")
    build_stale(study)


@click.command()
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The zip to write.")
@click.option("--aggregates-only", is_flag=True, help="For publication: no ad, page id, search term or name.")
@click.option("--timestamp-url", metavar="URL", help="An RFC 3161 authority to timestamp it. It is sent only a hash.")
@click.option("--force", is_flag=True, help="Replace an earlier bundle, unless it has a timestamp.")
@study_option
def bundle(out: Path, aggregates_only: bool, timestamp_url: str | None, force: bool, study: Study) -> None:
    """Pack the evidence as a BagIt zip that anyone can verify."""
    from audit_pipeline.assets.graph import STEPS
    from audit_pipeline.cli.terminal import progress_display, say
    from audit_pipeline.cli.workflow import build_stale
    from audit_pipeline.evidence.bundle import check_target, write_bundle

    check_target(out, force)
    if not study.open().is_read_only:
        build_stale(study)
    with progress_display() as progress:
        made = write_bundle(
            study,
            STEPS,
            out,
            aggregates_only=aggregates_only,
            force=force,
            timestamp_url=timestamp_url,
            progress=progress,
        )
    click.echo(printable(f"Bundle: {out} ({counted(made.files, 'file')}, {out.stat().st_size / 1e6:,.1f} MB)"))
    click.echo(f"Fingerprint: {made.fingerprint}")
    if made.stamped_at:
        click.echo(f"Timestamp: {made.stamped_at}")
    for warning in made.warnings:
        say(f"Warning: {warning}")
    say("Give the fingerprint by another way than the bundle: hashes alone cannot show when, or from whom, data came.")
    if not aggregates_only:
        say("It holds ad text and reviewers' names, which may be personal data. To publish, use --aggregates-only.")
        say("Meta's terms may limit passing on raw API replies. Read them before you share any that it holds.")


@click.command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--fingerprint", metavar="SHA256", help="The fingerprint that the bundle must have.")
@click.option("--ledger-entry", metavar="SHA256", help="The hash of an entry that the ledger must still have.")
@click.option(
    "--authority-cert",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The root certificate that must vouch for the bundle's timestamp.",
)
@click.option(
    "--encoder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Your own copy of the encoder that made the labels.",
)
@click.option("--max-gb", type=click.FloatRange(0), default=20, show_default=True, help="What a bundle may unpack to.")
@_json_option
@study_option
def verify(
    path: Path | None,
    fingerprint: str | None,
    ledger_entry: str | None,
    authority_cert: Path | None,
    encoder: Path | None,
    max_gb: float,
    as_json: bool,
    study: Study,
) -> None:
    """Check every hash of a bundle or a study, rebuild its tables, and name what differs.

    PATH is a bundle, zipped or unzipped, or a study's folder. Without it, the study is checked.
    """
    from audit_pipeline.assets.graph import STEPS
    from audit_pipeline.cli.terminal import progress_display
    from audit_pipeline.evidence import verify as verifying

    options = verifying.Options(max_gb * 1e9, fingerprint, authority_cert, encoder, ledger_entry)
    with progress_display() as progress:
        outcome = verifying.verify(path or study.root, STEPS, options, progress)
    told = {"verdict": outcome.verdict, **asdict(outcome)}
    click.echo(_as_json(told) if as_json else printable("\n".join(outcome.lines())))
    if not outcome.passed:
        sys.exit(1)


def _as_json(value: object) -> str:
    return json.dumps(value, indent=2, default=lambda time: f"{time.isoformat()}Z")


COMMANDS: tuple[click.Command, ...] = (trace, attach, bundle, verify)
