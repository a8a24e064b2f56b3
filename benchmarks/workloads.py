"""API pages of any size, for timing only."""

import random
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from pathlib import Path

import msgspec

from audit_pipeline.synthetic.generator import Ad, generate_ads
from audit_pipeline.tables.common import CLASSES, EU
from audit_pipeline.tables.comparisons import ADULT_AGES

_PAGE = 500
_MEMBER_STATES = sorted(EU - {"AX", "GF", "GP", "MF", "MQ", "RE", "YT"})


def generated(ads: int) -> Iterator[Ad]:
    """Synthetic ads. Each seed brings new advertisers and new texts."""
    return islice(chain.from_iterable(renamed(generate_ads(seed), seed) for seed in count()), ads)


def many_countries(folder: Path, advertisers: int = 2000) -> Path:
    """Pages with one openly targeted ad from each advertiser, which reached all 27 member states of the EU."""
    draws = random.Random(0)

    def everywhere(ad: Ad) -> Ad:
        people = {
            country: [
                {"age_range": age, "female": draws.randint(20, 400), "male": draws.randint(20, 400)}
                for age in ADULT_AGES
            ]
            for country in _MEMBER_STATES
        }
        kept = ("id", "page_id", "page_name", "ad_creative_bodies", "ad_delivery_start_time", "planted_label")
        return {key: value for key, value in ad.items() if key in kept or "synthetic" in key} | {
            "eu_total_reach": sum(row["female"] + row["male"] for rows in people.values() for row in rows),
            "age_country_gender_reach_breakdown": [
                {"country": country, "age_gender_breakdowns": rows} for country, rows in people.items()
            ],
            "target_gender": "All",
            "target_ages": ["18", "65"],
            "target_locations": [{"name": "European Union", "type": "country_groups", "excluded": False}],
        }

    ads = {ad["page_id"]: ad for ad in generate_ads(advertisers=advertisers // len(CLASSES), mean_ads=2)}
    return write(map(everywhere, ads.values()), folder)


def read(pages: Path) -> Iterator[Ad]:
    for page in sorted(pages.glob("*.json")):
        yield from msgspec.json.decode(page.read_bytes())["data"]


def renamed(ads: Iterable[Ad], copy: int) -> Iterator[Ad]:
    """Ads with ids and texts that no other copy has."""
    # Letters, since the classifier takes all digits for one.
    mark = "q" + "".join("abcdefghij"[int(digit)] for digit in str(copy))
    for ad in ads:
        bodies = [f"{body} {mark}" for body in ad.get("ad_creative_bodies", ())]
        yield ad | {"id": f"{ad['id']}{copy:03}"} | ({"ad_creative_bodies": bodies} if bodies else {})


def write(ads: Iterable[Ad], folder: Path) -> Path:
    """One page at a time, so that a million ads are never in memory."""
    folder.mkdir()
    remaining = iter(ads)
    for number, page in enumerate(iter(lambda: list(islice(remaining, _PAGE)), [])):
        (folder / f"{folder.name}-{number:05}.json").write_bytes(msgspec.json.encode({"data": page}))
    return folder
