"""Trains the classifier and labels ads with it."""

from pathlib import Path

import polars as pl

from audit_pipeline.enrich.naive_bayes import MODE, NaiveBayes
from audit_pipeline.enrich.training_ads import read_corpus
from audit_pipeline.gate.step import Product
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.study import Study

_BATCH = 5000


def train_classifier(study: Study, scratch: Path) -> Product:
    corpus = read_corpus()
    model = NaiveBayes.train(corpus)
    target = study.derived / "models" / f"{MODE}.npz"
    model.save(scratch / target.name)
    row = {
        "mode": MODE,
        "model_id": model.model_id,
        "model_path": target.relative_to(study.root).as_posix(),
        "training_ads": corpus.height,
        "classes": len(model.heads["label"]),
        "terms": len(model.terms),
    }
    return Product(pl.DataFrame([row]), {target: scratch / target.name})


def label_ads(ads: pl.DataFrame, model: NaiveBayes, progress: Progress = no_progress) -> pl.DataFrame:
    """Each distinct text is classified once."""
    ads = ads.with_columns(pl.col("text").fill_null(""))
    texts = ads["text"].unique().sort().to_list() or [""]
    batches = []
    for start in range(0, len(texts), _BATCH):
        batch = texts[start : start + _BATCH]
        batches.append(model.predict(batch).with_columns(text=pl.Series(batch)))
        progress("Classifying texts", start + len(batch), len(texts))
    labelled = ads.join(pl.concat(batches), on="text", how="left")
    return labelled.with_columns(mode=pl.lit(MODE), model_id=pl.lit(model.model_id))
