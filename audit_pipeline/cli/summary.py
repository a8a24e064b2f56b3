"""What a build prints of its results."""

import shutil
import sys
import textwrap

import click
import duckdb

from audit_pipeline.cli.terminal import print_table
from audit_pipeline.publish.overview import Overview, interval_text, mostly_rejected_files, overview_of
from audit_pipeline.publish.platforms import each_platform
from audit_pipeline.publish.query import OWN_MEMORY, open_database
from audit_pipeline.publish.report.headlines import HEADLINES, Answer, read_answer
from audit_pipeline.publish.report.names import name_of
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted, name_of_platform, percent, printable, shell_word

_TRY_THE_ENCODER = (
    "The encoder mode is recommended if you can wait for it: in trials it left half as many ads in doubt. "
    'Install the `encoder` extra, and set mode = "encoder" in study.toml.'
)


def summarise(study: Study) -> None:
    with open_database(study, OWN_MEMORY) as database:
        overview, mostly_rejected = overview_of(database), mostly_rejected_files(database)
        if overview.is_synthetic:
            click.echo("SYNTHETIC DATA: generated ads from fictional advertisers.")
        if overview.failed_sample:
            click.secho(f"{overview.failed_sample}\n", bold=True)
        click.echo(printable(f"{overview.scope}\n"))
        if overview.extent:
            click.echo(f"{overview.extent.headline} {overview.extent.detail}".rstrip() + "\n")
        for platform in each_platform(database):
            own = overview.of_one_platform(database)
            if own is not overview:
                click.secho(f"On {name_of_platform(platform)}: {own.scope}\n", bold=True)
            _print_platform(study, database, own)
    if overview.classes:
        click.echo(printable(f"Shares are means over ads. {overview.labelling} Read the ads before you cite a class."))
    for gap in (*overview.agreement, *overview.gaps, *mostly_rejected):
        click.echo(printable(gap))
    if overview.totals["mode"] == "default" and overview.totals["ads"] and not overview.is_synthetic:
        click.echo(_TRY_THE_ENCODER)
    click.echo(printable(f"Database: {study.database}\nReport: {study.report}"))


def _print_platform(study: Study, database: duckdb.DuckDBPyConnection, overview: Overview) -> None:
    if overview.audited_ads:
        _print_answer(study, read_answer(database), {row["label"] for row in overview.classes})
    if overview.classes:
        rows = [
            (
                row["label"],
                f"{row['ads']:,}",
                f"{row['doubtful_ads']:,}",
                f"{row['advertisers']:,}",
                percent(row["female_share"]),
                interval_text(row),
                percent(row["male_share"]),
                percent(row["unknown_share"]),
            )
            for row in overview.classes
        ]
        headers = ("Class", "Ads", "Doubtful", "Advertisers", "Women", "95% interval", "Men", "Unknown")
        print_table(headers, rows, [False, *[True] * 7])
        click.echo()


def _print_answer(study: Study, answer: Answer, classes: set[str]) -> None:
    click.echo(printable(f"{answer.verdict}."))
    for finding in answer.headlines:
        _print_item(f"{finding['sentence']} [{finding['finding_id']}]")
        fragile = " It does not hold in every repeat: see the table robustness." if finding["survives"] is False else ""
        _print_item(finding["caveat"] + fragile, bullet=" ", dim=True)
    if others := answer.total - answer.leads - sum(finding["status"] == "confirmed" for finding in answer.headlines):
        _print_item(f"The report has {counted(others, 'more confirmed finding')}.")
    elsewhere = "" if study == Study.at() else f" --study {shell_word(str(study.root))}"
    for leads, command in answer.lead_checks:
        _print_item(f"{leads}. To check: {command}{elsewhere}")
    for finding in answer.dismissals[:HEADLINES]:
        _print_item(f"{finding['finding_id']} was dismissed by {finding['dismissed_by']}: {finding['dismissal_note']}")
    if not answer.on_platform:
        for check in answer.checks_across_advertisers:
            # What a check found here was dismissed. The report has the checks that had no ad to examine.
            is_told = check["status"] != "found" and (check["examined_ads"] or check["kind"] == "platform_skew")
            if is_told and check["label"] in classes:
                status = check["status"].replace("_", " ")
                test = "" if check["kind"] == "platform_skew" else f" ({name_of(check['kind']).lower()})"
                _print_item(f"{check['label'].capitalize()} ads across advertisers{test}: {status}. {check['note']}")
    click.echo()


def _print_item(text: str, bullet: str = "-", dim: bool = False) -> None:
    line = printable(" ".join(text.split()))
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize
    wrapped = textwrap.fill(line, width, initial_indent=f"{bullet} ", subsequent_indent="  ", break_on_hyphens=False)
    click.secho(wrapped, dim=dim)
