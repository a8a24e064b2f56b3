"""From ads to their labels and features."""

from pathlib import Path
from types import ModuleType

import polars as pl

from audit_pipeline.assets import records
from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.enrich import (
    classifier,
    corrections,
    details,
    evaluation,
    labels,
    modes,
    study_model,
    time_features,
    topics,
    training,
    training_ads,
)
from audit_pipeline.enrich.cache import cache_folder
from audit_pipeline.enrich.occupations import table as occupations
from audit_pipeline.expectations import enrich as suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.step import Output
from audit_pipeline.skew.settings import analysis_settings
from audit_pipeline.storage.versions import module_version
from audit_pipeline.tables import enrich


def _cache(build: Inputs, kind: str, *answering: ModuleType) -> Path:
    return cache_folder(build.study.derived, kind, module_version(*(module.__name__ for module in answering)))


def _training(build: Inputs) -> training.Training:
    return study_model.study_training(build.study, build.ledger, build.read("training_ads"), build.progress)


def _labelled_texts(build: Inputs, *more: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    return build.read("ads", ["ad_id", *enrich.WORDS]), build.read("ad_labels", ["ad_id", "label", "subclasses", *more])


@table_asset(enrich.TRAINING_ADS, rules=suites.TRAINING_ADS)
def corpus(build: Inputs) -> pl.DataFrame:
    return training_ads.read_corpus()


@table_asset(enrich.CLASSIFIER, deps=["training_ads"], rules=suites.CLASSIFIER, records=[records.TRAINING])
def trained_classifier(build: Inputs) -> Output:
    return study_model.train_classifier(build.study, _training(build), build.scratch)


@table_asset(enrich.CLASSIFIER_CONFUSION, deps=["training_ads", "classifier"], rules=suites.CLASSIFIER_CONFUSION)
def classifier_confusion(build: Inputs) -> pl.DataFrame:
    model = study_model.load_classifier(build.study, build.read("classifier")["model_path"].item(), build.progress)
    return evaluation.confusion(build.read("training_ads"), model)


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
    paths = build.read("classifier", ["model_path", "untaught_path"]).row(0)
    taught, untaught = (study_model.shared_classifier(build.study, path) for path in paths)
    ads, corrected = build.read("ads", labels.AD_COLUMNS), build.read("corrections")
    cache = _cache(build, "labels", classifier, training)
    return labels.label_ads(ads, taught, untaught, corrected, cache, build.progress)


@table_asset(enrich.AD_JOBS, deps=["ads", "ad_labels", "corrections"], rules=suites.AD_JOBS, in_parts=True)
def ad_jobs(build: Inputs) -> pl.DataFrame:
    return details.ad_jobs(
        *_labelled_texts(build, "language", "text_sha256"),
        build.read("corrections", occupations.CORRECTION_COLUMNS),
        _cache(build, "pay", details),
        _cache(build, "occupations", occupations),
        build.progress,
    )


@table_asset(enrich.AD_WORDING, deps=["ads", "ad_labels"], rules=suites.AD_WORDING, in_parts=True)
def ad_wording(build: Inputs) -> pl.DataFrame:
    return details.ad_wording(*_labelled_texts(build), _cache(build, "wording", details), build.progress)


@table_asset(topics.AD_TOPICS, deps=["ads"], rules=suites.AD_TOPICS, records=[records.TOPICS], in_parts=True)
def ad_topics(build: Inputs) -> pl.DataFrame:
    if not (named := topics.study_topics(build.study)):
        return topics.AD_TOPICS.schema.to_frame()
    return topics.ad_topics(build.read("ads", ["ad_id", *enrich.WORDS]), named)


@table_asset(enrich.AD_TIME_FEATURES, deps=["ads"], rules=suites.AD_TIME_FEATURES, in_parts=True)
def ad_time_features(build: Inputs) -> pl.DataFrame:
    return time_features.time_features(build.read("ads", ["ad_id", "started_at", "stopped_at"]))


@table_asset(
    enrich.AD_MODE_LABELS,
    deps=["ads", "training_ads", "ad_labels"],
    rules=suites.AD_MODE_LABELS,
    records=[records.ROBUSTNESS_MODES, records.TRAINING],
    in_parts=True,
)
def ad_mode_labels(build: Inputs) -> pl.DataFrame:
    return modes.ad_mode_labels(
        build.read("ads", labels.AD_COLUMNS),
        build.read("ad_labels", modes.LABEL_COLUMNS),
        _training(build),
        study_model.training_version(build.study, build.ledger)[:16],
        analysis_settings(build.study).robustness_modes,
        _cache(build, "modes", modes),
    )
