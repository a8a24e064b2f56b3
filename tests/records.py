"""Small model-written Ad Library records, and the same records in each shape of export."""

import csv
import io
import json

JOB = "We are hiring truck drivers. Full time, paid weekly. Apply now."
FLAT = "Two-bedroom apartment for rent, with a balcony. Book a viewing."
LOAN = "Personal loans with a fixed APR and no early repayment fee. Check your rate."
PIZZA = "Fresh pizza delivered in thirty minutes. Order tonight and get a free dessert."
TOKEN = "EAA" + "Fake0Token1" * 8


def shares(*cells):
    return [{"age": age, "gender": gender, "percentage": str(share)} for age, gender, share in cells]


def counts(country="NL", **bands):
    """counts(b25_34=(women, men, unknown), ...)"""
    rows = [
        {"age_range": band[1:].replace("_", "-")}
        | {k: n for k, n in zip(("female", "male", "unknown"), people, strict=False) if n}
        for band, people in bands.items()
    ]
    return [{"country": country, "age_gender_breakdowns": rows}]


def ad(ad_id, text=JOB, women=0.25, **fields):
    record = {
        "id": str(ad_id),
        "page_id": "77",
        "page_name": "Example Café",
        "ad_delivery_start_time": "2024-03-15",
        "ad_delivery_stop_time": "2024-04-02",
        "ad_creative_bodies": [text],
        "impressions": {"lower_bound": "1000", "upper_bound": "1999"},
        "publisher_platforms": ["facebook", "instagram"],
        "demographic_distribution": shares(("25-34", "female", women), ("45-54", "male", round(1 - women, 9))),
        "delivery_by_region": [{"region": "Ohio", "percentage": "1"}],
    }
    return {key: value for key, value in (record | fields).items() if value is not None}


def varied_ads():
    targeted = {
        "age_country_gender_reach_breakdown": counts(b25_34=(40, 0)),
        "target_gender": "Women",
        "target_ages": ["25", "40"],
        "target_locations": [{"name": "Utrecht", "type": "CITY", "excluded": False, "num_obfuscated": 0}],
    }
    return [ad(1), ad(2, FLAT, 0.7, page_id="78"), ad(3, LOAN, 0.4), ad(4, PIZZA, 0.5), ad(5, JOB, **targeted)]


def as_page(ads, **extra):
    return json.dumps({"data": ads, **extra}, ensure_ascii=False).encode()


def as_array(ads):
    return json.dumps(ads, indent=2).encode()


def as_lines(ads):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in ads).encode()


def as_csv(ads, delimiter=","):
    def cell(value):
        if isinstance(value, dict):
            return ", ".join(f"{key}: {bound}" for key, bound in value.items())
        if isinstance(value, list):
            return ",".join(item if isinstance(item, str) else json.dumps(item) for item in value)
        return value

    names = list(dict.fromkeys(name for record in ads for name in record))
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter)
    writer.writerow("ad_archive_id" if name == "id" else name for name in names)
    writer.writerows([cell(record.get(name, "")) for name in names] for record in ads)
    return out.getvalue().encode()
