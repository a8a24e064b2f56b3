"""Findings about ads that left a group out: by their targeting, or in their delivery."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from audit_pipeline.skew.audiences import WHOLE_COUNTRIES
from audit_pipeline.skew.baselines import population_cells
from audit_pipeline.skew.findings.model import Evidence, Finding, Row, by_advertiser
from audit_pipeline.skew.findings.phrases import OTHER_GENDER, listed, one_line, people, size, were
from audit_pipeline.skew.gap_split import TARGET, admitted_part
from audit_pipeline.skew.like_ads import is_above_floor
from audit_pipeline.tables.comparisons import COMPARED_CELLS
from audit_pipeline.wording import counted, percent

_OTHER_ADS = "The page may have reached them with ads that this study lacks."
# Meta lets European credit ads narrow their ages. Elsewhere it discloses no commercial ad's targeting.
_NO_CREDIT_EXCEPTION = ("US", "CA")


def gender_targeted(evidence: Evidence) -> Iterator[Finding]:
    ads = evidence.ads.filter(pl.col("target_gender").is_in(list(OTHER_GENDER)))
    ads = _with_shortfall(evidence, ads, ads.select(TARGET).with_columns(target_age_min=None, target_age_max=None))
    for own in by_advertiser(_with_companions(evidence, ads, "target_gender"), "target_gender"):
        chosen = own[0]["target_gender"]
        left_out = OTHER_GENDER[chosen]
        yield Finding(
            "gender_targeted",
            "gender",
            own,
            own[0]["country"],
            f"{were(own)} set to be shown only to {people(chosen)} ({size(own)}){_companions(own, people(left_out))}.",
            f"The record does not say why {people(left_out)} were left out, and the law has exceptions. {_OTHER_ADS}",
            f"The disclosed target gender is {people(chosen)}.",
            left_out,
            figures=_against_population(own),
        )


def age_targeted(evidence: Evidence) -> Iterator[Finding]:
    is_narrowed = (pl.col("target_age_min") > 18) | (pl.col("target_age_max") < 65)
    ads = age_rule_applies(evidence.ads).filter(is_narrowed)
    ads = _with_shortfall(evidence, ads, ads.select(TARGET).with_columns(target_gender=pl.lit("all")))
    ads = _with_companions(evidence, ads, "target_age_min", "target_age_max")
    for own in by_advertiser(ads):
        limits = sorted({(ad["target_age_min"] or 18, ad["target_age_max"] or 65) for ad in own})
        ranges = [f"{least} or over" if most == 65 else f"{least} to {most}" for least, most in limits]
        yield Finding(
            "age_targeted",
            "age",
            own,
            own[0]["country"],
            f"{were(own)} set to be shown only to people aged {listed(ranges, 'or')} ({size(own)})"
            f"{_companions(own, 'other ages')}.",
            f"An age limit can be lawful, such as a legal minimum for the work, and the record does not say why other "
            f"ages were left out. {_OTHER_ADS}",
            f"The disclosed target ages are {listed(ranges, most=None)}.",
            figures=_against_population(own),
            oldest_affected=max(65 if most < 65 else least - 1 for least, most in limits),
        )


def age_rule_applies(ads: pl.DataFrame) -> pl.DataFrame:
    return ads.filter((pl.col("label") != "credit") | pl.col("country").is_in(_NO_CREDIT_EXCEPTION))


def location_excluded(evidence: Evidence) -> Iterator[Finding]:
    """Ruling out a whole country chooses a market, and passes over no neighbourhood."""
    is_within_country = ~pl.col("location_type").is_in(WHOLE_COUNTRIES).fill_null(False)
    excluded = evidence.tables.read("ad_target_locations").filter("is_excluded", is_within_country)
    places = excluded.group_by("ad_id").agg(places=pl.col("location").fill_null("an unnamed place"))
    for own in by_advertiser(evidence.ads.join(places, on="ad_id")):
        names = sorted({f"“{one_line(place)}”" for ad in own for place in ad["places"]})
        yield Finding(
            "location_excluded",
            "location",
            own,
            own[0]["country"],
            f"{were(own)} set not to be shown in {listed(names, 'or')} ({size(own)}).",
            f"Nothing here shows who lives there or why they were left out. {_OTHER_ADS}",
            f"The disclosed targeting of one or more of the ads excludes {listed(names, most=None)}.",
        )


def single_gender_delivery(evidence: Evidence) -> Iterator[Finding]:
    """An ad that was targeted at that gender is a `gender_targeted` finding, and is not counted twice."""
    skew = evidence.tables.read("ad_skew", ["ad_id", "nearly_only_gender", "only_gender", "female_share", "male_share"])
    ads = evidence.ads.join(skew.rename({"nearly_only_gender": "gender"}), on="ad_id")
    ads = _with_companions(evidence, ads, "gender", among=ads).filter(
        pl.col("gender").is_in(list(OTHER_GENDER)),
        pl.col("gender").ne_missing(pl.col("target_gender")),
        is_above_floor(evidence.settings.size_floor),
    )
    ads = _with_shortfall(
        evidence, ads, ads.select(target_gender="gender").with_columns(target_age_min=None, target_age_max=None)
    )
    for own in by_advertiser(ads, "gender"):
        gender = own[0]["gender"]
        left_out, least = OTHER_GENDER[gender], min(ad[f"{gender}_share"] for ad in own)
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
            f"{were(own)} shown {extent} {people(gender)} ({size(own)}){_companions(own, people(left_out))}.",
            f"{cause} {_OTHER_ADS.replace('them', people(left_out))}",
            f"{people(gender).capitalize()} were {'at least ' * (least < 1)}{percent(least)} of each ad's audience.",
            left_out,
            figures=_against_population(own),
        )


def _with_shortfall(evidence: Evidence, ads: pl.DataFrame, admitted: pl.DataFrame) -> pl.DataFrame:
    """Adds the share of residents, and of the audience, in the cells that were left out whole."""
    is_left_out = admitted_part(admitted) == 0
    population = population_cells(evidence.tables.read("baselines"), ads["country"])
    expected, actual = (
        (cells * is_left_out).sum(1) for cells in (population, ads.select(list(COMPARED_CELLS)).to_numpy())
    )
    gap = np.where(is_left_out.any(1), expected - actual, np.nan)
    return ads.with_columns(shortfall=pl.Series(gap, nan_to_null=True) * pl.col("reach"))


def _against_population(ads: Sequence[Row]) -> Row:
    known = [ad["shortfall"] for ad in ads if ad["shortfall"] is not None]
    return {"shortfall": float(round(sum(known))), "baseline": "population"} if known else {}


def _with_companions(
    evidence: Evidence, ads: pl.DataFrame, *audience: str, among: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Adds the page's ads with the same text and another audience: a campaign is often split so."""
    key = ["advertiser", "text_sha256"]
    others = evidence.ads.drop_nulls(audience) if among is None else among
    others = others.group_by(*key, *audience).agg(companions=pl.col("ad_id"))
    differs = pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_right")) for name in audience)
    found = others.drop("companions").join(others, on=key).filter(differs)
    found = found.group_by(*key, *audience).agg(pl.col("companions").explode())
    return ads.join(found, on=[*key, *audience], how="left", maintain_order="left")


def _companions(ads: Sequence[Row], to: str) -> str:
    distinct = {tuple(ad["companions"] or ())[:1]: ad["companions"] or () for ad in ads}
    others = {ad_id for companions in distinct.values() for ad_id in companions}
    if not others:
        return ""
    return f", though the page also ran the same text for {to} ({counted(len(others), 'ad')})"
