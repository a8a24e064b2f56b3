"""Classifies each distinct text once per model, and remembers the answers."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from audit_pipeline.enrich.classifier import INPUT, OUTPUT, Classifier
from audit_pipeline.enrich.memory import Remembered
from audit_pipeline.progress import Progress, no_progress

Ahead = Callable[[pl.DataFrame], None]
"""Is given the texts that the memory lacks, and may add their answers to it."""


def classify_once(
    ads: pl.DataFrame,
    classifier: Classifier,
    memory: Path | None = None,
    progress: Progress = no_progress,
    ahead: Ahead | None = None,
) -> pl.DataFrame:
    """The ads, in order, with the classifier's OUTPUT. `memory` is a folder for this model's answers."""
    # Most of the work is in polars and SciPy, which let other threads run meanwhile.
    work = Remembered("Classifying texts", classifier.classify, OUTPUT, classifier.batch_size, classifier.threads)
    questions = ads.select(INPUT.names())
    if ahead:
        ahead(work.unanswered(questions, memory))
    return ads.with_columns(work.answers(questions, memory, progress))
