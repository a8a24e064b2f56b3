"""The skew stage's comparisons and findings from records with known labels, through the real steps and gates."""

import random
from datetime import date, timedelta

import polars as pl

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.validate import enforce
from tests.unit.frames import snapshot

BANDS = ("18-24", "25-34", "35-44", "45-54", "55-64", "65+")
WHOLE_COUNTRY = {"name": "Netherlands", "type": "countries", "excluded": False}


def eu_ad(ad_id, label, women, page=None, reach=6000, country="NL", ages=(1,) * 6, day="2024-03-15", **fields):
    """A model-written ad that is open to everyone. `label` is taken as its class."""
    rows = [
        {"age_range": band, "female": round(people * women), "male": round(people * (1 - women))}
        for band, people in zip(BANDS, (reach * part / sum(ages) for part in ages), strict=True)
    ]
    page = str(page or 9000 + int(ad_id))
    record = {
        "id": str(ad_id),
        "label": label,
        "page_id": page,
        "page_name": f"Example {page}",
        "ad_creative_bodies": [f"Text {ad_id}"],
        "ad_delivery_start_time": day,
        "ad_delivery_stop_time": str(date.fromisoformat(day) + timedelta(days=5)),
        "age_country_gender_reach_breakdown": [{"country": country, "age_gender_breakdowns": rows}],
        "target_gender": "All",
        "target_ages": ["18", "65"],
        "target_locations": [WHOLE_COUNTRY],
    }
    return {key: value for key, value in (record | fields).items() if value is not None}


def advertisers(first_id, label, women, count=20, spread=0.04, **fields):
    """One ad each, with female shares whose mean is exactly `women`."""
    draws = random.Random(first_id)
    offsets = [draws.gauss(0, spread) for _ in range(count)]
    mean = sum(offsets) / count
    return [eu_ad(first_id + n, label, women + offset - mean, **fields) for n, offset in enumerate(offsets)]


class Analysis:
    """Builds a table, and what it rests on, when it is first read."""

    def __init__(self, records, study, ledger=(), found=None, **tables):
        self.study, self.ledger = study.create(), list(ledger)
        found = found or snapshot(records)
        declared = dict(found.ads.select("ad_id", "declared_categories").iter_rows())
        labels = [
            {
                "ad_id": record["id"],
                "label": record["label"],
                "subclasses": record.get("subclasses", []),
                "is_doubtful": record.get("is_doubtful", False),
                "confidence": 0.9,
                "reviewer": record.get("reviewer"),
                "text_sha256": record["ad_creative_bodies"][0],
                "label_source": record.get("label_source", "person" if "reviewer" in record else "model"),
                "declared_categories": declared[record["id"]],
                "model_label": record["label"],
                "model_confidence": 0.7 if record.get("is_doubtful") else 0.9,
                "text_label": record.get("text_label", record["label"]),
                "text_confidence": record.get("text_confidence", 0.9),
                "unselected_label": record.get(
                    "unselected_label", "unclear" if record.get("is_doubtful") else record["label"]
                ),
                "unselected_subclasses": record.get("subclasses", []),
            }
            for record in records
        ]
        given = {name: [] for name in ("ad_regions", "ad_wording", "api_slices", "ad_queries", "corrections")}
        jobs = [
            {"ad_id": record["id"], **record.get("job", {})} for record in records if record["label"] == "employment"
        ]
        given |= {"ad_labels": labels, "ad_jobs": jobs, "ad_topics": [], **tables}
        self.tables = {
            "ads": found.ads,
            "observations": found.observations,
            "ad_demographics": found.demographics,
            "ad_targeting": found.targeting,
            "ad_target_locations": found.locations,
            **{name: pl.DataFrame(rows, STEPS[name].table.schema) for name, rows in given.items()},
        }

    def table(self, name):
        if name not in self.tables:
            step = STEPS[name]
            inputs = Inputs(self.study, self.ledger, self.study.root, self.table, step.inputs)
            inputs = inputs.with_tables(shared=step.shared(inputs)) if step.shared else inputs
            result = step.compute(inputs)
            frames = [result] if isinstance(result, pl.DataFrame) else [step.table.schema.to_frame(), *result]
            frame = step.table.arrange(pl.concat(map(step.table.arrange, frames)))
            enforce(step.table, frame, step.rules, inputs.with_tables(**{name: frame}))
            self.tables[name] = frame
        return self.tables[name]

    def read(self, name, columns=None):
        return self.table(name).select(columns or pl.all())

    def sql(self, query, /, **given):
        return Inputs(self.study, self.ledger, self.study.root, self.table, self.tables).sql(query, **given)

    def one(self, name, **key):
        (row,) = self.read(name).filter(**key).to_dicts()
        return row

    def women(self, baseline, label="employment", ad_set="all", level="class", **key):
        key = {"level": level, "ad_set": ad_set, "label": label, "baseline": baseline, **key}
        return self.one("comparisons", audience_group="female", **key)

    def findings(self, kind):
        return self.read("findings").filter(kind=kind).sort("rank").to_dicts()
