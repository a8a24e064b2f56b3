"""From ads to their labels and features."""

from functools import partial
from pathlib import Path

import polars as pl

from audit_pipeline.assets import records
from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.enrich import (
    corrections,
    details,
    evaluation,
    labels,
    modes,
    study_model,
    time_features,
    training_ads,
)
from audit_pipeline.enrich.memory import memory_folder
from audit_pipeline.expectations import enrich as suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.step import Output
from audit_pipeline.skew.settings import analysis_settings
from audit_pipeline.storage.versions import module_version
from audit_pipeline.tables import enrich, robustness


def _memory(build: Inputs, name: str) -> Path:
    return memory_folder(build.study.derived, name, module_version(labels.__name__, modes.__name__, details.__name__))


def _labelled_texts(build: Inputs) -> tuple[pl.DataFrame, pl.DataFrame]:
    return build.read("ads", ["ad_id", *enrich.WORDS]), build.read("ad_labels", ["ad_id", "label", "subclasses"])


@table_asset(enrich.TRAINING_ADS, rules=suites.TRAINING_ADS)
def corpus(build: Inputs) -> pl.DataFrame:
    return training_ads.read_corpus()


@table_asset(enrich.CLASSIFIER, deps=["training_ads"], rules=suites.CLASSIFIER, records=[records.TRAINING])
def trained_classifier(build: Inputs) -> Output:
    training = study_model.study_training(build.study, build.ledger, build.read("training_ads"), build.progress)
    return study_model.train_classifier(build.study, training, build.scratch)


@table_asset(enrich.CLASSIFIER_CONFUSION, deps=["training_ads", "classifier"], rules=suites.CLASSIFIER_CONFUSION)
def classifier_confusion(build: Inputs) -> pl.DataFrame:
    classifier = study_model.load_classifier(build.study, build.read("classifier")["model_path"].item(), build.progress)
    return evaluation.confusion(build.read("training_ads"), classifier)


@table_asset(enrich.CLASSIFIER_SCORES, deps=["classifier_confusion"], rules=suites.CLASSIFIER_SCORES)
def classifier_scores(build: Inputs) -> pl.DataFrame:
    return evaluation.scores(build.read("classifier_confusion"))


@table_asset(enrich.CORRECTIONS, rules=suites.CORRECTIONS, records=[records.CORRECTIONS])
def corrected_labels(build: Inputs) -> pl.DataFrame:
    return corrections.corrections_table(build.ledger)


@table_asset(
    enrich.AD_LABELS,
    deps=["ads", "classifier", "corrections"],
    rules=suites.AD_LABELS,
    records=[records.DEVICE],
    in_parts=True,
)
def ad_labels(build: Inputs) -> pl.DataFrame:
    described, memory = build.read("classifier"), partial(_memory, build)
    path, untaught_path = described.select("model_path", "untaught_path").row(0)
    classifier = study_model.load_classifier(build.study, path)
    untaught = classifier if untaught_path == path else study_model.load_classifier(build.study, untaught_path)
    ads, corrected = build.read("ads", labels.AD_COLUMNS), build.read("corrections")
    return labels.label_ads(ads, classifier, untaught, corrected, memory, build.progress)


@table_asset(enrich.AD_JOBS, deps=["ads", "ad_labels"], rules=suites.AD_JOBS, in_parts=True)
def ad_jobs(build: Inputs) -> pl.DataFrame:
    return details.ad_jobs(*_labelled_texts(build), _memory(build, "pay"), build.progress)


@table_asset(enrich.AD_WORDING, deps=["ads", "ad_labels"], rules=suites.AD_WORDING, in_parts=True)
def ad_wording(build: Inputs) -> pl.DataFrame:
    return details.ad_wording(*_labelled_texts(build), _memory(build, "wording"), build.progress)


@table_asset(enrich.AD_TIME_FEATURES, deps=["ads"], rules=suites.AD_TIME_FEATURES, in_parts=True)
def ad_time_features(build: Inputs) -> pl.DataFrame:
    return time_features.time_features(build.read("ads", ["ad_id", "started_at", "stopped_at"]))


@table_asset(
    robustness.AD_MODE_LABELS,
    deps=["ads", "training_ads", "ad_labels"],
    rules=suites.AD_MODE_LABELS,
    records=[records.ANALYSIS, records.TRAINING],
    in_parts=True,
)
def ad_mode_labels(build: Inputs) -> pl.DataFrame:
    study, trained = build.study, study_model.training_version(build.study, build.ledger)[:16]
    return modes.ad_mode_labels(
        build.read("ads", labels.AD_COLUMNS),
        build.read("ad_labels"),
        study_model.study_training(study, build.ledger, build.read("training_ads"), build.progress),
        analysis_settings(study).robustness_modes,
        lambda name: memory_folder(
            study.derived, f"{name}-{trained}", module_version(labels.__name__, modes.__name__, details.__name__)
        ),
    )
