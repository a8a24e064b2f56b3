"""Whether the headlines survive other choices, and the classifier's errors."""

import polars as pl

from audit_pipeline.assets.steps import Steps
from audit_pipeline.expectations import skew_robustness as rules
from audit_pipeline.gate.step import Inputs
from audit_pipeline.skew.joins import with_ads
from audit_pipeline.skew.plan import settings_version
from audit_pipeline.skew.robustness import corrected, label_errors, queries, samples, variations
from audit_pipeline.skew.settings import analysis_settings
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables import robustness

STEPS = Steps()

_LABELS = ["ad_id", "text_sha256", "label", "model_label", "model_confidence", "language"]


@STEPS.add(
    robustness.ROBUSTNESS,
    "observations ad_queries classifier ad_mode_labels ad_audiences",
    rules.ROBUSTNESS,
    settings_version,
)
def _robustness(build: Inputs) -> pl.DataFrame:
    seen = build.read("observations", ["ad_id", "source_sha256", "search_terms"])
    return variations.robustness(
        build.read("ad_audiences"),
        build.read("ad_mode_labels"),
        queries.finding_queries(build.read("ad_queries"), seen),
        build.read("classifier")["mode"].item(),
        analysis_settings(build.study),
    )


@STEPS.add(robustness.LABEL_ERRORS, "ads ad_labels ad_skew", rules.LABEL_ERRORS, samples.samples_version)
def _label_errors(build: Inputs) -> pl.DataFrame:
    labels = build.read("ad_labels", _LABELS)
    reviewed = samples.reviewed_samples(build.ledger, labels)
    described = with_ads(labels, build.read("ads", ["ad_id", "page_id"]))
    described = described.filter(pl.col("ad_id").is_in([ad for sample in reviewed for ad in sample.reviewed["ad_id"]]))
    described = described.join(build.read("ad_skew", ["ad_id", "top_gender"]), on="ad_id", how="left")
    return label_errors.label_errors(reviewed, described)


def _estimates_version(study: Study, ledger: list[Entry]) -> str:
    return sha256_json([samples.samples_version(study, ledger), settings_version(study, ledger)])


@STEPS.add(robustness.CORRECTED_ESTIMATES, "ad_labels ad_audiences", rules.CORRECTED_ESTIMATES, _estimates_version)
def _corrected_estimates(build: Inputs) -> pl.DataFrame:
    labels, cap = build.read("ad_labels", _LABELS), analysis_settings(build.study).advertiser_cap
    reviewed = samples.reviewed_samples(build.ledger, labels)
    return corrected.corrected_estimates(reviewed, build.read("ad_audiences"), labels, cap)
