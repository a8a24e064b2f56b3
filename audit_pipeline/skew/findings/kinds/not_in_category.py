"""Ads that were not in Meta's own category for their class."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.skew.findings.declarations import with_declarations
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.left_out import MAY_NARROW_AGES, NARROWS_AGES
from audit_pipeline.skew.findings.model import Checks, Finding, Kind, by_advertiser, examined
from audit_pipeline.skew.findings.phrases import size, were
from audit_pipeline.tables.common import META
from audit_pipeline.wording import counted


def find(evidence: Evidence) -> Iterator[Finding]:
    if evidence.platform != META or evidence.ads.is_empty():
        return
    is_narrowed = (pl.col("target_gender") != "all") | (NARROWS_AGES & ~MAY_NARROW_AGES)
    ads = with_declarations(evidence, evidence.ads).with_columns(is_narrowed=is_narrowed)
    for own in by_advertiser(ads.filter(~pl.col("is_declared"))):
        asked = [ad for ad in own if not ad["is_stated"]]
        if stated := len(own) - len(asked):
            claim = f"{were(own)} not listed in that category by the Ad Library"
            shown = f"The source states the categories of {counted(stated, 'ad')}, and this is not among them. "
        else:
            claim = f"{were(own)} not returned when the Ad Library was repeatedly asked for that page's ads in that "
            claim, shown = f"{claim}category", ""
        if asked:
            shown += (
                f"Each {'other ' * bool(stated)}ad was found by another query, and is absent from at least "
                f"{min(ad['queries'] for ad in asked)} completed category queries."
            )
        doubts = ["a file may not be true to the archive"] * bool(stated)
        doubts += ["identical queries can give different results"] * bool(asked)
        yield Finding(
            "category",
            own,
            own[0]["country"],
            f"{claim} ({size(own)}){_narrowed(own)}.",
            f"That suggests, and does not prove, that the category was not declared: {', '.join(doubts)}, and Meta's "
            "categories are not the same as these classes.",
            shown.strip(),
        )


def check(evidence: Evidence) -> Checks:
    if evidence.platform != META:  # The categories are Meta's own policy.
        return {}
    lack = (
        "It needs a file that states each ad's category, or two completed category queries on the ad's page, made "
        "with `adaudit collect`. Ads that Meta's policy did not cover are left out."
    )
    having = "a stated category, or repeated category queries on the page"
    return examined(evidence, with_declarations(evidence, evidence.ads), having, lack)


def _narrowed(own: list[Row]) -> str:
    if not (number := sum(bool(ad["is_narrowed"]) for ad in own)):
        return ""
    which = "it" if len(own) == 1 else "all of them" if number == len(own) else f"{number:,} of them"
    return f", and {which} left out some adult ages or a gender"


KIND = Kind(
    "not_in_category",
    "Missing from Meta’s category",
    "The source gives the ad's categories without its own, or completed category queries on its page missed it.",
    find,
    check,
)
