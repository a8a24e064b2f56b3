"""One advertiser's openly targeted ads against the spread of ordinary advertisers."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.skew.findings.against_control import (
    NO_OPEN_AD,
    convenience,
    tested_finding,
    under_served,
    undisclosed,
)
from audit_pipeline.skew.findings.evidence import Evidence
from audit_pipeline.skew.findings.model import Check, Checks, Finding, Kind
from audit_pipeline.skew.findings.phrases import NOUNS, country_name, people, size, were
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.tables.comparisons import HEADLINE_GROUPS
from audit_pipeline.wording import counted, percent

_TESTS = "SELECT *, page_id AS advertiser FROM advertiser_tests WHERE platform = getvariable('platform')"
_MATTERS = 0.1
"""A test has too little power if it would miss an advertiser whose audience was only this part women."""
_KEY = ("label", "country", "advertiser")


def find(evidence: Evidence) -> Iterator[Finding]:
    tests = evidence.sql(f"{_TESTS} AND is_finding")
    tested = _ads_of(evidence, tests).partition_by(_KEY, as_dict=True)
    for test in tests.iter_rows(named=True):
        ads = tested[tuple(test[name] for name in _KEY)].to_dicts()
        group, figures = under_served(test["audience_group"], test["share"], test["control_share"])
        is_tested_group = group == test["audience_group"]
        least, most = sorted(
            end if is_tested_group else 1 - end for end in (test["control_least"], test["control_most"])
        )
        peers = ""
        if test["peer_share"] is not None:
            share = test["peer_share"] if is_tested_group else 1 - test["peer_share"]
            others = counted(test["peers"], "other advertiser")
            peers = f" and {percent(share)} for the {NOUNS[test['label']]} ads of {others}"
        if test["exposures"]:
            gap = test["control_share"] - test["share_by_reach"]
            figures["shortfall"] = float(round(abs(gap) * test["exposures"]))
        yield tested_finding(
            group,
            ads,
            test,
            f"{were(ads)} open to all genders and adult ages, and {people(group)} were "
            f"{'on average ' * (len(ads) > 1)}{percent(figures['share'])} of the adult "
            f"audience in {country_name(test['country'])} ({size(ads, with_country=False)}), against "
            f"{percent(figures['baseline_share'])} for ordinary ads{peers}.",
            f"The record does not show that the advertiser chose or knew of this: the platform decides delivery. "
            f"{undisclosed(evidence.platform)}{convenience(test)}",
            f"Among {counted(test['control_advertisers'], 'ordinary advertiser')}, that share ran from "
            f"{percent(least)} to {percent(most)}.",
            figures,
        )


def check(evidence: Evidence) -> Checks:
    tests = evidence.sql(_TESTS)
    return {label: _check(evidence, tests.filter(label=label)) for label in AUDITED_CLASSES}


def _ads_of(evidence: Evidence, tests: pl.DataFrame) -> pl.DataFrame:
    return evidence.open_ads.filter("is_main_country").join(tests, on=_KEY, how="semi", maintain_order="left")


def _check(evidence: Evidence, tests: pl.DataFrame) -> Check:
    made = tests.drop_nulls("p_value")
    if made.is_empty():
        return Check(0, tests["note"].sort()[0] if tests.height else NO_OPEN_AD, is_checked=tests.height > 0)
    able = made.filter(pl.any_horizontal(pl.col("detectable_below", "detectable_above").is_not_null()))
    ads = _ads_of(evidence, able).height
    limits = []
    for group in HEADLINE_GROUPS:
        name = people(group)
        if group not in made["audience_group"]:
            limits.append(f"{name}, no test, since an age band cuts across them")
            continue
        below, above = (
            made.filter(audience_group=group)
            .select(pl.col("detectable_below").max(), pl.col("detectable_above").min())
            .row(0)
        )
        sides = [f"{side} {percent(share)}" for side, share in (("under", below), ("over", above)) if share is not None]
        limits.append(f"{name}, a share {' or '.join(sides)}" if sides else f"{name}, no share at all")
    note = (
        f"Tested {counted(made['page_id'].n_unique(), 'advertiser')}. Against this control, what makes a lone "
        f"advertiser stand out is, at best: for {'; for '.join(limits)}."
    )
    sharp = made.filter(pl.col("detectable_below") >= _MATTERS, audience_group="female")
    return Check(ads, note, 2 * _ads_of(evidence, sharp).height >= _ads_of(evidence, tests).height)


KIND = Kind(
    "delivery_skew",
    "Delivery of one advertiser’s ads",
    "One advertiser's openly targeted ads lie far from the control, and outside the spread of its advertisers.",
    find,
    check,
)
