"""The model-written ads that ship with adaudit, and what a model trains on. None of the corpus is a real ad."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from audit_pipeline.storage.files import sha256_bytes
from audit_pipeline.tables.common import JOB_FAMILIES

CORRECTION_IMPORTANCE = 3.0
"""How many corpus ads one corrected real ad counts for."""

_CORPUS = Path(__file__).parent / "corpus"
_FIELDS = {
    **dict.fromkeys(("label", "job_family", "resembles", "language", "page_name", "title", "text"), pl.String()),
    "subclasses": pl.List(pl.String),
}


@cache
def read_corpus() -> pl.DataFrame:
    """One row per ad, in order of hash. An employment ad's subclass is its job family."""
    ads = pl.concat(pl.read_ndjson(path.read_bytes(), schema=_FIELDS) for path in sorted(_CORPUS.glob("*.jsonl")))
    family = pl.concat_list(pl.col("job_family").replace_strict(JOB_FAMILIES, default=None)).list.drop_nulls()
    # The split follows from the text alone, so adding ads never moves one from test to train.
    draw = pl.col("hash").str.to_integer(base=16) % 100
    return (
        ads.with_columns(hash=pl.Series([sha256_bytes(text.encode())[:8] for text in ads["text"]]))
        .with_columns(
            corpus_id=pl.concat_str("language", "hash", separator="-"),
            split=pl.when(draw < 10)
            .then(pl.lit("test"))
            .when(draw < 15)
            .then(pl.lit("development"))
            .otherwise(pl.lit("train")),
            subclasses=pl.when(pl.col("label") == "employment").then(family).otherwise("subclasses"),
        )
        .sort("hash", "corpus_id")
    )


def training_examples(corpus: pl.DataFrame, corrections: Sequence[dict[str, Any]] = ()) -> pl.DataFrame:
    """The corpus's train split, then the corrected texts."""
    columns = ["corpus_id", "label", "subclasses", "page_name", "title", "text", "language"]
    written = corpus.filter(split="train").sort(pl.col("corpus_id").str.slice(3), "corpus_id").select(columns)
    corrected = [
        (
            f"correction-{item['text_sha256'][:8]}",
            *(item[name] for name in ("label", "subclasses", "page_name")),
            "\n".join(filter(None, (item["link_title"], item["link_description"]))) or None,
            item["text"],
            None,
        )
        for item in corrections
    ]
    return pl.concat(
        [
            written.with_columns(importance=1.0, are_subclasses_known=True),
            pl.DataFrame(corrected, schema=written.schema, orient="row").with_columns(
                importance=CORRECTION_IMPORTANCE, are_subclasses_known=pl.col("subclasses").list.len() > 0
            ),
        ]
    )
