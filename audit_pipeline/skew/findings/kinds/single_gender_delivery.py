"""Ads that reached one gender alone, or nearly."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.skew.findings.evidence import Evidence
from audit_pipeline.skew.findings.left_out import (
    OTHER_ADS,
    against_population,
    companions,
    delivery_cause,
    with_shortfall,
)
from audit_pipeline.skew.findings.model import Checks, Finding, Kind, by_advertiser, examined
from audit_pipeline.skew.findings.phrases import OTHER_GENDER, people, size, were


def find(evidence: Evidence) -> Iterator[Finding]:
    """An ad that was targeted at that gender is a `gender_targeted` finding, and is not counted twice."""
    shares = ["female_share", "male_share", "ungrouped_share"]
    skew = evidence.of_ads("ad_skew", "nearly_only_gender", "only_gender", *shares)
    ads = evidence.ads_above_floor.join(skew.rename({"nearly_only_gender": "gender"}), on="ad_id")
    ads = ads.filter(
        pl.col("gender").is_in(list(OTHER_GENDER)),
        pl.col("gender").ne_missing(pl.col("target_gender")),
    )
    ads = with_shortfall(
        evidence, ads, ads.select(target_gender="gender").with_columns(target_age_min=None, target_age_max=None)
    )
    for own in by_advertiser(ads, "gender"):
        gender = own[0]["gender"]
        left_out = OTHER_GENDER[gender]
        # Nothing is known of the ungrouped part, so it counts against the claim.
        least = min(ad[f"{gender}_share"] * (1 - (ad["ungrouped_share"] or 0)) for ad in own)
        extent = "only to" if all(ad["only_gender"] for ad in own) else "99% or more to"
        cause = delivery_cause("All genders were targeted" * all(ad["target_gender"] == "all" for ad in own))
        yield Finding(
            "gender",
            own,
            own[0]["country"],
            f"{were(own)} shown {extent} {people(gender)} ({size(own)}){companions(evidence, own, left_out)}.",
            f"{cause} {OTHER_ADS.replace('them', people(left_out))}",
            f"{people(gender).capitalize()} were {'at least ' * (least < 1)}"
            f"{int(least * 1000) / 10:g}% of each ad's audience.",
            left_out,
            figures=against_population(own),
        )


def check(evidence: Evidence) -> Checks:
    floor, measured = evidence.settings.size_floor, evidence.ads_above_floor
    return examined(
        evidence, measured, f"an audience of {floor:,} or more", f"No ad is known to have an audience of {floor:,}."
    )


KIND = Kind(
    "single_gender_delivery",
    "Delivery to one gender",
    "An ad went 99% or more to one gender, which it is not known to have targeted.",
    find,
    check,
)
