"""What the text of a housing, employment or credit ad says: its job, its pay, and whom it may put off."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from audit_pipeline.enrich.cache import CachedWork, per_distinct
from audit_pipeline.enrich.exclusionary import exclusionary_wording
from audit_pipeline.enrich.pay import stated_pay
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.tables.common import AUDITED_CLASSES, JOB_FAMILIES
from audit_pipeline.tables.enrich import AD_JOBS, AD_WORDING, WORDS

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


_PAY = pl.Schema({name: dtype for name, dtype in AD_JOBS.schema.items() if name.startswith("pay_")})
_PHRASES = pl.Schema({"phrases": pl.List(pl.Struct(AD_WORDING.schema.to_frame().drop("ad_id").schema))})
WHOLE_TEXT = pl.concat_str(WORDS, separator="\n", ignore_nulls=True)


def job_details(subclasses: list[str], words: str) -> dict[str, Any]:
    """The columns of `ad_jobs` that are known."""
    pay = stated_pay(words)
    stated = {f"pay_{name}": value for name, value in asdict(pay).items()} if pay else {}
    return (OCCUPATIONS[subclasses[0]] if subclasses else {}) | stated


def ad_jobs(
    ads: pl.DataFrame, labels: pl.DataFrame, cache: Path | None = None, progress: Progress = no_progress
) -> pl.DataFrame:
    jobs = labels.filter(label="employment").select("ad_id", job_family=pl.col("subclasses").list.first())
    pay = CachedWork("Reading pay", _pay, _PAY)
    jobs = per_distinct(with_words(jobs, ads), WORDS, lambda texts: pay.answers(texts, cache, progress))
    uncoded = ("occupation", "isco_sub_major", "occupation_phrase", "occupation_source")
    jobs = jobs.with_columns(pl.lit(None, pl.String).alias(name) for name in uncoded)
    return jobs.join(pl.DataFrame(list(OCCUPATIONS.values())), on="job_family", how="left").select(AD_JOBS.names)


def ad_wording(
    ads: pl.DataFrame, labels: pl.DataFrame, cache: Path | None = None, progress: Progress = no_progress
) -> pl.DataFrame:
    audited = with_words(labels.filter(pl.col("label").is_in(AUDITED_CLASSES)).select("ad_id", "label"), ads)
    wording = CachedWork("Reading wording", _phrases, _PHRASES)
    found = per_distinct(audited, ["label", *WORDS], lambda texts: wording.answers(texts, cache, progress))
    found = found.select("ad_id", "phrases").filter(pl.col("phrases").list.len() > 0)
    return found.explode("phrases").unnest("phrases")


def with_words(rows: pl.DataFrame, ads: pl.DataFrame) -> pl.DataFrame:
    """Each row with its ad's text. A join, or a gather across chunks, would copy every text."""
    found = rows.join(ads.select("ad_id").with_row_index("row"), on="ad_id", how="left")
    return found.drop("row").hstack(ads.select(WORDS).rechunk()[found["row"]])


def _pay(texts: pl.DataFrame) -> pl.DataFrame:
    stated = (job_details([], words) for words in texts.select(WHOLE_TEXT).to_series())
    return pl.DataFrame([[pay.get(name) for name in _PAY] for pay in stated], schema=_PAY, orient="row")


def _phrases(texts: pl.DataFrame) -> pl.DataFrame:
    phrases = [
        [{"phrase_number": number, **asdict(phrase)} for number, phrase in enumerate(exclusionary_wording(*row), 1)]
        for row in texts.select(WHOLE_TEXT, "label").iter_rows()
    ]
    return pl.DataFrame({"phrases": phrases}, schema=_PHRASES)
