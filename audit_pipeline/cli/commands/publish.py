"""The commands that hand results to a reader."""

import re
from pathlib import Path

import click

from audit_pipeline.cli.options import study_option
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted, printable

_FORMATS = ("csv", "parquet", "xlsx")

_force_option = click.option("--force", is_flag=True, help="Replace files that are already there.")


@click.command()
@click.argument("tables", metavar="[TABLE]...", nargs=-1)
@click.option(
    "--format",
    "form",
    type=click.Choice((*_FORMATS, "excel"), case_sensitive=False),
    help="[default: xlsx if --out ends in .xlsx, else csv]",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A folder, or the workbook. [default: ./adaudit-export, or ./adaudit-export.xlsx]",
)
@_force_option
@study_option
def export(tables: tuple[str, ...], form: str | None, out: Path | None, force: bool, study: Study) -> None:
    """Write tables as CSV, parquet or Excel, with the data dictionary.

    With no TABLE, all of them. For Excel, use --format xlsx, which keeps long ids whole.
    """
    from audit_pipeline.assets.graph import STEPS
    from audit_pipeline.cli.sql import warn_about
    from audit_pipeline.cli.terminal import progress_display, say
    from audit_pipeline.publish.exports.files import chosen_tables, cover_note, write_files
    from audit_pipeline.publish.exports.workbook import write_workbook
    from audit_pipeline.publish.overview import overview_of
    from audit_pipeline.publish.query import OWN_MEMORY, open_database

    form, out = _export_target(form, out)
    with open_database(study, OWN_MEMORY) as database, progress_display() as progress:
        keys = {name: step.table.key for name, step in STEPS.items()}
        chosen, note = chosen_tables(database, keys, tables), cover_note(overview_of(database))
        warn_about(study, database)
        if form == "xlsx":
            _keep_existing([out], force)
            for loss in write_workbook(chosen, note, out, progress, skip_long=not tables):
                say(loss)
        else:
            _keep_existing([out / "README.txt", *(out / f"{name}.{form}" for name in chosen)], force)
            write_files(chosen, note, out, form, progress)
    click.echo(printable(f"Exported to {out}"))
    if form == "csv":
        say("For Excel, use --format xlsx: Excel rounds long ids when it opens a CSV file.")


@click.command()
@click.argument("advertiser", required=False)
@click.option("--payer", metavar="NAME", help="The ads that give this payer, beneficiary or byline, on any page.")
@click.option("--topic", metavar="NAME", help="The results across advertisers for a topic, subclass or occupation.")
@click.option("--platform", is_flag=True, help="All the results across advertisers.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: ./dossier-ID.html]")
@click.option(
    "--ads",
    type=click.IntRange(1),
    help="The most ads to list in the annex. [default: up to 50 housing, employment and credit ads, or 10 in all]",
)
@click.option("--no-annex", is_flag=True, help="Write only the first two pages.")
@_force_option
@study_option
def dossier(
    advertiser: str | None,
    payer: str | None,
    topic: str | None,
    platform: bool,
    out: Path | None,
    ads: int | None,
    no_annex: bool,
    force: bool,
    study: Study,
) -> None:
    """Write two pages and an annex to attach to a complaint.

    ADVERTISER is a page id, a page's name, or a part of its name. In its place, give --payer, --topic or --platform.
    """
    if sum(name is not None for name in (advertiser, payer, topic)) + platform != 1:
        raise click.UsageError("Name an advertiser, or give one of --payer, --topic and --platform.")
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("--out must end in .html. For a PDF, open that file in a browser and print it.")

    from audit_pipeline.assets.graph import STEPS
    from audit_pipeline.cli.terminal import say
    from audit_pipeline.gate.build import Build
    from audit_pipeline.publish import dossier as dossiers
    from audit_pipeline.publish.dossier.pages import DRAFT
    from audit_pipeline.storage.files import write_atomically

    # A dossier prints the settings beside the results, so the two must belong together.
    if reason := Build(study.open(), STEPS).stale_reason("audit_duckdb"):
        raise AuditError(f"The study is out of date: {reason}. Run `adaudit run` first.")
    annex = not no_annex
    if advertiser is not None:
        name = dossiers.find_advertiser(study, advertiser)
        page = dossiers.advertiser_dossier(study, name, ads, annex=annex)
    elif payer is not None:
        name = f"payer-{dossiers.find_payer(study, payer)}"
        page = dossiers.payer_dossier(study, payer, ads, annex=annex)
    elif topic is not None:
        name = f"topic-{(code := dossiers.find_topic(study, topic))}"
        page = dossiers.topic_dossier(study, code, annex=annex)
    else:
        name, page = "platform", dossiers.platform_dossier(study, annex=annex)
    out = out or Path(f"dossier-{re.sub(r'[^0-9A-Za-z-]', '_', name)[:100]}.html")
    _keep_existing([out], force)
    write_atomically(out, page.encode())
    click.echo(printable(f"Dossier: {out}"))
    if DRAFT in page:
        check = "--sample 200" if advertiser is None and payer is None else "--leads"
        say(f"It is marked as a draft, since it holds a lead. `adaudit review {check}` checks the labels.")


def _export_target(form: str | None, out: Path | None) -> tuple[str, Path]:
    suffix = out.suffix.lower().lstrip(".") if out and not out.is_dir() else ""
    form = "xlsx" if form == "excel" else form or ("xlsx" if suffix == "xlsx" else "csv")
    if suffix in _FORMATS and not form == suffix == "xlsx":
        raise click.UsageError(
            printable(f"--out {out} must be a folder for csv or parquet, or end in .xlsx for Excel.")
        )
    if form != "xlsx":
        return form, out or Path("adaudit-export")
    return form, out if out and suffix == "xlsx" else (out or Path()) / "adaudit-export.xlsx"


def _keep_existing(targets: list[Path], force: bool) -> None:
    if not force and (taken := [target for target in targets if target.exists()]):
        others = f", with {counted(len(taken) - 1, 'more file')}" if taken[1:] else ""
        raise AuditError(f"{taken[0]} is already there{others}. Name another --out, or replace it with --force.")


COMMANDS: tuple[click.Command, ...] = (dossier, export)
