"""The model-written ads that ship with adaudit. None is a real ad."""

from pathlib import Path

import polars as pl

from audit_pipeline.tables.common import JOB_FAMILIES

_CORPUS = Path(__file__).parent / "corpus"
_FIELDS = {
    **dict.fromkeys(("label", "job_family", "resembles", "language", "page_name", "title", "text"), pl.String()),
    "subclasses": pl.List(pl.String),
}


def read_corpus() -> pl.DataFrame:
    """One row per ad. An employment ad's subclass is its job family."""
    ads = pl.concat(pl.read_ndjson(path.read_bytes(), schema=_FIELDS) for path in sorted(_CORPUS.glob("*.jsonl")))
    family = pl.concat_list(pl.col("job_family").replace_strict(JOB_FAMILIES, default=None)).list.drop_nulls()
    return ads.with_columns(subclasses=pl.when(pl.col("label") == "employment").then(family).otherwise("subclasses"))
