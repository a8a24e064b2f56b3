"""Ads whose words may put a group off."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.skew.findings.evidence import Evidence
from audit_pipeline.skew.findings.model import Checks, Finding, Kind, by_advertiser, examined
from audit_pipeline.skew.findings.phrases import listed, one_line

_GROUNDS = {"origin": "origin or language", "family": "family status"}


def find(evidence: Evidence) -> Iterator[Finding]:
    phrases = (
        evidence.of_ads("ad_wording", "ground", "phrase_number", "phrase", "context", "rule")
        .group_by("ad_id", "ground")
        .agg(pl.col("phrase", "context", "rule").sort_by("phrase_number"))
    )
    for own in by_advertiser(evidence.ads.join(phrases, on="ad_id"), "ground"):
        ground, patterns = own[0]["ground"], sorted({name for ad in own for name in ad["rule"]})
        quotes = [f"“{one_line(phrase)}”" for ad in own for phrase in ad["phrase"]]
        yield Finding(
            ground,
            own,
            own[0]["country"],
            f"used the words {listed(quotes, 'or')}, which may put people off on the ground of "
            f"{_GROUNDS.get(ground, ground)}.",
            "A pattern found the words, and such wording can be lawful or harmless: read the whole ad.",
            f"In context: {listed(f'“{one_line(context)}”' for ad in own for context in ad['context'])}.",
            # Every pattern for age is an upper limit or a preference for the young.
            oldest_affected=65 if ground == "age" else None,
            wording_patterns=patterns,
        )


def check(evidence: Evidence) -> Checks:
    return examined(evidence, evidence.ads, "text to search; words in images are not read", "")


KIND = Kind(
    "exclusionary_wording", "Wording", "A pattern found words in the text that may put a group off.", find, check
)
