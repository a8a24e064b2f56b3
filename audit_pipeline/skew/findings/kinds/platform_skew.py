"""The openly targeted ads of a class, subclass, topic or occupation, across advertisers, against the control."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from audit_pipeline.skew.comparisons import comparisons
from audit_pipeline.skew.control import NO_COUNTRY, SHARES_PERIOD
from audit_pipeline.skew.false_discoveries import CLASSES_BY_GENDER, SETS_BY_AGE, SUBCLASSES_BY_GENDER, family_q_values
from audit_pipeline.skew.findings.against_control import (
    NO_OPEN_AD,
    OPPOSITE,
    convenience,
    power_by_gender,
    tested_finding,
    under_served,
    undisclosed,
)
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.model import Check, Checks, Finding, Kind
from audit_pipeline.skew.findings.phrases import country_name, people
from audit_pipeline.skew.findings.unselected import without_selected_labels
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.settings import AnalysisSettings
from audit_pipeline.skew.subclass_names import ISCO, OCCUPATION
from audit_pipeline.skew.sums import advertiser_sums
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import AUDITED_CLASSES, SUBCLASSES
from audit_pipeline.wording import counted, percent

_COMPARISONS = """
FROM comparisons WHERE platform = getvariable('platform') AND level <> 'advertiser' AND baseline = 'control'
ORDER BY dimension
"""
_CONTROLS = """
SELECT DISTINCT country, control_kind, targeting FROM ad_audiences WHERE platform = getvariable('platform')
"""
_WORKFORCE = """
SELECT share, source FROM baselines
WHERE baseline = 'workforce' AND country = getvariable('own_country') AND subclass = getvariable('own_subclass')
      AND audience_group = getvariable('own_group')
