"""The same advertisers' ads for two occupations, open to all and run in the same period, reached different genders."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.skew.false_discoveries import OCCUPATION_PAIRS
from audit_pipeline.skew.findings import job_tests
from audit_pipeline.skew.findings.against_control import matters, undisclosed
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.model import Check, Checks, Finding, Kind
from audit_pipeline.skew.findings.phrases import country_name
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.occupation_pairs import PAIR
from audit_pipeline.skew.subclass_names import PAIRED_WITH, subclass_name
from audit_pipeline.skew.sums import SQL
from audit_pipeline.wording import counted, percent

_KEY = ["country", "first_occupation", "second_occupation"]
_PAIRED_ADS = f"""
SELECT ad_id, {", ".join(_KEY)}
FROM named_jobs JOIN partnered USING (platform, country, page_id, occupation, first_quarter, last_quarter)
"""


def find(evidence: Evidence) -> Iterator[Finding]:
    found = job_tests.measured(evidence, PAIR).filter("is_finding")
    if found.is_empty():
        return
    holds, ads = job_tests.holding_unselected(evidence), _ads(evidence, found).partition_by(_KEY, as_dict=True)
    for pair in found.iter_rows(named=True):
        yield _finding(evidence, pair, ads[tuple(pair[name] for name in _KEY)].to_dicts(), holds(pair))


def check(evidence: Evidence) -> Checks:
    pairs = job_tests.measured(evidence, PAIR)
    tests = pairs.drop_nulls("p_value")
    if tests.is_empty():
        lack = (
            f"It needs {LEAST_ADVERTISERS} advertisers in one country that each ran openly targeted ads for the same "
            f"two named occupations in one period. The most for any pair is {max(pairs['advertisers'], default=0)}."
        )
        return {"employment": Check(0, lack, is_checked="employment" in evidence.open_ads["label"])}
    widths = (tests["estimate_high"] - tests["estimate_low"]).to_list()
    gap = job_tests.detectable(evidence, widths, OCCUPATION_PAIRS, tests.height)
    note = (
        f"Tested {counted(tests.height, 'pair')} of occupations. A difference of less than about {100 * gap:.0f} "
        "points would often have been missed."
    )
    return {"employment": Check(_ads(evidence, tests)["ad_id"].n_unique(), note, gap <= matters(evidence))}


def _ads(evidence: Evidence, pairs: pl.DataFrame) -> pl.DataFrame:
    ads = job_tests.ads_behind(evidence, SQL / "named_jobs.sql", _PAIRED_ADS)
    return ads.join(pairs, on=_KEY, how="semi", maintain_order="left")


def _finding(evidence: Evidence, pair: Row, ads: list[Row], holds: bool) -> Finding:
    first, second = codes = pair["first_occupation"], pair["second_occupation"]
    return Finding(
        "gender",
        ads,
        pair["country"],
        f"were open to all genders and adult ages in {country_name(pair['country'])}, and each advertiser ran ads for "
        f"both jobs in the same period. Women were on average {percent(pair['first_share'])} of the adult audience for "
        f"{subclass_name(first)}, against {percent(pair['second_share'])} for {subclass_name(second)} (a difference of "
        f"{job_tests.in_points(pair)}).",
        "It holds the advertiser fixed, but not the image, the budget or the qualifications that each job needs. "
        f"{undisclosed(evidence.platform)} {job_tests.NO_SAMPLE} Occupations were read from job titles.",
        f"The mean of the differences within {counted(pair['advertisers'], 'advertiser')}, each counting once. Two ads "
        "are a pair if one page ran both in a calendar quarter.",
        "female",
        PAIRED_WITH.join(codes),
        job_tests.as_difference(pair) | {"share": pair["first_share"], "baseline_share": pair["second_share"]},
        holds_unselected=holds,
    )


KIND = Kind(
    "occupation_contrast",
    "One advertiser, two occupations",
    "Across advertisers, the same page's openly targeted ads for two occupations reached different shares of women.",
    find,
    check,
    is_across_advertisers=True,
)
