"""The build's steps, in order. This module does not import Dagster, so a study's state can be read quickly."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import polars as pl

import audit_pipeline
from audit_pipeline import expectations
from audit_pipeline.assets.augmenters import augmenter_steps
from audit_pipeline.enrich import corrections, details, evaluation, labels, time_features, training_ads
from audit_pipeline.expectations import enrich as enrich_rules
from audit_pipeline.expectations import publish as publish_rules
from audit_pipeline.expectations import raw as raw_rules
from audit_pipeline.expectations import skew as skew_rules
from audit_pipeline.expectations import snapshots as snapshot_rules
from audit_pipeline.expectations.common import declared_rules
from audit_pipeline.gate.rules import Rule
from audit_pipeline.gate.step import Inputs, Product, Step
from audit_pipeline.publish import database, dictionary, report
from audit_pipeline.raw import register, sources
from audit_pipeline.skew import groups, listings, per_ad
from audit_pipeline.snapshots import ads, audience, observations
from audit_pipeline.storage.files import code_version
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables import enrich, publish, raw, skew, snapshots
from audit_pipeline.tables.schema import Table

STEPS: dict[str, Step] = {}

Compute = Callable[[Inputs], pl.DataFrame | Product]


@cache
def stage_version(stage: str) -> str:
    """Covers the stage's logic, its rules, and what every stage shares."""
    package, suites = Path(audit_pipeline.__file__).parent, Path(expectations.__file__).parent
    shared = (package / "tables", package / "gate", package / "wording.py", suites / "common.py", Path(__file__))
    return code_version(package / stage, suites / f"{stage}.py", *shared)


def step(
    table: Table,
    inputs: str,
    rules: tuple[Rule, ...],
    record_version: Callable[[Study, list[Entry]], str] | None = None,
) -> Callable[[Compute], Compute]:
    def add(compute: Compute) -> Compute:
        all_rules = (*declared_rules(table), *rules)
        version = stage_version(table.stage)
        STEPS[table.name] = Step(table, compute, tuple(inputs.split()), all_rules, version, record_version)
        return compute

    return add


@step(raw.SOURCES, "", raw_rules.SOURCES, register.register_version)
def _sources(build: Inputs) -> Product:
    frame = sources.list_sources(build.study, build.ledger, build.progress)
    active = frame.filter(status="active")
    files = [build.study.root / path for path in (*active["raw_path"], *active["parsed_path"].drop_nulls())]
    return Product(frame, {file: file for file in files})


def _records(build: Inputs) -> pl.LazyFrame:
    return sources.scan_records(build.study, build.read("sources")["parsed_path"].drop_nulls())


@step(snapshots.REJECTED_RECORDS, "sources", snapshot_rules.REJECTED_RECORDS)
def _rejected_records(build: Inputs) -> pl.DataFrame:
    return observations.rejected_records(_records(build), build.read("sources"))


@step(snapshots.OBSERVATIONS, "sources rejected_records", snapshot_rules.OBSERVATIONS)
def _observations(build: Inputs) -> pl.DataFrame:
    return observations.rank_observations(_records(build), build.read("sources"))


@step(snapshots.ADS, "sources observations", snapshot_rules.ADS)
def _ads(build: Inputs) -> pl.DataFrame:
    return ads.build_ads(_records(build), build.read("observations"), build.read("sources"))


@step(snapshots.AD_DEMOGRAPHICS, "sources observations ads", snapshot_rules.AD_DEMOGRAPHICS)
def _ad_demographics(build: Inputs) -> pl.DataFrame:
    return audience.build_demographics(_records(build), build.read("observations"), build.read("sources"))


@step(snapshots.AD_REGIONS, "sources observations ads", snapshot_rules.AD_REGIONS)
def _ad_regions(build: Inputs) -> pl.DataFrame:
    return audience.build_regions(_records(build), build.read("observations"))


@step(snapshots.AD_TARGETING, "sources observations ads", snapshot_rules.AD_TARGETING)
def _ad_targeting(build: Inputs) -> pl.DataFrame:
    return audience.build_targeting(_records(build), build.read("observations"))


@step(snapshots.AD_TARGET_LOCATIONS, "sources observations ad_targeting", snapshot_rules.AD_TARGET_LOCATIONS)
def _ad_target_locations(build: Inputs) -> pl.DataFrame:
    return audience.build_target_locations(_records(build), build.read("observations"))


@step(enrich.TRAINING_ADS, "", enrich_rules.TRAINING_ADS)
def _training_ads(build: Inputs) -> pl.DataFrame:
    return training_ads.read_corpus()


@step(enrich.CLASSIFIER, "training_ads", enrich_rules.CLASSIFIER, labels.training_version)
def _classifier(build: Inputs) -> Product:
    training = labels.study_training(build.study, build.ledger, build.read("training_ads"), build.progress)
    return labels.train_classifier(build.study, training, build.scratch)


@step(enrich.CLASSIFIER_CONFUSION, "training_ads classifier", enrich_rules.CLASSIFIER_CONFUSION)
def _classifier_confusion(build: Inputs) -> pl.DataFrame:
    classifier = labels.load_classifier(build.study, build.read("classifier"), build.progress)
    return evaluation.confusion(build.read("training_ads"), classifier)


@step(enrich.CLASSIFIER_SCORES, "classifier_confusion", enrich_rules.CLASSIFIER_SCORES)
def _classifier_scores(build: Inputs) -> pl.DataFrame:
    return evaluation.scores(build.read("classifier_confusion"))