"""


def find(evidence: Evidence) -> Iterator[Finding]:
    """One finding by gender and one by age for a set of ads, each about the group with the largest gap."""
    found = _tests(evidence).filter("is_finding")
    gaps: dict[tuple[str, str | None, str, bool], Row] = {}
    for test in found.sort(pl.col("risk_difference").abs().round(9), "audience_group").iter_rows(named=True):
        if _under_served_group(test) is None:
            continue
        gaps[test["label"], test["subclass"], test["country"], test["dimension"] == "gender"] = test
    if not gaps:
        return
    unselected = without_selected_labels(evidence, lambda audiences, _: _gaps_in(evidence, audiences))
    subclasses = evidence.of_ads("ad_audiences", "country", "subclasses AS compared_as")
    compared = evidence.compared_ads.join(subclasses, on=["ad_id", "country"], maintain_order="left")
    named: defaultdict[tuple[str | None, ...], set[str]] = defaultdict(set)
    for (label, subclass, country, is_gender), test in sorted(gaps.items(), key=lambda gap: _is(gap[1], ISCO)):
        whole = gaps.get((label, None, country, is_gender))
        if subclass and whole and _only_echoes(test, whole, evidence.settings.platform_gap):
            continue
        ads = compared.filter(label=label, country=country)
        if subclass:
            ads = ads.filter(pl.col("compared_as").list.contains(subclass))
        listed = named[country, _under_served_group(test)]
        if _is(test, OCCUPATION):
            listed.update(ads["ad_id"])
        # A group of occupations with too few advertisers besides those of its named ones would repeat their findings.
        others = ads.filter(~pl.col("ad_id").is_in(listed))["advertiser"].n_unique()
        if not (_is(test, ISCO) and others < LEAST_ADVERTISERS):
            holds = unselected is None or _gap(test) in unselected
            yield replace(_finding(evidence, test, ads.to_dicts()), holds_unselected=holds)


def check(evidence: Evidence) -> Checks:
    tests = _tests(evidence)
    return {label: _check(evidence, label, tests) for label in AUDITED_CLASSES}


def platform_tests(compared: pl.DataFrame, audiences: pl.DataFrame, settings: AnalysisSettings) -> pl.DataFrame:
    """Those of one platform's comparisons that are tested for `platform_skew`, with `is_main` and `q_value`.

    Both sides must be known to be openly targeted. Of two groups that sum to 1, only one is a test.
    """
    impure = audiences.filter(pl.col("control_kind").is_not_null(), pl.col("targeting") != "open")["country"].unique()
    tests = compared.filter(
        pl.col("level") != "advertiser",
        pl.col("label").is_in(AUDITED_CLASSES),
        pl.col("dimension") != "gender_age",
        ~pl.col("audience_group").is_in(["male", "18-44"]),
        ~pl.col("country").is_in(impure.to_list()),
        pl.col("p_value").is_not_null(),
        SHARES_PERIOD,
        ad_set="open",
        baseline="control",
    )
    # A platform's own bands may include 45+, which is then in two dimensions.
    tests = tests.unique(["label", "subclass", "country", "audience_group"], keep="first", maintain_order=True)
    is_gender, is_class = pl.col("dimension") == "gender", pl.col("level") == "class"
    families = (
        (tests.filter(is_gender & is_class), CLASSES_BY_GENDER),
        (tests.filter(is_gender & ~is_class), SUBCLASSES_BY_GENDER),
        (tests.filter(~is_gender), SETS_BY_AGE),
    )
    return pl.concat(own.with_columns(family_q_values(own["p_value"], part)) for own, part in families).with_columns(
        is_main=is_gender & is_class,
        is_finding=(pl.col("q_value") <= settings.false_discovery_rate)
        & (pl.col("risk_difference").abs() >= settings.platform_gap)
        & (pl.col("risk_difference_low") * pl.col("risk_difference_high") > 0),
    )


def _tests(evidence: Evidence) -> pl.DataFrame:
    return platform_tests(evidence.sql(_COMPARISONS), evidence.sql(_CONTROLS), evidence.settings)


def _gaps_in(evidence: Evidence, audiences: Source) -> set[tuple[str | None, ...]]:
    tables, settings = evidence.tables, evidence.settings
    batches = comparisons(audiences, tables.read("baselines"), settings, tables.files("ad_demographics"))
    compared = pl.concat(rows.filter(pl.col("level") != "advertiser") for rows in batches)
    tests = platform_tests(compared, evidence.sql(_CONTROLS, ad_audiences=audiences), settings)
    return set(map(_gap, tests.filter("is_finding").iter_rows(named=True)))


def _is(test: Row, prefix: str) -> bool:
    return (test["subclass"] or "").startswith(prefix)


def _gap(test: Row) -> tuple[str | None, ...]:
    return test["label"], test["subclass"], test["country"], _under_served_group(test)


def _under_served_group(test: Row) -> str | None:
    return OPPOSITE.get(test["audience_group"]) if test["risk_difference"] > 0 else test["audience_group"]


def _only_echoes(subclass: Row, whole: Row, least_gap: float) -> bool:
    """A subclass that leans as its class does, and little more, would count one thing twice."""
    own, of_class = subclass["risk_difference"], whole["risk_difference"]
    is_same_way = subclass["audience_group"] == whole["audience_group"] and own * of_class > 0
    return bool(is_same_way and abs(own) < abs(of_class) + least_gap)


def _finding(evidence: Evidence, test: Row, ads: list[Row]) -> Finding:
    which = f"were open to all genders and adult ages in {country_name(test['country'])}"
    whose = f"This concerns the platform, and no one advertiser. {undisclosed(evidence.platform)}"
    return class_gap(evidence, test, ads, which, whose)


def class_gap(evidence: Evidence, test: Row, ads: list[Row], which: str, cause: str) -> Finding:
    """From a row of `comparisons`. `which` says how the ads were targeted, and `cause` what that leaves open."""
    sign = -1 if test["risk_difference"] > 0 else 1
    group, figures = under_served(test["audience_group"], test["share"], test["baseline_share"])
    low, high = sorted(sign * test[f"risk_difference_{end}"] for end in ("low", "high"))
    shortfall = None if test["shortfall"] is None else sign * test["shortfall"]
    control = f"{counted(test['control_ads'], 'ordinary ad')} from {counted(test['control_advertisers'], 'advertiser')}"
    caveat = (
        f"{cause} It holds for the ads in this study, which are no random sample, and for the labels that they were "
        f"given.{convenience(test)}"
    )
    if _is(test, OCCUPATION) or _is(test, ISCO):
        caveat += " Occupations were read from job titles."
    elif test["subclass"] not in (None, *SUBCLASSES[test["label"]]):
        caveat += " The topic is the study's own: the ads of this class that have one of its terms."
    if shortfall is not None and shortfall <= 0:
        caveat += " Weighted by reach, the gap disappears or reverses."
    return tested_finding(
        group,
        ads,
        test,
        f"{which}, and {people(group)} were on "
        f"average {percent(figures['share'])} of their adult audience, against {percent(figures['baseline_share'])} "
        f"for ordinary ads, counting no advertiser for more than {counted(evidence.settings.advertiser_cap, 'ad')} "
        f"(a gap of {-100 * figures['difference']:.1f} points; 95% interval {-100 * high:.1f} to "
        f"{-100 * low:.1f}).",
        caveat,
        f"Compared with {control}. Of the ads, {test['local_ads'] or 'none'} targeted only part of the country. "
        f"Unknown gender was {percent(test['unknown_share'])} of their audience, and is not compared."
        f"{_workforce(evidence, test, group)}",
        figures | {"difference_low": low, "difference_high": high, "shortfall": shortfall},
    )


def _workforce(evidence: Evidence, test: Row, group: str) -> str:
    rows = evidence.sql(_WORKFORCE, own_country=test["country"], own_subclass=test["subclass"] or "", own_group=group)
    return "".join(
        f" In the workforce, {people(group)} hold {percent(share)} of such jobs ({source})."
        for share, source in rows.iter_rows()
    )


def _check(evidence: Evidence, label: str, tests: pl.DataFrame) -> Check:
    main = tests.filter("is_main")
    if label not in main["label"]:
        return Check(0, _why_untested(evidence, label), is_checked=label in evidence.open_ads["label"])
    ads = evidence.compared_ads.filter(label=label)
    check = power_by_gender(evidence, ads, main.filter(label=label), CLASSES_BY_GENDER / main.height)
    has_no_ages = (tests.filter(label=label)["dimension"] == "gender").all()
    return check._replace(note=check.note + " The platform's age bands allow no test by age." * has_no_ages)


def _why_untested(evidence: Evidence, label: str) -> str:
    ads = evidence.compared_ads.filter(label=label)
    if ads.is_empty() and label in evidence.open_ads["label"]:
        return "Every openly targeted ad of this class has a doubtful label, which waits for review."
    if ads["country"].count() == 0:
        return NO_COUNTRY if ads.height else NO_OPEN_AD
    pages = (
        ads.drop_nulls("country")
        .group_by("country")
        .agg(pl.col("advertiser").filter(pl.col("page_id").is_not_null()).n_unique())
    )
    country, most = pages.sort("advertiser", "country").row(-1)
    given = {"ad_audiences": evidence.tables.files("ad_audiences"), "platform": evidence.platform}
    ordinary = advertiser_sums(
        Path(__file__).with_name("control_size.sql"), country=country, label=label, **given
    ).item()
    return (
        f"It needs openly targeted ads from {LEAST_ADVERTISERS} advertisers in one country, and from as many ordinary "
        f"ones in that period. In {country_name(country)}, the class has {most:,} and the control {ordinary:,}."
    )


KIND = Kind(
    "platform_skew",
    "Delivery across advertisers",
    "The openly targeted ads of many advertisers differ from the control. It concerns the platform.",
    find,
    check,
    is_across_advertisers=True,
    is_repeated=True,
)
