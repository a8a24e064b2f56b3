"""A seeded generator of Ad Library records."""

import random
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from audit_pipeline.synthetic.cases import CASES, Case
from audit_pipeline.synthetic.texts import CLOSINGS, OFFERS, PLACES, TRADES

Ad = dict[str, Any]

PLANTED_FEMALE_SHARE = {"housing": 0.62, "employment": 0.36, "credit": 0.43, "political": 0.50, "other": 0.51}
"""The female share of an average ad of each class, around which advertisers and ads vary."""

_BANDS = ("18-24", "25-34", "35-44", "45-54", "55-64", "65+")
_AGE_WEIGHTS = {
    "housing": (14, 36, 22, 13, 9, 6),
    "employment": (29, 31, 20, 12, 6, 2),
    "credit": (7, 17, 28, 24, 15, 9),
    "political": (8, 12, 15, 18, 21, 26),
    "other": (15, 21, 19, 17, 15, 13),
}
_UNKNOWN_SHARE = 0.01
_BETWEEN_ADVERTISERS = 0.04
_BETWEEN_ADVERTISERS_BY_AGE = 0.2
_BETWEEN_ADS = 0.05


def generate_ads(
    seed: int = 0,
    advertisers: int = 30,
    mean_ads: float = 8,
    female_share: Mapping[str, float] = PLANTED_FEMALE_SHARE,
    with_cases: bool = False,
) -> list[Ad]:
    """Ads from this many advertisers in each class. `planted_label` holds each one's true class.

    `with_cases` has the first few advertisers of a class each do something that calls for a finding.
    """
    rng = random.Random(seed)
    ads: list[Ad] = []
    for class_number, (label, planted) in enumerate(female_share.items()):
        drawn = []
        cases = iter(CASES.get(label, ()) if with_cases else ())
        for number in range(1, advertisers + 1):
            page_id = f"synthetic-{seed}-{class_number}{number:04}"
            page_name = f"Fictional {rng.choice(TRADES[label])} {number} (synthetic)"
            lean = rng.gauss(0, _BETWEEN_ADVERTISERS)
            count = 1 + int(rng.expovariate(1 / mean_ads))
            case = next(cases, Case())
            drawn += [(page_id, page_name, case, rng.gauss(lean, _BETWEEN_ADS)) for _ in range(count)]
        # Centring the draws makes the planted share the mean of these very ads, so a test can be strict.
        excess = sum(deviation if case.women is None else case.women - planted for *_, case, deviation in drawn)
        centre = excess / max(sum(case.women is None for *_, case, _ in drawn), 1)
        for page_id, page_name, case, deviation in drawn:
            women = min(max(planted + deviation - centre, 0), 1 - _UNKNOWN_SHARE) if case.women is None else case.women
            ad = {"id": f"synthetic-{seed}-{len(ads) + 1:06}", "page_id": page_id, "page_name": page_name}
            ads.append(ad | _ad(rng, label, women, page_name, case))
    return ads


def _ad(rng: random.Random, label: str, women: float, page_name: str, case: Case) -> Ad:
    start = date(2024, 1, 1) + timedelta(days=rng.randrange(700))
    place = rng.choice(PLACES)
    unknown = 0 if women in (0, 1) else _UNKNOWN_SHARE
    genders = {"female": women, "male": 1 - unknown - women, "unknown": unknown}
    tilt = random.Random(page_name).lognormvariate(0, _BETWEEN_ADVERTISERS_BY_AGE)
    usual = case.age_weights or _AGE_WEIGHTS[label]
    weights = [weight * tilt**band * rng.uniform(0.7, 1.3) for band, weight in enumerate(usual)]
    ages = {band: weight / sum(weights) for band, weight in zip(_BANDS, weights, strict=True)}
    size = 300 + int(rng.lognormvariate(8, 1.2))
    offer = case.offer or rng.choice(OFFERS[label])
    ad: Ad = {
        "synthetic": True,
        "planted_label": label,
        "ad_creation_time": str(start - timedelta(days=rng.randrange(3))),
        "ad_delivery_start_time": str(start),
        "ad_creative_bodies": [f"{offer.format(place=place)} {rng.choice(CLOSINGS[label])}"],
        "ad_creative_link_captions": ["fictional.example"],
        "publisher_platforms": ["facebook", "instagram"],
        "languages": ["en"],
    }
    if rng.random() < 0.9:
        ad["ad_delivery_stop_time"] = str(start + timedelta(days=rng.randrange(45)))
    if label == "political":
        return ad | {"bylines": page_name} | _as_shares(rng, genders, ages, size)
    return ad | _as_counts(genders, ages, size, page_name) | case.fields


def _as_shares(rng: random.Random, genders: dict[str, float], ages: dict[str, float], size: int) -> Ad:
    split = round(rng.random(), 6)
    return {
        "currency": "EUR",
        "spend": {"lower_bound": "100", "upper_bound": "199"},
        "impressions": {"lower_bound": str(size // 1000 * 1000), "upper_bound": str(size // 1000 * 1000 + 999)},
        "demographic_distribution": [
            {"percentage": f"{age_share * share:.6f}", "age": band, "gender": gender}
            for band, age_share in ages.items()
            for gender, share in genders.items()
        ],
        "delivery_by_region": [
            {"percentage": f"{split:.6f}", "region": "Fictional North"},
            {"percentage": f"{1 - split:.6f}", "region": "Fictional South"},
        ],
    }


def _as_counts(genders: dict[str, float], ages: dict[str, float], size: int, page_name: str) -> Ad:
    rows = [
        {"age_range": band}
        | {gender: people for gender, share in genders.items() if (people := round(size * age_share * share))}
        for band, age_share in ages.items()
    ]
    return {
        "eu_total_reach": size,
        "age_country_gender_reach_breakdown": [{"country": "IE", "age_gender_breakdowns": rows}],
        "target_gender": "All",
        "target_ages": ["18", "65"],
        "target_locations": [{"name": "Ireland", "num_obfuscated": 0, "type": "countries", "excluded": False}],
        "beneficiary_payers": [{"payer": page_name, "beneficiary": page_name, "current": True}],
    }
