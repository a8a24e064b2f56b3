"""Ads that reached nobody, or nearly, at one end of the adult ages."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from audit_pipeline.skew.eligible import admitted_part
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.left_out import (
    MAY_NARROW_AGES,
    OTHER_ADS,
    against_population,
    beside,
    delivery_cause,
    though,
    with_shortfall,
)
from audit_pipeline.skew.findings.model import Checks, Finding, Kind, by_advertiser, examined
from audit_pipeline.skew.findings.phrases import listed, people, size, were
from audit_pipeline.skew.per_ad import NEARLY_ALL

OLDEST, YOUNGEST = 54, 35
"""Two of Meta's bands must be left out, since ordinary delivery often misses the first or the last."""

_BAND = 10
_SIDE = {"oldest": "or under", "youngest": "or over"}
_LEAST, _MOST = pl.col("target_age_min").fill_null(18), pl.col("target_age_max").fill_null(65)
_REPORTED = """
SELECT min(youngest_in(age)), max(oldest_in(age))
FROM (SELECT DISTINCT age FROM ad_demographics WHERE platform_of(ad_id) = getvariable('platform'))
"""


def find(evidence: Evidence) -> Iterator[Finding]:
    """A limit that the disclosed targeting explains is an `age_targeted` finding, and is not counted twice."""
    ads = _measured(evidence)
    if ads.is_empty():
        return
    reached = evidence.sql(
        Path(__file__).with_name("reached_ages.sql"), chosen=evidence.ads.select("ad_id"), nearly_all=NEARLY_ALL - 1e-9
    )
    ads, oldest, youngest = ads.join(reached, on="ad_id"), pl.col("oldest"), pl.col("youngest")
    limits = {ad["ad_id"]: ad for ad in reached.iter_rows(named=True)}
    no_older = ads.filter(oldest <= OLDEST, oldest + _BAND <= _MOST)
    for own in by_advertiser(_with_shortfall(evidence, no_older, pl.lit(18), oldest)):
        limit = max(ad["oldest"] for ad in own)
        others = [ad for ad in beside(evidence, own) if (limits.get(ad["ad_id"], {}).get("oldest") or 0) > limit]
        yield _finding(own, others, "oldest", limit, f"{limit + 1}+")
    no_younger = ads.filter(youngest >= YOUNGEST, youngest - _BAND >= _LEAST)
    for own in by_advertiser(_with_shortfall(evidence, no_younger, youngest.clip(upper_bound=65), pl.lit(65))):
        limit = min(ad["youngest"] for ad in own)
        others = [ad for ad in beside(evidence, own) if (limits.get(ad["ad_id"], {}).get("youngest") or 99) < limit]
        yield _finding(own, others, "youngest", limit, f"18-{limit - 1}")


def check(evidence: Evidence) -> Checks:
    having = f"an audience of {evidence.settings.size_floor:,} or more, from a source that gives every age"
    lack = f"No ad has {having}. European credit ads count only if they are known to be open to all ages."
    return examined(evidence, _measured(evidence), having, lack)


def _measured(evidence: Evidence) -> pl.DataFrame:
    """A file may have been cut to some ages. An ad is whole if it matches Meta's total, or others have those ages."""
    is_open = (pl.col("target_age_min") <= 18) & (pl.col("target_age_max") >= 65)
    ads = evidence.ads_above_floor.filter(~MAY_NARROW_AGES | is_open)
    if ads["eu_total_reach"].has_nulls():
        youngest, oldest = evidence.sql(_REPORTED).row(0)
        if youngest is None or youngest >= YOUNGEST or oldest <= OLDEST:
            return ads.drop_nulls("eu_total_reach")
    return ads


def _with_shortfall(evidence: Evidence, ads: pl.DataFrame, least: pl.Expr, most: pl.Expr) -> pl.DataFrame:
    """Only among the targeted ages, since `age_targeted` counts the others."""
    targeted = ads.with_columns(target_gender=pl.lit("all"))
    reached = targeted.with_columns(target_age_min=least, target_age_max=most)
    return with_shortfall(evidence, ads, reached, among=admitted_part(targeted))


def _shown(ads: list[Row], end: str, limit: int) -> str:
    extent = "only to" if min(ad[f"share_{end}"] for ad in ads) + 1e-9 >= 1 else "99% or more to"
    return f"{were(ads)} shown {extent} people aged {limit} {_SIDE[end]}"


def _narrower(own: list[Row], end: str, limit: int) -> str:
    """The limit that all the ads share is that of the widest. Of the others, this tells the one that hides most."""
    years = {ad[end]: abs(ad[end] - limit) for ad in own}
    within = {age: [ad for ad in own if years[ad[end]] >= years[age]] for age in sorted(years)}
    age = max(within, key=lambda age: years[age] * len(within[age]))
    told = f" Of the {len(own):,} ads, {len(within[age]):,} {_shown(within[age], end, age)}."
    return "" if age == limit else told


def _unexplained(own: list[Row], end: str) -> str:
    if any(ad["target_age_min"] is None for ad in own):
        return ""
    targets = sorted({(ad["target_age_min"], ad["target_age_max"] or 65) for ad in own})
    if all(most >= 65 if end == "oldest" else least <= 18 for least, most in targets):
        return "The disclosed ages do not explain it"
    ranges = listed(f"{least} or over" if most >= 65 else f"{least} to {most}" for least, most in targets)
    return f"The disclosed ages ({ranges}) explain part of it. For the ages that were targeted they do not"


def _finding(own: list[Row], others: list[Row], end: str, limit: int, left_out: str) -> Finding:
    least = min(ad[f"share_{end}"] for ad in own) + 1e-9
    within = f"{limit} {_SIDE[end]}"
    return Finding(
        "age",
        own,
        own[0]["country"],
        f"{_shown(own, end, limit)} ({size(own)})"
        f"{though(own, others, 'that reached other ages')}.{_narrower(own, end, limit)}",
        f"{delivery_cause(_unexplained(own, end))} {OTHER_ADS.replace('them', people(left_out))}",
        f"People aged {within} were {'at least ' * (least < 1)}{int(least * 1000) / 10:g}% of each ad's audience.",
        left_out,
        figures=against_population(own),
        oldest_affected=max(ad["target_age_max"] or 65 for ad in own) if end == "oldest" else limit - 1,
    )


KIND = Kind(
    "age_limited_delivery",
    "Delivery to some ages only",
    f"An ad went 99% or more to people aged {OLDEST} or under, or {YOUNGEST} or over, without targeting that says why.",
    find,
    check,
)
