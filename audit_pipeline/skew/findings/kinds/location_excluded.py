"""Ads that were set not to be shown in some places."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.skew.audiences import WHOLE_COUNTRIES
from audit_pipeline.skew.findings.evidence import Evidence
from audit_pipeline.skew.findings.left_out import (
    OTHER_ADS,
    beside,
    is_token,
    no_targeting,
)
from audit_pipeline.skew.findings.model import Checks, Finding, Kind, by_advertiser, examined
from audit_pipeline.skew.findings.phrases import listed, one_line, size, were
from audit_pipeline.wording import counted


def find(evidence: Evidence) -> Iterator[Finding]:
    """Ruling out a whole country chooses a market, and passes over no neighbourhood."""
    is_within_country = ~pl.col("location_type").is_in(WHOLE_COUNTRIES).fill_null(False)
    locations = evidence.of_ads("ad_target_locations", "location", "location_type", "is_excluded")
    locations = locations.filter(is_within_country)
    name = pl.col("location").fill_null("an unnamed place")
    places = locations.filter("is_excluded").group_by("ad_id").agg(places=name.unique().sort())
    ruled_out = places["places"].explode().implode()
    chosen = dict(
        locations.filter(~pl.col("is_excluded"), pl.col("location").is_in(ruled_out))
        .group_by("ad_id")
        .agg("location")
        .iter_rows()
    )
    for own in by_advertiser(evidence.ads.join(places, on="ad_id")):
        excluded = {place for ad in own for place in ad["places"]}
        names = sorted(f"“{one_line(place)}”" for place in excluded)
        is_alike = all(len(ad["places"]) == len(excluded) for ad in own)
        where = listed(names, "or") if is_alike else f"one or more of {listed(names)}"
        aimed = [ad for ad in (*own, *beside(evidence, own)) if excluded.intersection(chosen.get(ad["ad_id"], ()))]
        proviso = (
            f", though {counted(len(aimed), 'ad')} of the advertiser's chose such a place "
            f"({size(aimed, with_country=False)})"
        ) * (not is_token(own, aimed))
        yield Finding(
            "location",
            own,
            own[0]["country"],
            f"{were(own)} set not to be shown in {where} ({size(own)}){proviso}.",
            f"Nothing here shows who lives there or why they were left out. {OTHER_ADS}",
            f"The disclosed targeting of one or more of the ads excludes {listed(names, most=None)}.",
        )


def check(evidence: Evidence) -> Checks:
    return examined(evidence, evidence.ads.drop_nulls("excluded_locations"), "disclosed places", no_targeting(evidence))


KIND = Kind("location_excluded", "Places ruled out", "The targeting rules out a place within a country.", find, check)
