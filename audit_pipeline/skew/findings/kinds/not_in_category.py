"""Ads that Meta's own category for their class did not return."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from audit_pipeline.enrich.declared import DECLARED_CLASSES
from audit_pipeline.skew.findings.evidence import Evidence
from audit_pipeline.skew.findings.model import Checks, Finding, Kind, by_advertiser, examined
from audit_pipeline.skew.findings.phrases import size, were
from audit_pipeline.tables.common import CATEGORY_CLASSES, META

LEAST_CATEGORY_QUERIES = 2


def find(evidence: Evidence) -> Iterator[Finding]:
    for own in by_advertiser(_asked_for(evidence).filter(~pl.col("is_listed"))):
        times = min(ad["queries"] for ad in own)
        yield Finding(
            "category",
            own,
            own[0]["country"],
            f"{were(own)} not returned when the Ad Library was repeatedly asked for that page's ads in that category "
            f"({size(own)}).",
            "That suggests, and does not prove, that the category was not declared: identical queries can give "
            "different results, and Meta's categories are not the same as these classes.",
            f"Each ad was found by another query, and is absent from at least {times} completed category queries.",
        )


def check(evidence: Evidence) -> Checks:
    if evidence.platform != META:  # The categories are Meta's own policy.
        return {}
    lack = "It needs two completed category queries on the ad's page, made with `adaudit collect`."
    return examined(evidence, _asked_for(evidence), "repeated category queries on the page", lack)


def _asked_for(evidence: Evidence) -> pl.DataFrame:
    """The ads that repeated category queries on their page should have returned, with `queries` and `is_listed`."""
    asked = evidence.sql(
        Path(__file__).with_name("category_queries.sql"),
        chosen=evidence.ads.select("ad_id", "label", "page_id", "country", "started_at", "stopped_at"),
        categories=list(CATEGORY_CLASSES),
        classes=list(CATEGORY_CLASSES.values()),
    )
    return evidence.ads.join(asked.filter(pl.col("queries") >= LEAST_CATEGORY_QUERIES), on="ad_id").with_columns(
        is_listed=pl.col("was_returned") | DECLARED_CLASSES.list.contains(pl.col("label"))
    )


KIND = Kind(
    "not_in_category",
    "Missing from Meta’s category",
    "Completed category queries on the ad's page missed it, while another query showed it in the archive.",
    find,
    check,
)