@step(enrich.CORRECTIONS, "", enrich_rules.CORRECTIONS, corrections.corrections_version)
def _corrections(build: Inputs) -> pl.DataFrame:
    return corrections.corrections_table(build.ledger)


@step(enrich.AD_LABELS, "ads classifier corrections", enrich_rules.AD_LABELS)
def _ad_labels(build: Inputs) -> pl.DataFrame:
    classifier = labels.load_classifier(build.study, build.read("classifier"))
    memory = build.study.derived / "predictions" / f"{classifier.model_id}-{stage_version('enrich')}"
    return labels.label_ads(
        build.read("ads", labels.AD_COLUMNS), classifier, build.read("corrections"), memory, build.progress
    )


@step(enrich.AD_JOBS, "ads ad_labels", enrich_rules.AD_JOBS)
def _ad_jobs(build: Inputs) -> pl.DataFrame:
    return details.ad_jobs(build.read("ads", labels.AD_COLUMNS), build.read("ad_labels"))


@step(enrich.AD_WORDING, "ads ad_labels", enrich_rules.AD_WORDING)
def _ad_wording(build: Inputs) -> pl.DataFrame:
    return details.ad_wording(build.read("ads", labels.AD_COLUMNS), build.read("ad_labels"))


@step(enrich.AD_TIME_FEATURES, "ads", enrich_rules.AD_TIME_FEATURES)
def _ad_time_features(build: Inputs) -> pl.DataFrame:
    return time_features.time_features(build.read("ads", ["ad_id", "started_at", "stopped_at"]))


STEPS.update((added.name, added) for added in augmenter_steps(STEPS))


@step(skew.AD_SKEW, "ad_demographics", skew_rules.AD_SKEW)
def _ad_skew(build: Inputs) -> pl.DataFrame:
    return per_ad.ad_skew(build.read("ad_demographics"))


def _add_group_steps(tables: skew.GroupTables) -> None:
    by, parent = tables.by, tables.skew.name

    def members(build: Inputs) -> pl.DataFrame:
        return groups.members(build.read("ad_labels", ["ad_id", "label", "subclasses"]), by)

    @step(tables.skew, "ads ad_labels ad_skew", skew_rules.group_skew(by))
    def _skew(build: Inputs) -> pl.DataFrame:
        described = build.read("ads", ["ad_id", "page_id", "funder", "text", "embedded_url", "site"])
        described = described.join(build.read("ad_labels", ["ad_id", "is_doubtful"]), on="ad_id")
        return groups.group_skew(members(build), described, build.read("ad_skew"))

    @step(
        tables.demographics,
        f"ads ad_labels ad_skew ad_demographics {parent}",
        skew_rules.group_demographics(parent, by),
    )
    def _demographics(build: Inputs) -> pl.DataFrame:
        cells = build.read("ad_demographics", ["ad_id", "gender", "age", "share"])
        return groups.group_demographics(
            members(build), build.read("ads", ["ad_id", "page_id"]), build.read("ad_skew"), cells
        )

    @step(tables.top_groups, f"ad_labels ad_skew {parent}", skew_rules.group_top_groups(parent, by))
    def _top_groups(build: Inputs) -> pl.DataFrame:
        return groups.group_top_groups(members(build), build.read("ad_skew"))

    @step(tables.years, f"ad_labels ad_time_features {parent}", skew_rules.group_years(parent, by))
    def _years(build: Inputs) -> pl.DataFrame:
        return groups.group_years(members(build), build.read("ad_time_features", ["ad_id", "start_year"]))


def _add_class_listing(label: str) -> None:
    inputs = "ads ad_labels ad_time_features ad_skew ad_targeting"

    @step(skew.CLASS_ADS[label], inputs, skew_rules.class_ads(label))
    def _listing(build: Inputs) -> pl.DataFrame:
        return listings.class_ads(label, *map(build.read, inputs.split()))


_add_group_steps(skew.BY_CLASS)
_add_group_steps(skew.BY_SUBCLASS)
for _label in skew.CLASS_ADS:
    _add_class_listing(_label)


@step(skew.SINGLE_GENDER_ADS, "ads ad_labels ad_skew ad_targeting", skew_rules.SINGLE_GENDER_ADS)
def _single_gender_ads(build: Inputs) -> pl.DataFrame:
    return listings.single_gender_ads(*map(build.read, ("ads", "ad_labels", "ad_skew", "ad_targeting")))


@step(publish.DATA_DICTIONARY, "", publish_rules.DATA_DICTIONARY)
def _data_dictionary(build: Inputs) -> pl.DataFrame:
    return dictionary.data_dictionary(DATABASE_TABLES)


DATABASE_TABLES = [known.table for known in STEPS.values()]


@step(publish.AUDIT_DUCKDB, " ".join(STEPS), publish_rules.AUDIT_DUCKDB)
def _audit_duckdb(build: Inputs) -> Product:
    written = build.scratch / "audit.duckdb"
    contents = database.write_database({table: build.path(table.name) for table in DATABASE_TABLES}, written)
    return Product(contents, {build.study.database: written})


@step(publish.REPORT, "audit_duckdb class_skew", publish_rules.REPORT)
def _report(build: Inputs) -> Product:
    written = build.scratch / "index.html"
    return Product(report.write_report(build.study, written), {build.study.report: written})
