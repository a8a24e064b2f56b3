"""Classifies each distinct text once per model, and remembers the answers."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from audit_pipeline.enrich.classifier import INPUT, OUTPUT, Classifier
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.files import sha256_bytes, write_atomically


def classify_once(
    ads: pl.DataFrame, classifier: Classifier, memory: Path | None = None, progress: Progress = no_progress
) -> pl.DataFrame:
    """The ads, in order, with the classifier's OUTPUT. `memory` is a folder for this model's answers."""
    distinct = ads.select(INPUT.names()).unique(maintain_order=True)
    keys = [sha256_bytes("\0".join(part or "" for part in row).encode()) for row in distinct.iter_rows()]
    distinct = distinct.with_columns(key=pl.Series(keys, dtype=pl.String))
    answers = [OUTPUT.to_frame().with_columns(key=pl.lit(None, pl.String)), *_remembered(memory)]
    new = distinct.unique("key", maintain_order=True).join(
        pl.concat(answers), on="key", how="anti", maintain_order="left"
    )
    done = 0
    batches = list(new.iter_slices(classifier.batch_size))
    # Most of the work is in polars and SciPy, which let other threads run meanwhile.
    pool = ThreadPoolExecutor(classifier.threads)
    try:
        for batch, answer in zip(batches, pool.map(classifier.classify, batches), strict=True):
            answers.append(answer.with_columns(batch["key"]))
            if memory:
                _remember(memory, answers[-1])
            done += batch.height
            progress("Classifying texts", done, new.height)
    finally:
        pool.shutdown(cancel_futures=True)
    answered = distinct.join(pl.concat(answers).unique("key"), on="key").drop("key")
    return ads.join(answered, on=INPUT.names(), how="left", nulls_equal=True, maintain_order="left")


def _remember(memory: Path, answers: pl.DataFrame) -> None:
    written = io.BytesIO()
    answers.write_parquet(written)
    write_atomically(memory / f"{sha256_bytes(written.getvalue())}.parquet", written.getvalue())


def _remembered(memory: Path | None) -> list[pl.DataFrame]:
    """Each file is named by its hash, so a damaged one is passed over."""
    files = ((path.stem, path.read_bytes()) for path in (sorted(memory.glob("*.parquet")) if memory else ()))
    return [pl.read_parquet(data) for name, data in files if sha256_bytes(data) == name]
