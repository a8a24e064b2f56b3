"""Ads that were set to be shown to some adult ages only."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.skew.eligible import TARGET
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.left_out import (
    MAY_NARROW_AGES,
    NARROWS_AGES,
    against_population,
    beside,
    is_token,
    no_targeting,
    though,
    with_shortfall,
    yet_reached,
)
from audit_pipeline.skew.findings.model import Check, Checks, Finding, Kind, by_advertiser, examined
from audit_pipeline.skew.findings.phrases import audience_size, listed, size, were

_ADULT_AGES = frozenset(range(18, 66))


def find(evidence: Evidence) -> Iterator[Finding]:
    ads = evidence.ads.filter(NARROWS_AGES, ~MAY_NARROW_AGES)
    ads = with_shortfall(evidence, ads, ads.select(TARGET).with_columns(target_gender=pl.lit("all")))
    for own in by_advertiser(ads):
        limits = sorted({(ad["target_age_min"] or 18, ad["target_age_max"] or 65) for ad in own})
        ranges = [f"{least} or over" if most == 65 else f"{least} to {most}" for least, most in limits]
        whom = f"people aged {ranges[0]}" if len(ranges) == 1 else f"one age range each, of {listed(ranges)}"
        left_out = _ADULT_AGES.difference(*map(_ages_of, own))
        ages = [(ad, _ages_of(ad)) for ad in own]
        open_to = ([ad for ad, admitted in ages if age in admitted] for age in sorted(_ADULT_AGES))
        fewest = min(open_to, key=lambda ads: sum(map(audience_size, ads)))
        is_split = not is_token(own, fewest)
        proviso = ""
        if is_split:
            proviso = (
                f", though between them they covered every adult age (for the least served, "
                f"{size(fewest, with_country=False)})"
            )
        elif left_out:
            others = [ad for ad in beside(evidence, own) if ad["target_age_min"] and left_out & _ages_of(ad)]
            proviso = though(own, others, "open to other ages")
        yield Finding(
            "age",
            own,
            own[0]["country"],
            f"{were(own)} set to be shown only to {whom} ({size(own)}){proviso}{yet_reached(own)}.",
            "An age limit can be lawful, such as a legal minimum for the work, and the record does not say why it was "
            "set. The page may have reached other ages with ads that this study lacks.",
            f"The disclosed target ages are {listed(ranges, most=None)}.",
            figures={} if is_split else against_population(own),
            oldest_affected=max(left_out, default=None),
            is_minor=own[0]["label"] == "employment" and all(_ADULT_AGES - _ages_of(ad) == {65} for ad in own),
        )


def check(evidence: Evidence) -> Checks:
    aged = evidence.ads.drop_nulls("target_age_min")
    checks = examined(evidence, aged.filter(~MAY_NARROW_AGES), "disclosed target ages", no_targeting(evidence))
    if "credit" in aged["label"] and not checks["credit"][0]:
        checks["credit"] = Check(0, "European credit ads may narrow their ages.", is_checked=False)
    return checks


def _ages_of(ad: Row) -> set[int]:
    return set(range(ad["target_age_min"] or 18, (ad["target_age_max"] or 65) + 1))


KIND = Kind("age_targeted", "Targeting by age", "The disclosed targeting leaves out some adult ages.", find, check)
