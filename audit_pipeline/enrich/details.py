"""What the text of a housing, employment or credit ad says: its job, its pay, and whom it may put off."""

from dataclasses import asdict
from functools import cache
from typing import Any

import polars as pl

from audit_pipeline.enrich.exclusionary import exclusionary_wording
from audit_pipeline.enrich.pay import stated_pay
from audit_pipeline.tables.common import AUDITED_CLASSES, JOB_FAMILIES
from audit_pipeline.tables.enrich import AD_JOBS, AD_WORDING

# The two classifications cut differently, so each is only the group where most of the family's jobs fall.
_NEAREST_ISCO = {
    ("0", "Armed forces occupations"): "55",
    ("1", "Managers"): "11",
    ("21", "Science and engineering professionals"): "17 19",
    ("22", "Health professionals"): "29",
    ("23", "Teaching professionals"): "25",
    ("24", "Business and administration professionals"): "13",
    ("25", "Information and communications technology professionals"): "15",
    ("26", "Legal, social and cultural professionals"): "21 23 27",
    ("4", "Clerical support workers"): "43",
    ("51", "Personal service workers"): "35 39",
    ("52", "Sales workers"): "41",
    ("53", "Personal care workers"): "31",
    ("54", "Protective services workers"): "33",
    ("6", "Skilled agricultural, forestry and fishery workers"): "45",
    ("71", "Building and related trades workers, excluding electricians"): "47",
    ("72", "Metal, machinery and related trades workers"): "49",
    ("81", "Stationary plant and machine operators"): "51",
    ("83", "Drivers and mobile plant operators"): "53",
    ("91", "Cleaners and helpers"): "37",
}

OCCUPATIONS = {
    JOB_FAMILIES[soc]: {
        "job_family": JOB_FAMILIES[soc],
        "soc_code": f"{soc}-0000",
        "isco_code": code,
        "isco_group": name,
    }
    for (code, name), socs in _NEAREST_ISCO.items()
    for soc in socs.split()
}


def job_details(subclasses: list[str], words: str) -> dict[str, Any]:
    """The columns of `ad_jobs` that are known."""
    pay = stated_pay(words)
    stated = {f"pay_{name}": value for name, value in asdict(pay).items()} if pay else {}
    return (OCCUPATIONS[subclasses[0]] if subclasses else {}) | stated


def ad_jobs(ads: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    details = cache(lambda subclasses, words: job_details(list(subclasses), words))
    jobs = _with_words(ads, labels.filter(label="employment")).select("ad_id", "subclasses", "words")
    rows = [{"ad_id": ad_id, **details(tuple(subclasses), words)} for ad_id, subclasses, words in jobs.iter_rows()]
    return pl.DataFrame(rows, schema=AD_JOBS.schema)


def ad_wording(ads: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    phrases = cache(exclusionary_wording)
    audited = _with_words(ads, labels.filter(pl.col("label").is_in(AUDITED_CLASSES))).select("ad_id", "label", "words")
    rows = [
        {"ad_id": ad_id, "phrase_number": number, **asdict(phrase)}
        for ad_id, label, words in audited.iter_rows()
        for number, phrase in enumerate(phrases(words, label), 1)
    ]
    return pl.DataFrame(rows, schema=AD_WORDING.schema)


def _with_words(ads: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    words = pl.concat_str("text", "link_title", "link_description", separator="\n", ignore_nulls=True)
    return labels.join(ads, on="ad_id").with_columns(words=words)
