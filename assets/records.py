"""The parts of the study's settings and ledger that steps read. A change to one makes only its readers stale."""

from functools import partial

from audit_pipeline.enrich import corrections, study_model
from audit_pipeline.enrich.settings import classifier_settings
from audit_pipeline.enrich.topics import study_topics
from audit_pipeline.gate.step import Record
from audit_pipeline.raw import refusals, sources
from audit_pipeline.raw.api import slices
from audit_pipeline.skew import plan
from audit_pipeline.skew.findings import dismissals
from audit_pipeline.skew.paired import listed
from audit_pipeline.skew.robustness import samples
from audit_pipeline.skew.settings import AnalysisSettings
from audit_pipeline.snapshots import ad_parts, attachments
from audit_pipeline.storage.files import sha256_json

SOURCES = Record("ledger_sources", "The ledger's files, and the mappings that read them.", sources.sources_version)
IMPORTS = Record("ledger_imports", "The order in which files came, and which came together.", ad_parts.imports_version)
PULLS = Record("ledger_pulls", "The ledger's pulls, and the queries under `[collect]`.", slices.pulls_version)
REFUSALS = Record("ledger_refusals", "The files that were not read.", refusals.refusals_version)
ATTACHMENTS = Record("ledger_attachments", "The files kept with ads.", attachments.attachments_version)
CORRECTIONS = Record("ledger_corrections", "The labels that were given or checked.", corrections.corrections_version)
SAMPLES = Record("ledger_samples", "The blind samples, and their labels.", samples.samples_version)
DISMISSALS = Record("ledger_dismissals", "The leads that were dismissed, and why.", dismissals.dismissals_version)
PLAN = Record("ledger_plan", "Whether the analysis settings were fixed before the data came.", plan.plan_version)

TRAINING = Record("setting_classifier", "`[classifier]`, word lists and retrainings.", study_model.training_version)
DEVICE = Record("setting_device", "Where the encoder runs.", lambda study, _: classifier_settings(study).device)
TOPICS = Record("setting_topics", "`[topics]`, with their terms.", lambda study, _: sha256_json(study_topics(study)))
PAIRS = Record("setting_pairs", "`[[pairs]]`, and the files that they name.", listed.pairs_version)
PRINTED_SETTINGS = Record(
    "setting_analysis_as_written",
    "`[analysis]` as the report prints it.",
    lambda study, _: sha256_json(repr(study.section("analysis"))),
)

ANALYSIS = {
    name: Record(f"setting_{name}", f"`{name}` under `[analysis]`.", partial(plan.setting_version, name))
    for name in AnalysisSettings.model_fields
}
LEAST_REACH = ANALYSIS["least_reach"]
ADVERTISER_CAP = ANALYSIS["advertiser_cap"]
SIZE_FLOOR = ANALYSIS["size_floor"]
PLATFORM_GAP = ANALYSIS["platform_gap"]
ADVERTISER_GAP = ANALYSIS["advertiser_gap"]
FALSE_DISCOVERY_RATE = ANALYSIS["false_discovery_rate"]
LIKE_ADS_DISTANCE = ANALYSIS["like_ads_distance"]
AGENCIES = ANALYSIS["agencies"]
BASELINE_FILE = ANALYSIS["baseline_file"]
WORKFORCE_COUNTRIES = ANALYSIS["workforce_countries"]
ROBUSTNESS_MODES = ANALYSIS["robustness_modes"]
EVENTS = ANALYSIS["events"]
HYPOTHESES = ANALYSIS["hypotheses"]
