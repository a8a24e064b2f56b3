"""Classifies each distinct text once per model, and caches the answers."""

from pathlib import Path

import polars as pl

from audit_pipeline.enrich.cache import CachedWork
from audit_pipeline.enrich.classifier import INPUT, OUTPUT, Classifier
from audit_pipeline.progress import Progress, no_progress


def classify_once(
    ads: pl.DataFrame, classifier: Classifier, cache: Path | None = None, progress: Progress = no_progress
) -> pl.DataFrame:
    """The ads, in order, with the classifier's OUTPUT. Within `cache`, each model has a folder for its answers."""
    # Most of the work is in polars and SciPy, which let other threads run meanwhile.
    work = CachedWork("Classifying texts", classifier.classify, OUTPUT, classifier.batch_size, classifier.threads)
    folder = cache / classifier.cache_name if cache else None
    return ads.with_columns(work.answers(ads.select(INPUT.names()), folder, progress))
