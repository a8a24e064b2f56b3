"""Classifies each distinct text once per model, and remembers the answers."""

from pathlib import Path

import polars as pl

from audit_pipeline.enrich.classifier import INPUT, OUTPUT, Classifier
from audit_pipeline.enrich.memory import Remembered
from audit_pipeline.progress import Progress, no_progress


def classify_once(
    ads: pl.DataFrame, classifier: Classifier, memory: Path | None = None, progress: Progress = no_progress
) -> pl.DataFrame:
    """The ads, in order, with the classifier's OUTPUT. `memory` is a folder for this model's answers."""
    # Most of the work is in polars and SciPy, which let other threads run meanwhile.
    work = Remembered("Classifying texts", classifier.classify, OUTPUT, classifier.batch_size, classifier.threads)
    return ads.with_columns(work.answers(ads.select(INPUT.names()), memory, progress))
