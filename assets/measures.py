"""The measures of skew, and whether they survive other choices."""

from collections.abc import Callable

import polars as pl

from audit_pipeline.assets import records
from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.expectations import skew as suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.rules import Rule
from audit_pipeline.skew import (
    ad_audiences,
    advertiser_tests,
    baselines,
    comparisons,
    division,
    gap_split,
    like_ads,
    over_time,
    rank,
    regions,
    subclass_rules,
)
from audit_pipeline.skew.paired import listed
from audit_pipeline.skew.robustness import corrected, label_errors, queries, samples, variations
from audit_pipeline.skew.settings import analysis_settings, baseline_path
from audit_pipeline.skew.user_baseline import user_baseline
from audit_pipeline.tables import comparisons as tables
from audit_pipeline.tables import findings, paired, robustness
from audit_pipeline.tables.schema import Table

_COLUMNS = {"ads": ["ad_id", "page_id", "started_at", "stopped_at", "impressions_lower", "audience_doubt"]}


def _add_measure(table: Table, measure: Callable[..., pl.DataFrame], inputs: str, checked: tuple[Rule, ...]) -> None:
    """For a function of whole tables, in that order, and then the settings."""

    @table_asset(table, deps=inputs.split(), rules=checked, records=[records.ANALYSIS])
    def measured(build: Inputs) -> pl.DataFrame:
        frames = (build.read(name, _COLUMNS.get(name)) for name in inputs.split())
        return measure(*frames, analysis_settings(build.study))


def _add_comparison(table: Table, measure: Callable[..., pl.DataFrame], checked: tuple[Rule, ...]) -> None:
    @table_asset(
        table, deps=["ad_audiences", "baselines", "ad_demographics"], rules=checked, records=[records.ANALYSIS]
    )
    def comparison(build: Inputs) -> pl.DataFrame:
        settings, cells = analysis_settings(build.study), division.other_platforms_cells(build)
        return measure(build.read("ad_audiences"), build.read("baselines"), settings, cells)


@table_asset(tables.BASELINES, rules=suites.BASELINES, records=[records.ANALYSIS])
def all_baselines(build: Inputs) -> pl.DataFrame:
    settings = analysis_settings(build.study)
    shipped = [baselines.population_baseline(), baselines.workforce_baseline(settings.workforce_countries)]
    own = baseline_path(build.study, settings)
    return pl.concat([*shipped, user_baseline(own)] if own else shipped)


def _study_choices(build: Inputs) -> pl.DataFrame:
    return ad_audiences.study_choices(build, analysis_settings(build.study).least_reach)


@table_asset(
    ad_audiences.AD_AUDIENCES,
    deps=["ad_demographics", "ads", "ad_labels", "ad_targeting", "ad_target_locations", "ad_queries", "ad_skew"],
    rules=suites.AD_AUDIENCES,
    records=[records.ANALYSIS],
    in_parts=True,
    shared=_study_choices,
)
def compared_audiences(build: Inputs) -> pl.DataFrame:
    return ad_audiences.ad_audiences(build, analysis_settings(build.study).least_reach)


_add_comparison(tables.COMPARISONS, comparisons.compare, suites.COMPARISONS)
_add_comparison(tables.DISTANCES, comparisons.distances, suites.DISTANCES)
_add_measure(tables.GAP_SPLIT, gap_split.gap_split, "ad_audiences ad_targeting baselines", suites.GAP_SPLIT)
_add_measure(tables.TRENDS, over_time.trends, "ad_audiences", suites.TRENDS)
_add_measure(tables.EVENT_EFFECTS, over_time.event_effects, "ad_audiences", suites.EVENT_EFFECTS)
_add_measure(tables.REGION_SKEW, regions.region_skew, "ad_audiences ad_regions", suites.REGION_SKEW)
_add_measure(findings.ADVERTISER_TESTS, advertiser_tests.advertiser_tests, "ad_audiences ads", suites.ADVERTISER_TESTS)


@table_asset(
    like_ads.LIKE_ADS,
    deps=["ad_audiences", "ads", "ad_labels", "ad_targeting", "ad_target_locations"],
    rules=suites.LIKE_ADS,
    records=[records.ANALYSIS],
)
def like_ad_sets(build: Inputs) -> pl.DataFrame:
    settings = analysis_settings(build.study)
    return like_ads.like_ads(build, settings.size_floor, settings.like_ads_distance)


@table_asset(tables.SUBCLASS_RULES, deps=["ad_audiences", "baselines"], rules=suites.SUBCLASS_RULES)
def association_rules(build: Inputs) -> pl.DataFrame:
    return subclass_rules.subclass_rules(build.read("ad_audiences"), build.read("baselines"))


@table_asset(paired.PAIRED_TESTS, rules=suites.PAIRED_TESTS, records=[records.PAIRS])
def paired_tests(build: Inputs) -> pl.DataFrame:
    return listed.paired_tests(build.study)


@table_asset(rank.PAY_RANK_EXPOSURE, deps=["ad_audiences", "ad_jobs"], rules=suites.PAY_RANK_EXPOSURE)
def pay_rank_exposure(build: Inputs) -> pl.DataFrame:
    return rank.pay_rank_exposure(build)


_LABELS = ["ad_id", "text_sha256", "label", "model_label", "model_confidence", "language"]


@table_asset(
    robustness.ROBUSTNESS,
    deps=["observations", "ad_queries", "classifier", "ad_mode_labels", "ad_audiences"],
    rules=suites.ROBUSTNESS,
    records=[records.ANALYSIS],
)
def repeats(build: Inputs) -> pl.DataFrame:
    seen = build.read("observations", ["ad_id", "source_sha256", "search_terms"])
    return variations.robustness(
        build.read("ad_audiences"),
        build.read("ad_mode_labels"),
        queries.finding_queries(build.read("ad_queries"), seen),
        build.read("classifier")["mode"].item(),
        analysis_settings(build.study),
    )


@table_asset(
    robustness.LABEL_ERRORS,
    deps=["ads", "ad_labels", "ad_skew"],
    rules=suites.LABEL_ERRORS,
    records=[records.SAMPLES],
)
def sample_errors(build: Inputs) -> pl.DataFrame:
    labels = build.read("ad_labels", _LABELS)
    reviewed = samples.reviewed_samples(build.ledger, labels)
    described = labels.join(build.read("ads", ["ad_id", "page_id"]), on="ad_id", maintain_order="left")
    described = described.filter(pl.col("ad_id").is_in([ad for sample in reviewed for ad in sample.reviewed["ad_id"]]))
    described = described.join(build.read("ad_skew", ["ad_id", "top_gender"]), on="ad_id", how="left")
    return label_errors.label_errors(reviewed, described)


@table_asset(
    robustness.CORRECTED_ESTIMATES,
    deps=["ad_labels", "ad_audiences"],
    rules=suites.CORRECTED_ESTIMATES,
    records=[records.SAMPLES, records.ANALYSIS],
)
def corrected_estimates(build: Inputs) -> pl.DataFrame:
    labels, cap = build.read("ad_labels", _LABELS), analysis_settings(build.study).advertiser_cap
    reviewed = samples.reviewed_samples(build.ledger, labels)
    return corrected.corrected_estimates(reviewed, build.read("ad_audiences"), labels, cap)
