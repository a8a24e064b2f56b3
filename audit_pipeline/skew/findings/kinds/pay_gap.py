"""Better-paid jobs, open to all, reached fewer women or fewer older people."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.skew.false_discoveries import PAY
from audit_pipeline.skew.findings import job_tests
from audit_pipeline.skew.findings.against_control import matters, undisclosed
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.model import Check, Checks, Finding, Kind
from audit_pipeline.skew.findings.phrases import country_name, people
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.pay_slopes import PAY_SLOPES
from audit_pipeline.skew.sums import SQL
from audit_pipeline.wording import counted

_AMONG = dict(zip(PAY_SLOPES, ("over all occupations", "within an occupation"), strict=True))


def find(evidence: Evidence) -> Iterator[Finding]:
    """One finding for a country and group. It leads with the overall slope, if that stands, and gives the other."""
    slopes = job_tests.measured(evidence, *PAY_SLOPES)
    found = slopes.filter("is_finding").unique(["country", "audience_group"], keep="first", maintain_order=True)
    if found.is_empty():
        return
    holds, ads = job_tests.holding_unselected(evidence), _ads(evidence)
    for row in found.iter_rows(named=True):
        own = ads.filter(country=row["country"], measure=row["measure"]).to_dicts()
        other = slopes.filter(
            pl.col("measure") != row["measure"], country=row["country"], audience_group=row["audience_group"]
        )
        yield _finding(evidence, row, other.drop_nulls("p_value").to_dicts(), own, holds(row))


def check(evidence: Evidence) -> Checks:
    slopes = job_tests.measured(evidence, *PAY_SLOPES)
    tests = slopes.drop_nulls("p_value")
    if tests.is_empty():
        lack = (
            f"It needs openly targeted job ads that state differing pay, from {LEAST_ADVERTISERS} advertisers in one "
            f"country. The most that state pay in any country is {max(slopes['advertisers'], default=0)}."
        )
        return {"employment": Check(0, lack, is_checked="employment" in evidence.open_ads["label"])}
    widths = ((tests["estimate_high"] - tests["estimate_low"]) * tests["pay_spread"].log(2)).to_list()
    gap = job_tests.detectable(evidence, widths, PAY, tests.height)
    ads = _ads(evidence).join(tests, on=["country", "measure"], how="semi")["ad_id"].n_unique()
    note = (
        f"Tested {counted(ads, 'openly targeted ad')} with stated pay. A gap of less than about {100 * gap:.0f} points "
        "between lower-paid and better-paid jobs would often have been missed."
    )
    return {"employment": Check(ads, note, gap <= matters(evidence))}


def _ads(evidence: Evidence) -> pl.DataFrame:
    return job_tests.ads_behind(evidence, SQL / "monthly_pay.sql", "SELECT ad_id, country, measure FROM compared_pay")


def _finding(evidence: Evidence, row: Row, others: list[Row], ads: list[Row], holds: bool) -> Finding:
    group, is_within = row["audience_group"], row["measure"] == PAY_SLOPES[1]
    cap = counted(evidence.settings.advertiser_cap, "ad")
    other = "".join(f" {_AMONG[o['measure']].capitalize()}, the change was {job_tests.in_points(o)}." for o in others)
    return Finding(
        "gender" if group == "female" else "age",
        ads,
        row["country"],
        f"were open to all genders and adult ages in {country_name(row['country'])} and stated pay, and "
        f"{_AMONG[row['measure']]} the better paid reached a smaller share of {people(group)} (for each doubling of "
        f"pay, {job_tests.in_points(row)}).{other}",
        f"Pay goes with {'' if is_within else 'occupation, '}hours, seniority and place, any of which may account for "
        f"the gap, and ads that state no pay are left out. {undisclosed(evidence.platform)} {job_tests.NO_SAMPLE}",
        f"A least-squares slope, counting no advertiser for more than {cap}. "
        f"The middle advertiser offered {row['median_pay']:,.0f} {row['pay_currency']} a month, and better-paid jobs "
        f"offered about {row['pay_spread']:.1f} times as much as lower-paid ones.",
        group,
        figures=job_tests.as_difference(row),
        oldest_affected=None if group == "female" else 45,
        holds_unselected=holds,
    )


KIND = Kind(
    "pay_gap",
    "Better pay, narrower audience",
    "Across advertisers, better-paid jobs that were open to all reached a smaller share of women or of older people.",
    find,
    check,
    is_across_advertisers=True,
)
