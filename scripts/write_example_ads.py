"""Writes the tutorial's synthetic ads. Their texts are model-written, and their audiences are drawn at random."""

import json
from pathlib import Path

from audit_pipeline.synthetic.generator import Ad, generate_ads
from audit_pipeline.synthetic.texts import PLACES

TARGET = Path(__file__).parents[1] / "docs" / "examples" / "example-ads.json"

JOBS = (
    ("Garage", 0.39, "We are hiring a car mechanic in {}. Full time, permanent contract. Apply now."),
    ("Kitchen", 0.50, "Now hiring cooks for our {} restaurant, full time or part time. Send us your CV."),
    ("Clinic", 0.61, "Registered nurses wanted at our {} clinic. Flexible shifts. Apply today."),
)
HAULAGE = (
    "We are hiring truck drivers in Exampleton. €42,000 a year, and home every night. Apply now.",
    "Truck driver wanted for our Mockbury depot. Full time, permanent contract. Send us your CV.",
)
GAME = "We are hiring dragon riders! Join our team in Sky Legends, the video game. No experience needed."


def drawn(seed: int, advertisers: int, women: float) -> list[Ad]:
    """One ad for each advertiser, with the ages of an ordinary ad's audience."""
    return generate_ads(seed, advertisers, mean_ads=0.01, female_share={"other": women})


def renamed(ad: Ad, name: str, text: str) -> Ad:
    name = f"Fictional {name} (synthetic)"
    payers = [{"payer": name, "beneficiary": name, "current": True}]
    return ad | {"page_name": name, "beneficiary_payers": payers, "ad_creative_bodies": [text]}


def for_men(ad: Ad) -> Ad:
    for row in ad["age_country_gender_reach_breakdown"][0]["age_gender_breakdowns"]:
        row["male"] = sum(row.pop(gender, 0) for gender in ("female", "male", "unknown"))
    return ad | {"target_gender": "Men"}


def example_ads() -> list[Ad]:
    """One employer leaves out women. So does a game, whose ad the model takes for a job's."""
    haulage = drawn(1, len(HAULAGE), 0.5)
    ads = [
        for_men(renamed(ad, "Haulage", text)) | {"page_id": haulage[0]["page_id"]}
        for ad, text in zip(haulage, HAULAGE, strict=True)
    ]
    ads += [for_men(renamed(ad, "Games", GAME)) for ad in drawn(2, 1, 0.5)]
    for seed, (trade, women, text) in enumerate(JOBS, 3):
        for number, ad in enumerate(drawn(seed, 5, women)):
            ads.append(renamed(ad, f"{trade} {number + 1}", text.format(PLACES[number])))
    ads += drawn(6, 22, 0.51)
    return [{key: value for key, value in ad.items() if key != "planted_label"} for ad in ads]


def example_file() -> str:
    """A saved reply of the API, with one ad to a line."""
    lines = ",\n".join(json.dumps(ad, ensure_ascii=False) for ad in example_ads())
    return f'{{"data": [\n{lines}\n]}}\n'


if __name__ == "__main__":
    TARGET.write_text(example_file(), encoding="utf-8", newline="\n")
