"""Ads that were set to be shown to one gender."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.skew.eligible import TARGET
from audit_pipeline.skew.findings.evidence import Evidence
from audit_pipeline.skew.findings.left_out import (
    OTHER_ADS,
    against_population,
    companions,
    no_targeting,
    with_shortfall,
    yet_reached,
)
from audit_pipeline.skew.findings.model import Checks, Finding, Kind, by_advertiser, examined
from audit_pipeline.skew.findings.phrases import OTHER_GENDER, people, size, were


def find(evidence: Evidence) -> Iterator[Finding]:
    ads = evidence.ads.filter(pl.col("target_gender").is_in(list(OTHER_GENDER)))
    ads = with_shortfall(evidence, ads, ads.select(TARGET).with_columns(target_age_min=None, target_age_max=None))
    for own in by_advertiser(ads, "target_gender"):
        chosen = own[0]["target_gender"]
        left_out = OTHER_GENDER[chosen]
        provisos = companions(evidence, own, left_out) + yet_reached(own)
        yield Finding(
            "gender",
            own,
            own[0]["country"],
            f"{were(own)} set to be shown only to {people(chosen)} ({size(own)}){provisos}.",
            f"The record does not say why {people(left_out)} were left out, and the law has exceptions. {OTHER_ADS}",
            f"The disclosed target gender is {people(chosen)}.",
            left_out,
            figures=against_population(own),
        )


def check(evidence: Evidence) -> Checks:
    return examined(
        evidence, evidence.ads.drop_nulls("target_gender"), "a disclosed target gender", no_targeting(evidence)
    )


KIND = Kind("gender_targeted", "Targeting by gender", "The disclosed targeting leaves out a gender.", find, check)
