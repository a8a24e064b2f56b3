"""What the text of a housing, employment or credit ad says: its job, its pay, and whom it may put off."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from audit_pipeline.enrich.cache import CachedWork, per_distinct
from audit_pipeline.enrich.exclusionary import exclusionary_wording
from audit_pipeline.enrich.occupations.catalogue import MAJOR_GROUPS, SUB_MAJOR_GROUPS
from audit_pipeline.enrich.occupations.coder import Coding
from audit_pipeline.enrich.occupations.table import with_occupations
from audit_pipeline.enrich.pay import stated_pay
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.tables.common import AUDITED_CLASSES, JOB_FAMILIES
from audit_pipeline.tables.enrich import AD_JOBS, AD_WORDING, WORDS

# The two classifications cut differently, so each is only the group where most of the family's jobs fall.
_NEAREST_ISCO = {
    "0": "55",
    "1": "11",
    "21": "17 19",
    "22": "29",
    "23": "25",
    "24": "13",
    "25": "15",
    "26": "21 23 27",
    "4": "43",
    "51": "35 39",
    "52": "41",
    "53": "31",
    "54": "33",
    "6": "45",
    "71": "47",
    "72": "49",
    "81": "51",
    "83": "53",
    "91": "37",
}
_ISCO_NAMES = MAJOR_GROUPS | SUB_MAJOR_GROUPS

FAMILY_CODES = {
    JOB_FAMILIES[soc]: {
        "job_family": JOB_FAMILIES[soc],
        "soc_code": f"{soc}-0000",
        "isco_code": code,
        "isco_group": _ISCO_NAMES[code],
    }
    for code, socs in _NEAREST_ISCO.items()
    for soc in socs.split()
}


_PAY = pl.Schema({name: dtype for name, dtype in AD_JOBS.schema.items() if name.startswith("pay_")})
_PHRASES = pl.Schema({"phrases": pl.List(pl.Struct(AD_WORDING.schema.to_frame().drop("ad_id").schema))})
WHOLE_TEXT = pl.concat_str(WORDS, separator="\n", ignore_nulls=True)


def job_details(subclasses: list[str], words: str, coding: Coding) -> dict[str, Any]:
    """The columns of `ad_jobs` that are known."""
    job = (FAMILY_CODES[subclasses[0]] if subclasses else {}) | _pay_columns(words)
    if group := coding.isco_sub_major:
        job |= {"isco_code": group, "isco_group": _ISCO_NAMES[group]}
    return job | {name: value for name, value in asdict(coding).items() if value}


def ad_jobs(
    ads: pl.DataFrame,
    labels: pl.DataFrame,
    corrections: pl.DataFrame,
    pay_cache: Path | None = None,
    occupation_cache: Path | None = None,
    progress: Progress = no_progress,
) -> pl.DataFrame:
    jobs = labels.filter(label="employment").select(
        "ad_id", "language", "text_sha256", job_family=pl.col("subclasses").list.first()
    )
    pay = CachedWork("Reading pay", _pay, _PAY)
    jobs = per_distinct(with_words(jobs, ads), WORDS, lambda texts: pay.answers(texts, pay_cache, progress))
    jobs = with_occupations(jobs, corrections, occupation_cache, progress)
    return (
        jobs.join(pl.DataFrame(list(FAMILY_CODES.values())), on="job_family", how="left")
        .with_columns(isco_code=pl.coalesce("isco_sub_major", "isco_code"))
        .with_columns(isco_group=pl.col("isco_code").replace_strict(_ISCO_NAMES, return_dtype=pl.String))
        .select(AD_JOBS.names)
    )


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


def _pay_columns(words: str) -> dict[str, Any]:
    pay = stated_pay(words)
    return {f"pay_{name}": value for name, value in asdict(pay).items()} if pay else {}


def _pay(texts: pl.DataFrame) -> pl.DataFrame:
    stated = (_pay_columns(words) for words in texts.select(WHOLE_TEXT).to_series())
    return pl.DataFrame([[pay.get(name) for name in _PAY] for pay in stated], schema=_PAY, orient="row")


def _phrases(texts: pl.DataFrame) -> pl.DataFrame:
    phrases = [
        [{"phrase_number": number, **asdict(phrase)} for number, phrase in enumerate(exclusionary_wording(*row), 1)]
        for row in texts.select(WHOLE_TEXT, "label").iter_rows()
    ]
    return pl.DataFrame({"phrases": phrases}, schema=_PHRASES)
