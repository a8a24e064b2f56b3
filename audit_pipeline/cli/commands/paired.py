"""The commands for paired-ad tests. Neither needs a study."""

import json
from pathlib import Path
from typing import Any

import click

from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import sha256_file
from audit_pipeline.wording import percent, printable

_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
# Every command takes --study, so that a script can pass it to all.
_any_study = click.option("--study", hidden=True, expose_value=False)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--a", "firsts", metavar="NAME", multiple=True, required=True, help="The ad expected to lean to women.")
@click.option("--b", "seconds", metavar="NAME", multiple=True, required=True, help="The ad that it is compared with.")
@click.option("--campaign", "campaigns", metavar="NAME", multiple=True, help="Where names repeat: once, or per pair.")
@_as_json
@_any_study
def paired(file: Path, firsts: list[str], seconds: list[str], campaigns: list[str], as_json: bool) -> None:
    """Test whether ad A reached a larger share of women than ad B.

    FILE is an Ads Manager export broken down by gender, or any table with the columns ad, gender and reach, or ad,
    women and men. Repeat --a and --b for several pairs, which are corrected together. It needs no study.
    """
    if len(firsts) != len(seconds) or len(campaigns) not in (0, 1, len(firsts)):
        raise click.UsageError("Give one --b for each --a, and --campaign once or once for each pair.")

    from audit_pipeline.skew.paired.counts import read_counts
    from audit_pipeline.skew.paired.results import Pair, paired_results

    rows = read_counts(file)
    within = campaigns if len(campaigns) > 1 else [campaigns[0] if campaigns else None] * len(firsts)
    results = paired_results([Pair(rows, *names) for names in zip(firsts, seconds, within, strict=True)])
    if as_json:
        sourced = [{**result, "file_name": file.name, "file_sha256": sha256_file(file)} for result in results]
        click.echo(json.dumps(sourced if len(results) > 1 else sourced[0], indent=2, allow_nan=False))
    elif described := [_described(result, len(results)) for result in results if result["a_women"] is not None]:
        click.echo(printable("\n\n".join(described)))
    if failed := [result for result in results if result["reason"]]:
        place = "{file}, pair {pair_number}" if len(results) > 1 else "{file}"
        raise AuditError("\n".join(f"{place.format(file=file, **result)}: {result['reason']}" for result in failed))


def _described(result: dict[str, Any], pairs: int) -> str:
    lines = [f"Pair {result['pair_number']} of {pairs}"] if pairs > 1 else []
    for side in "ab":
        name, campaign, women, men, unknown, share = (
            result[f"{side}_{field}"] for field in ("name", "campaign", "women", "men", "unknown", "female_share")
        )
        lines.append(f"{side.upper()}: {name}" + (f" ({campaign})" if campaign else ""))
        left_out = f"; {unknown:,} of unknown gender left out" if unknown else ""
        lines.append(f"   {percent(share)} women: {women:,} women, {men:,} men{left_out}")
    if not result["reason"]:
        difference, low, high = (f"{100 * result[f'difference{end}']:+.1f}" for end in ("", "_low", "_high"))
        corrected = f"; after Holm's correction, {_p(result['p_value_adjusted'])}" if pairs > 1 else ""
        lines += [
            f"Difference: {difference} points (95% interval {low} to {high})",
            f"Z = {result['z']:.3f}, one-sided {_p(result['p_value'])}{corrected}",
            _verdict(result),
        ]
        if result["needed_per_ad"]:
            lines.append(f"To find this gap with 80% power, a repeat needs {result['needed_per_ad']:,} people per ad.")
    return "\n".join([*lines, *([f"Note: {result['note']}"] if result["note"] else [])])


def _p(value: float) -> str:
    return "p < 0.0001" if value < 0.0001 else "p > 0.9999" if value > 0.9999 else f"p = {value:.4f}"


def _verdict(result: dict[str, Any]) -> str:
    if result["is_significant"]:
        return "A reached a larger share of women than B, beyond chance at the 5% level. This does not show why."
    if result["difference_high"] < 0:
        return f"The gap runs the other way: B reached the larger share (two-sided {_p(result['p_value_two_sided'])})."
    return "This does not show that A reached a larger share of women than B, nor that the shares are equal."


def _share(context: click.Context, parameter: click.Parameter, written: str) -> float:
    try:
        share = float(written.replace(",", ".").removesuffix("%")) / (100 if written.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise click.BadParameter(f"{written!r} is not a share between 0 and 1. Write it as 0.55 or 55%.")
    return share


@click.command("sample-size")
@click.option("--a", "first", metavar="SHARE", required=True, callback=_share, help="Women's share expected in ad A.")
@click.option("--b", "second", metavar="SHARE", required=True, callback=_share, help="The smaller one in ad B.")
@click.option("--power", metavar="SHARE", default="0.8", show_default=True, callback=_share, help="Chance to find it.")
@click.option("--alpha", metavar="SHARE", default="0.05", show_default=True, callback=_share, help="One-sided level.")
@click.option("--pairs", type=click.IntRange(1, 10**6), default=1, show_default=True, help="Pairs tested together.")
@_as_json
@_any_study
def sample_size(first: float, second: float, power: float, alpha: float, pairs: int, as_json: bool) -> None:
    """How many people each ad of a planned pair must reach."""
    from audit_pipeline.skew.paired import statistics

    try:
        needed = statistics.sample_size(first, second, alpha, power, pairs)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    plan = {"a_female_share": first, "b_female_share": second, "power": power, "alpha": alpha, "pairs": pairs}
    words = (
        f"Each ad must reach {needed:,} women and men, to tell {percent(first)} women from {percent(second)} with "
        f"{percent(power)} power at a one-sided level of {alpha / pairs:.3g}."
    )
    click.echo(json.dumps({**plan, "needed_per_ad": needed}, indent=2) if as_json else words)


COMMANDS: tuple[click.Command, ...] = (paired, sample_size)
