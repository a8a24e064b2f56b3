"""Ads that were set to be shown to some adult ages only."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.skew.eligible import TARGET
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.left_out import (
    against_population,
    beside,
    no_targeting,
    though,
    with_shortfall,
)
from audit_pipeline.skew.findings.model import Checks, Finding, Kind, by_advertiser, examined
from audit_pipeline.skew.findings.phrases import listed, size, were
from audit_pipeline.tables.common import META

# Meta lets European credit ads narrow their ages. Elsewhere it discloses no commercial ad's targeting.
_NO_CREDIT_EXCEPTION = ("US", "CA")
_ADULT_AGES = frozenset(range(18, 66))


def find(evidence: Evidence) -> Iterator[Finding]:
    is_narrowed = (pl.col("target_age_min") > 18) | (pl.col("target_age_max") < 65)
    ads = _without_exempt(evidence.ads).filter(is_narrowed)
    ads = with_shortfall(evidence, ads, ads.select(TARGET).with_columns(target_gender=pl.lit("all")))
    for own in by_advertiser(ads):
        limits = sorted({(ad["target_age_min"] or 18, ad["target_age_max"] or 65) for ad in own})
        ranges = [f"{least} or over" if most == 65 else f"{least} to {most}" for least, most in limits]
        whom = f"people aged {ranges[0]}" if len(ranges) == 1 else f"one age range each, of {listed(ranges)}"
        left_out = _ADULT_AGES.difference(*map(_ages_of, own))
        proviso = ", though between them they covered every adult age"
        if left_out:
            others = [ad for ad in beside(evidence, own) if ad["target_age_min"] and left_out & _ages_of(ad)]
            proviso = though(own, others, "open to other ages")
        yield Finding(
            "age",
            own,
            own[0]["country"],
            f"{were(own)} set to be shown only to {whom} ({size(own)}){proviso}.",
            "An age limit can be lawful, such as a legal minimum for the work, and the record does not say why it was "
            "set. The page may have reached other ages with ads that this study lacks.",
            f"The disclosed target ages are {listed(ranges, most=None)}.",
            figures=against_population(own) if left_out else {},
            oldest_affected=max(left_out, default=None),
        )


def check(evidence: Evidence) -> Checks:
    aged = evidence.ads.drop_nulls("target_age_min")
    checks = examined(evidence, _without_exempt(aged), "disclosed target ages", no_targeting(evidence))
    if "credit" in aged["label"] and not checks["credit"][0]:
        checks["credit"] = 0, "European credit ads may narrow their ages."
    return checks


def _ages_of(ad: Row) -> set[int]:
    return set(range(ad["target_age_min"] or 18, (ad["target_age_max"] or 65) + 1))


def _without_exempt(ads: pl.DataFrame) -> pl.DataFrame:
    return ads.filter(
        (pl.col("label") != "credit") | pl.col("country").is_in(_NO_CREDIT_EXCEPTION) | (pl.col("platform") != META)
    )


KIND = Kind("age_targeted", "Targeting by age", "The disclosed targeting leaves out some adult ages.", find, check)
