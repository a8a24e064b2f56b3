"""A study's classifier: what it is trained on, and where it is kept."""

from pathlib import Path

import polars as pl

from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.enrich.loaded import loaded_once
from audit_pipeline.enrich.models.weights import load_weights, save_weights, unpacked
from audit_pipeline.enrich.models.word_lists import read_word_lists
from audit_pipeline.enrich.retraining import trained_on
from audit_pipeline.enrich.settings import classifier_settings
from audit_pipeline.enrich.training import Training
from audit_pipeline.enrich.training_ads import training_examples
from audit_pipeline.gate.step import Output
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.files import sha256_file, sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.enrich import CORRECTION_SOURCES


def study_training(
    study: Study, ledger: list[Entry], corpus: pl.DataFrame, progress: Progress = no_progress
) -> Training:
    examples = training_examples(corpus, trained_on(ledger))
    return Training(classifier_settings(study), examples, read_word_lists(study.word_lists), progress)


def training_version(study: Study, ledger: list[Entry]) -> str:
    """Changes with the settings, the study's word lists, and a retraining; not with a correction alone."""
    settings = classifier_settings(study).model_dump()
    settings["encoder"] = settings["encoder"].removeprefix(str(study.root))
    own_lists = read_word_lists(study.word_lists) if study.word_lists.is_dir() else None
    learned = [
        [item[name] for name in ("text_sha256", "label", "subclasses", "label_source", "page_name")]
        for item in trained_on(ledger)
    ]
    return sha256_json([settings, own_lists, learned])


def train_classifier(study: Study, training: Training, scratch: Path) -> Output:
    models = {"classifier.npz": training} | ({"untaught.npz": training.untaught} if training.is_taught else {})
    files, identities = {}, []
    for name, model in models.items():
        weights = model.run()
        save_weights(weights, scratch / name, compress=False)
        files[study.derived / "models" / name] = scratch / name
        identities.append(unpacked(weights["identity"]))
    paths, sources = [path.relative_to(study.root).as_posix() for path in files], training.examples["label_source"]
    row = {
        "mode": identities[0][0],
        "model_id": identities[0][1],
        "model_path": paths[0],
        "untaught_path": paths[-1],
        "training_ads": sources.null_count(),
        "corrections": sources.is_in(CORRECTION_SOURCES).sum(),
        "study_ads": sources.is_in(("model", "declared")).sum(),
        "classes": training.examples["label"].n_unique(),
    }
    return Output(pl.DataFrame([row]), files)


def load_classifier(study: Study, path: str, progress: Progress = no_progress) -> Classifier:
    """`path` is one of those in the `classifier` table."""
    return Classifier(load_weights(study.root / path), classifier_settings(study), progress)


def shared_classifier(study: Study, path: str) -> Classifier:
    """As `load_classifier`, but once for all the parts of a build."""
    key = (study.root, sha256_file(study.root / path), classifier_settings(study))
    return loaded_once(key, lambda: load_classifier(study, path))
