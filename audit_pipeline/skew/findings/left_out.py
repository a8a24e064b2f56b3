"""What the kinds share that find a group left out, by an ad's targeting or in its delivery."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import polars as pl

from audit_pipeline.skew.baselines import population_cells
from audit_pipeline.skew.eligible import admitted_part
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.phrases import NOUNS, people
from audit_pipeline.skew.own_bands import share_within
from audit_pipeline.skew.per_ad import NEARLY_ALL
from audit_pipeline.tables.common import META
from audit_pipeline.tables.comparisons import COMPARED_CELLS
from audit_pipeline.wording import counted

OTHER_ADS = "The page may have reached them with ads that this study lacks."


def no_targeting(evidence: Evidence) -> str:
    if evidence.platform == META:
        return "No ad discloses its targeting. Meta gives it only for ads that reached the EU or the UK."
    return "The imported tables do not give this part of the ads' targeting."


def with_shortfall(evidence: Evidence, ads: pl.DataFrame, admitted: pl.DataFrame) -> pl.DataFrame:
    """Adds the exposures that the cells left out whole would have had as residents."""
    is_left_out = admitted_part(admitted) == 0
    population = population_cells(evidence.tables.read("baselines"), ads["country"])
    expected = (population * is_left_out).sum(1)
    actual = share_within(ads.select(list(COMPARED_CELLS)).to_numpy(), ads["women"].to_numpy(), is_left_out)
    gap = np.where(is_left_out.any(1), expected - actual, np.nan)
    return ads.with_columns(shortfall=pl.Series(gap, nan_to_null=True) * pl.col("reach")).drop(COMPARED_CELLS)


def against_population(ads: Sequence[Row]) -> Row:
    known = [ad["shortfall"] for ad in ads if ad["shortfall"] is not None]
    return {"shortfall": float(round(sum(known))), "baseline": "population"} if known else {}


def beside(evidence: Evidence, own: Sequence[Row]) -> list[Row]:
    """The page's other ads of the class with the same text, or from the same time: campaigns are often split."""
    texts, ids = {ad["text_sha256"] for ad in own} - {None}, {ad["ad_id"] for ad in own}
    first = min(ad["started_at"] or datetime.min for ad in own)
    last = max(ad["stopped_at"] or datetime.max for ad in own)
    return [
        ad
        for ad in evidence.of_same_advertiser(own[0]).iter_rows(named=True)
        if ad["ad_id"] not in ids
        and (
            ad["text_sha256"] in texts
            or ((ad["started_at"] or datetime.min) <= last and (ad["stopped_at"] or datetime.max) >= first)
        )
    ]


def companions(evidence: Evidence, own: Sequence[Row], left_out: str) -> str:
    """Of the ads beside these, those that reached that gender or, with no audience to go by, were open to it."""
    others = beside(evidence, own)
    shares = (
        (ad, ad["women"] if left_out == "female" else 1 - ad["women"]) for ad in others if ad["women"] is not None
    )
    reached = [ad for ad, share in shares if share > 1 - NEARLY_ALL]
    aimed = [ad for ad in others if ad["women"] is None and ad["target_gender"] in ("all", left_out)]
    return though(own, [*reached, *aimed], f"{'open to' if aimed else 'that reached'} {people(left_out)}")


def though(own: Sequence[Row], others: Sequence[Row], which: str) -> str:
    if not others:
        return ""
    texts = {ad["text_sha256"] for ad in own} - {None}
    same_text = sorted({ad["text_sha256"] in texts for ad in others})
    alike = " or ".join("with the same text" if is_same else "in that period" for is_same in same_text)
    number = counted(len(others), f"other {NOUNS[own[0]['label']]} ad")
    return f", though the page ran {number} {alike} {which}"
