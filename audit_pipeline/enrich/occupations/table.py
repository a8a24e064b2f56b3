"""The occupation columns of `ad_jobs`."""

from dataclasses import asdict, astuple
from pathlib import Path

import polars as pl

from audit_pipeline.enrich.cache import CachedWork, per_distinct
from audit_pipeline.enrich.occupations.coder import Coding, code_ad, code_title
from audit_pipeline.progress import Progress

CORRECTION_COLUMNS = ["correction_number", "text_sha256", "occupation"]
_READ = ("text", "link_title", "language")
_CODING = pl.Schema(dict.fromkeys(asdict(Coding()), pl.String()))


def with_occupations(
    jobs: pl.DataFrame, corrections: pl.DataFrame, cache: Path | None, progress: Progress
) -> pl.DataFrame:
    """The latest title that a correction gives outranks the text, if the catalogue has a place for it."""
    coder = CachedWork("Reading occupations", _code_ads, _CODING)
    coded = per_distinct(jobs, _READ, lambda texts: coder.answers(texts, cache, progress))
    coded = coded.with_columns(occupation_source=pl.when(pl.col("isco_sub_major").is_not_null()).then(pl.lit("text")))
    titles = (
        corrections.drop_nulls("occupation")
        .join(jobs.select("text_sha256"), on="text_sha256", how="semi")
        .sort("correction_number")
        .unique("text_sha256", keep="last")
    )
    corrected = per_distinct(titles.select("text_sha256", title="occupation"), ["title"], _code_titles)
    corrected = corrected.drop_nulls("isco_sub_major").with_columns(occupation_source=pl.lit("correction"))
    return coded.update(corrected.drop("title"), on="text_sha256", include_nulls=True)


def _code_ads(texts: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([astuple(code_ad(*row)) for row in texts.iter_rows()], schema=_CODING, orient="row")


def _code_titles(titles: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([astuple(code_title(title)) for title in titles["title"]], schema=_CODING, orient="row")
