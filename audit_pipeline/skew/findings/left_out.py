"""What the kinds share that find a group left out, by an ad's targeting or in its delivery."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import polars as pl

from audit_pipeline.skew.baselines import population_cells
from audit_pipeline.skew.eligible import admitted_part
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.phrases import NOUNS, audience_size, people, size
from audit_pipeline.skew.intervals import Array
from audit_pipeline.skew.own_bands import share_within
from audit_pipeline.skew.per_ad import NEARLY_ALL
from audit_pipeline.tables.common import META
from audit_pipeline.tables.comparisons import COMPARED_CELLS
from audit_pipeline.wording import counted

OTHER_ADS = "The page may have reached them with ads that this study lacks."

NARROWS_AGES = (pl.col("target_age_min") > 18) | (pl.col("target_age_max") < 65)
MAY_NARROW_AGES = (
    (pl.col("label") == "credit")
    & ~pl.col("country").is_in(("US", "CA")).fill_null(False)
    & (pl.col("platform") == META)
)
"""Meta lets European credit ads narrow their ages. Elsewhere it discloses no commercial ad's targeting."""

TOKEN = 0.1
"""Other ads excuse nothing if they are less than this part of the size of those in the finding."""

OUTSIDE_SETTING = "delivery outside that setting"
_LEAK = 0.05
"""Up to this part of an audience may lie outside the disclosed targeting without casting doubt on it."""

_OF_WORKING_AGE = np.array([age != "65+" for _, age in COMPARED_CELLS.values()])


def delivery_cause(disclosed: str) -> str:
    """`disclosed` says why the disclosed targeting is not the cause, and is empty if there is none."""
    if disclosed:
        return f"{disclosed}, so the cause may be delivery, or targeting that is not disclosed."
    return (
        "Where targeting is not disclosed, the record does not show whether the advertiser or the platform caused this."
    )


def no_targeting(evidence: Evidence) -> str:
    if evidence.platform == META:
        return "No ad discloses its targeting. Meta gives it only for ads that reached the EU or the UK."
    return "The imported tables do not give this part of the ads' targeting."


def with_shortfall(
    evidence: Evidence, ads: pl.DataFrame, admitted: pl.DataFrame, among: Array | int = 1
) -> pl.DataFrame:
    """Adds the exposures that the cells left out whole would have had as residents.

    `part_left_out` is only for ranking: it counts parts of cells too, and for a job ad nobody over 64.
    `outside` is the part of the audience that lay in those cells all the same.
    `among` is the part of each cell that counts at all.
    """
    admitted_parts = admitted_part(admitted)
    is_left_out = (admitted_parts == 0) & (among > 0)
    population = population_cells(evidence.tables.read("baselines"), ads["country"])
    expected = (population * is_left_out * among).sum(1)
    actual = share_within(ads.select(list(COMPARED_CELLS)).to_numpy(), ads["women"].to_numpy(), is_left_out)
    gap = np.where(is_left_out.any(1), expected - actual, np.nan)
    outside = np.where(actual > _LEAK, actual, 0)
    is_job = (ads["label"] == "employment").to_numpy()[:, None]
    residents = np.nan_to_num(population, nan=1) * (_OF_WORKING_AGE | ~is_job)
    return ads.drop(COMPARED_CELLS).with_columns(
        shortfall=pl.Series(gap, nan_to_null=True) * pl.col("reach"),
        part_left_out=((residents * (1 - admitted_parts) * among).sum(1) / residents.sum(1) - outside).clip(0),
        outside=outside,
    )


def yet_reached(own: Sequence[Row]) -> str:
    """The setting may have been changed, or only a suggestion to the platform. Either way, it kept nobody out."""
    if not (shares := [ad["outside"] for ad in own if ad["outside"] > _LEAK]):
        return ""
    which = f" for {len(shares):,} of these {len(own):,} ads" * (len(own) > 1)
    most = f"{'up to ' * (len(shares) > 1)}{max(shares):.0%}"
    return f"; yet the record shows {OUTSIDE_SETTING}{which} ({most} of the audience)"


def against_population(ads: Sequence[Row]) -> Row:
    known = [ad["shortfall"] for ad in ads if ad["shortfall"] is not None]
    harm = {"harm": sum(ad["part_left_out"] * audience_size(ad) for ad in ads)}
    return harm | {"shortfall": float(round(sum(known))), "baseline": "population"} if known else harm


def is_token(own: Sequence[Row], others: Sequence[Row]) -> bool:
    """Where an ad has `part_reached`, only that part of it counts. Ads of unknown size may be large."""
    if any(ad["reach"] is None and ad["impressions_lower"] is None for ad in others):
        return False
    return sum(audience_size(ad) * ad.get("part_reached", 1) for ad in others) < TOKEN * sum(map(audience_size, own))


def beside(evidence: Evidence, own: Sequence[Row]) -> list[Row]:
    """The advertiser's other ads of the class with the same text, or from the same time: campaigns are often split."""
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
    reached = [ad | {"part_reached": share} for ad, share in shares if share > 1 - NEARLY_ALL]
    aimed = [ad for ad in others if ad["women"] is None and ad["target_gender"] in ("all", left_out)]
    return though(own, [*reached, *aimed], f"{'open to' if aimed else 'that reached'} {people(left_out)}")


def though(own: Sequence[Row], others: Sequence[Row], which: str) -> str:
    if is_token(own, others):
        return ""
    texts = {ad["text_sha256"] for ad in own} - {None}
    same_text = sorted({ad["text_sha256"] in texts for ad in others})
    alike = " or ".join("with the same text" if is_same else "in that period" for is_same in same_text)
    number = counted(len(others), f"other {NOUNS[own[0]['label']]} ad")
    who = (
        "the page"
        if len({ad["page_id"] for ad in (*own, *others)}) == 1
        else "pages with the same payer or beneficiary"
    )
    return f", though {who} ran {number} {alike} {which} ({size(others, with_country=False)})"
