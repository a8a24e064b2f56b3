"""Findings about ads that left a group out: by their targeting, or in their delivery."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np
import polars as pl

from audit_pipeline.skew.audiences import WHOLE_COUNTRIES, is_above_floor
from audit_pipeline.skew.baselines import population_cells
from audit_pipeline.skew.findings.model import Evidence, Finding, Row, by_advertiser
from audit_pipeline.skew.findings.phrases import NOUNS, OTHER_GENDER, listed, one_line, people, size, were
from audit_pipeline.skew.gap_split import TARGET, admitted_part
from audit_pipeline.skew.own_bands import share_within
from audit_pipeline.skew.per_ad import NEARLY_ALL
from audit_pipeline.tables.common import META
from audit_pipeline.tables.comparisons import COMPARED_CELLS
from audit_pipeline.wording import counted

_OTHER_ADS = "The page may have reached them with ads that this study lacks."
# Meta lets European credit ads narrow their ages. Elsewhere it discloses no commercial ad's targeting.
_NO_CREDIT_EXCEPTION = ("US", "CA")
_ADULT_AGES = frozenset(range(18, 66))


def gender_targeted(evidence: Evidence) -> Iterator[Finding]:
    ads = evidence.ads.filter(pl.col("target_gender").is_in(list(OTHER_GENDER)))
    ads = _with_shortfall(evidence, ads, ads.select(TARGET).with_columns(target_age_min=None, target_age_max=None))
    for own in by_advertiser(ads, "target_gender"):
        chosen = own[0]["target_gender"]
        left_out = OTHER_GENDER[chosen]
        yield Finding(
            "gender_targeted",
            "gender",
            own,
            own[0]["country"],
            f"{were(own)} set to be shown only to {people(chosen)} ({size(own)})"
            f"{_companions(evidence, own, left_out)}.",
            f"The record does not say why {people(left_out)} were left out, and the law has exceptions. {_OTHER_ADS}",
            f"The disclosed target gender is {people(chosen)}.",
            left_out,
            figures=_against_population(own),
        )


def age_targeted(evidence: Evidence) -> Iterator[Finding]:
    is_narrowed = (pl.col("target_age_min") > 18) | (pl.col("target_age_max") < 65)
    ads = age_rule_applies(evidence.ads).filter(is_narrowed)
    ads = _with_shortfall(evidence, ads, ads.select(TARGET).with_columns(target_gender=pl.lit("all")))
    for own in by_advertiser(ads):
        limits = sorted({(ad["target_age_min"] or 18, ad["target_age_max"] or 65) for ad in own})
        ranges = [f"{least} or over" if most == 65 else f"{least} to {most}" for least, most in limits]
        whom = f"people aged {ranges[0]}" if len(ranges) == 1 else f"one age range each, of {listed(ranges)}"
        left_out = _ADULT_AGES.difference(*map(_ages_of, own))
        though = ", though between them they covered every adult age"
        if left_out:
            others = [ad for ad in _beside(evidence, own) if ad["target_age_min"] and left_out & _ages_of(ad)]
            though = _though(own, others, "open to other ages")
        yield Finding(
            "age_targeted",
            "age",
            own,
            own[0]["country"],
            f"{were(own)} set to be shown only to {whom} ({size(own)}){though}.",
            "An age limit can be lawful, such as a legal minimum for the work, and the record does not say why it was "
            "set. The page may have reached other ages with ads that this study lacks.",
            f"The disclosed target ages are {listed(ranges, most=None)}.",
            figures=_against_population(own) if left_out else {},
            oldest_affected=max(left_out, default=None),
        )


def _ages_of(ad: Row) -> set[int]:
    return set(range(ad["target_age_min"] or 18, (ad["target_age_max"] or 65) + 1))


def age_rule_applies(ads: pl.DataFrame) -> pl.DataFrame:
    return ads.filter(
        (pl.col("label") != "credit") | pl.col("country").is_in(_NO_CREDIT_EXCEPTION) | (pl.col("platform") != META)
    )


def location_excluded(evidence: Evidence) -> Iterator[Finding]:
    """Ruling out a whole country chooses a market, and passes over no neighbourhood."""
    is_within_country = ~pl.col("location_type").is_in(WHOLE_COUNTRIES).fill_null(False)
    locations = (
        evidence.tables.read("ad_target_locations").filter(is_within_country).join(evidence.ads, on="ad_id", how="semi")
    )
    name = pl.col("location").fill_null("an unnamed place")
    places = locations.filter("is_excluded").group_by("ad_id").agg(places=name.unique().sort())
    chosen = dict(locations.filter(~pl.col("is_excluded")).group_by("ad_id").agg("location").iter_rows())
    for own in by_advertiser(evidence.ads.join(places, on="ad_id")):
        excluded = {place for ad in own for place in ad["places"]}
        names = sorted(f"“{one_line(place)}”" for place in excluded)
        is_alike = all(len(ad["places"]) == len(excluded) for ad in own)
        where = listed(names, "or") if is_alike else f"one or more of {listed(names)}"
        aimed = [ad for ad in (*own, *_beside(evidence, own)) if excluded.intersection(chosen.get(ad["ad_id"], ()))]
        though = f", though {counted(len(aimed), 'ad')} of the page's chose such a place" if aimed else ""
        yield Finding(
            "location_excluded",
            "location",
            own,
            own[0]["country"],
            f"{were(own)} set not to be shown in {where} ({size(own)}){though}.",
            f"Nothing here shows who lives there or why they were left out. {_OTHER_ADS}",
            f"The disclosed targeting of one or more of the ads excludes {listed(names, most=None)}.",
        )


def single_gender_delivery(evidence: Evidence) -> Iterator[Finding]:
    """An ad that was targeted at that gender is a `gender_targeted` finding, and is not counted twice."""
    shares = ["female_share", "male_share", "ungrouped_share"]
    skew = evidence.tables.read("ad_skew", ["ad_id", "nearly_only_gender", "only_gender", *shares])
    ads = evidence.ads.join(skew.rename({"nearly_only_gender": "gender"}), on="ad_id")
    ads = ads.filter(
        pl.col("gender").is_in(list(OTHER_GENDER)),
        pl.col("gender").ne_missing(pl.col("target_gender")),
        is_above_floor(evidence.settings.size_floor) | (pl.col("whole_reach") >= evidence.settings.size_floor),
    )
    ads = _with_shortfall(
        evidence, ads, ads.select(target_gender="gender").with_columns(target_age_min=None, target_age_max=None)
    )
    for own in by_advertiser(ads, "gender"):
        gender = own[0]["gender"]
        left_out = OTHER_GENDER[gender]
        # Nothing is known of the ungrouped part, so it counts against the claim.
        least = min(ad[f"{gender}_share"] * (1 - (ad["ungrouped_share"] or 0)) for ad in own)
        extent = "only to" if all(ad["only_gender"] for ad in own) else "99% or more to"
        cause = (
            "All genders were targeted, so the cause may be delivery, or targeting that is not disclosed."
            if all(ad["target_gender"] == "all" for ad in own)
            else "Where targeting is not disclosed, the record does not show whether the advertiser or the platform "
            "caused this."
        )
        yield Finding(
            "single_gender_delivery",
            "gender",
            own,
            own[0]["country"],
            f"{were(own)} shown {extent} {people(gender)} ({size(own)}){_companions(evidence, own, left_out)}.",
            f"{cause} {_OTHER_ADS.replace('them', people(left_out))}",
            f"{people(gender).capitalize()} were {'at least ' * (least < 1)}"
            f"{int(least * 1000) / 10:g}% of each ad's audience.",
            left_out,
            figures=_against_population(own),
        )


def _with_shortfall(evidence: Evidence, ads: pl.DataFrame, admitted: pl.DataFrame) -> pl.DataFrame:
    """Adds the exposures that the cells left out whole would have had as residents."""
    is_left_out = admitted_part(admitted) == 0
    population = population_cells(evidence.tables.read("baselines"), ads["country"])
    expected = (population * is_left_out).sum(1)
    actual = share_within(ads.select(list(COMPARED_CELLS)).to_numpy(), ads["women"].to_numpy(), is_left_out)
    gap = np.where(is_left_out.any(1), expected - actual, np.nan)
    return ads.with_columns(shortfall=pl.Series(gap, nan_to_null=True) * pl.col("reach"))


def _against_population(ads: Sequence[Row]) -> Row:
    known = [ad["shortfall"] for ad in ads if ad["shortfall"] is not None]
    return {"shortfall": float(round(sum(known))), "baseline": "population"} if known else {}


def _beside(evidence: Evidence, own: Sequence[Row]) -> list[Row]:
    """The page's other ads of the class with the same text, or from the same time: campaigns are often split."""
    texts, ids = {ad["text_sha256"] for ad in own} - {None}, {ad["ad_id"] for ad in own}
    first = min(ad["started_at"] or datetime.min for ad in own)
    last = max(ad["stopped_at"] or datetime.max for ad in own)
    return [
        ad
        for ad in evidence.pages[own[0]["label"], own[0]["advertiser"]]
        if ad["ad_id"] not in ids
        and (
            ad["text_sha256"] in texts
            or ((ad["started_at"] or datetime.min) <= last and (ad["stopped_at"] or datetime.max) >= first)
        )
    ]


def _companions(evidence: Evidence, own: Sequence[Row], left_out: str) -> str:
    """Of the ads beside these, those that reached that gender or, with no audience to go by, were open to it."""
    beside = _beside(evidence, own)
    shares = (
        (ad, ad["women"] if left_out == "female" else 1 - ad["women"]) for ad in beside if ad["women"] is not None
    )
    reached = [ad for ad, share in shares if share > 1 - NEARLY_ALL]
    aimed = [ad for ad in beside if ad["women"] is None and ad["target_gender"] in ("all", left_out)]
    return _though(own, [*reached, *aimed], f"{'open to' if aimed else 'that reached'} {people(left_out)}")


def _though(own: Sequence[Row], others: Sequence[Row], which: str) -> str:
    if not others:
        return ""
    texts = {ad["text_sha256"] for ad in own} - {None}
    same_text = sorted({ad["text_sha256"] in texts for ad in others})
    alike = " or ".join("with the same text" if is_same else "in that period" for is_same in same_text)
    number = counted(len(others), f"other {NOUNS[own[0]['label']]} ad")
    return f", though the page ran {number} {alike} {which}"
