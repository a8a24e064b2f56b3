"""What a build prints of its results."""

import click

from audit_pipeline.cli.terminal import print_table
from audit_pipeline.publish.overview import interval_text, read_overview
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import percent, printable


def summarise(study: Study) -> None:
    overview = read_overview(study)
    if overview.is_synthetic:
        click.echo("SYNTHETIC DATA: generated ads from fictional advertisers.")
    click.echo(f"{overview.scope}\n")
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
        click.echo(f"\nShares are means over ads. {overview.labelling} Read the ads before you cite a class.")
    for gap in overview.gaps:
        click.echo(gap)
    click.echo(printable(f"Database: {study.database}\nReport: {study.report}"))
