"""A study's classifier, and the labels of its ads."""

from dataclasses import asdict, replace
from pathlib import Path

import polars as pl

from audit_pipeline.enrich import corrections
from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.enrich.memory import per_distinct
from audit_pipeline.enrich.models.weights import load_weights, save_weights, unpacked
from audit_pipeline.enrich.models.word_lists import read_word_lists
from audit_pipeline.enrich.predictions import Ahead, classify_once
from audit_pipeline.enrich.settings import classifier_settings
from audit_pipeline.enrich.training import Training
from audit_pipeline.enrich.training_ads import training_examples
from audit_pipeline.gate.step import Product
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import UNCLEAR
from audit_pipeline.tables.enrich import WORDS

AD_COLUMNS = ["ad_id", "page_name", *WORDS, "declared_categories"]
"""What labelling needs of `ads`."""


def study_training(
    study: Study, ledger: list[Entry], corpus: pl.DataFrame, progress: Progress = no_progress
) -> Training:
    examples = training_examples(corpus, corrections.trained_on(ledger))
    return Training(classifier_settings(study), examples, read_word_lists(study.word_lists), progress)


def training_version(study: Study, ledger: list[Entry]) -> str:
    """Changes with the settings, the study's word lists, and a retraining; not with a correction alone."""
    settings = classifier_settings(study)
    settings = replace(settings, encoder=settings.encoder.removeprefix(str(study.root)))
    own_lists = read_word_lists(study.word_lists) if study.word_lists.is_dir() else None
    learned = [(item["text_sha256"], item["label"], item["subclasses"]) for item in corrections.trained_on(ledger)]
    return sha256_json([asdict(settings), own_lists, learned])


def train_classifier(study: Study, training: Training, scratch: Path) -> Product:
    weights, target = training.run(), study.derived / "models" / "classifier.npz"
    save_weights(weights, scratch / target.name, compress=False)
    mode, model_id = unpacked(weights["identity"])
    corrected = training.examples["corpus_id"].str.starts_with("correction").sum()
    row = {
        "mode": mode,
        "model_id": model_id,
        "model_path": target.relative_to(study.root).as_posix(),
        "training_ads": training.examples.height - corrected,
        "corrections": corrected,
        "classes": training.examples["label"].n_unique(),
    }
    return Product(pl.DataFrame([row]), {target: scratch / target.name})


def load_classifier(study: Study, classifier: pl.DataFrame, progress: Progress = no_progress) -> Classifier:
    """The model that the `classifier` table describes."""
    weights = load_weights(study.root / classifier["model_path"].item())
    return Classifier(weights, classifier_settings(study).encoder, progress)


def label_ads(
    ads: pl.DataFrame,
    classifier: Classifier,
    corrected: pl.DataFrame,
    memory: Path | None = None,
    progress: Progress = no_progress,
    ahead: Ahead | None = None,
) -> pl.DataFrame:
    def label(texts: pl.DataFrame) -> pl.DataFrame:
        hashes = [corrections.text_sha256(*row) for row in texts.select(WORDS).iter_rows()]
        texts = texts.with_columns(
            text_sha256=pl.Series(hashes, dtype=pl.String),
            title=pl.concat_str("link_title", "link_description", separator="\n", ignore_nulls=True).replace("", None),
        )
        return classify_once(texts, classifier, memory, progress, ahead)

    labels = per_distinct(ads, ["page_name", *WORDS], label).with_columns(
        model_label="label",
        model_confidence="confidence",
        mode=pl.lit(classifier.mode),
        model_id=pl.lit(classifier.model_id),
    )
    return _with_corrections(labels, corrected, classifier)


def _with_corrections(labels: pl.DataFrame, corrected: pl.DataFrame, classifier: Classifier) -> pl.DataFrame:
    """Where a person gave a class and no subclass, the model still supplies that."""
    current = corrected.filter("is_current").select("text_sha256", "label", "subclasses", "reviewer", "corrected_at")
    if current.is_empty():
        return labels.with_columns(current.select("reviewer", "corrected_at").clear(labels.height))
    changed = labels.drop("label", "subclasses").join(current, on="text_sha256")
    said = pl.format("Labelled by {} on {}.", "reviewer", pl.col("corrected_at").dt.date())
    changed = changed.with_columns(
        subclasses=pl.when(pl.col("subclasses").list.len() > 0)
        .then("subclasses")
        .otherwise(classifier.subclasses.predict(changed, changed["label"])),
        confidence=pl.when(pl.col("label") != UNCLEAR).then(1.0),
        is_doubtful=False,
        reason=said,
    )
    return pl.concat([labels.join(current, on="text_sha256", how="anti"), changed], how="diagonal")
