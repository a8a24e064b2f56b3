"""The measures of skew, and whether they survive other choices."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.assets import records
from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.enrich.topics import study_topics
from audit_pipeline.expectations import skew as suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.skew import ad_audiences, like_ads, rank, regions
from audit_pipeline.skew.advertiser_tests import ADVERTISER_TESTS, advertiser_tests
from audit_pipeline.skew.baselines import BASELINES, occupation_baseline, population_baseline, workforce_baseline
from audit_pipeline.skew.comparisons import COMPARISONS, comparisons
from audit_pipeline.skew.country_differences import COUNTRY_DIFFERENCES
from audit_pipeline.skew.distances import DISTANCES, distances
from audit_pipeline.skew.event_effects import EVENT_EFFECTS, event_effects
from audit_pipeline.skew.findings import unselected_measures
from audit_pipeline.skew.gap_split import GAP_SPLIT, gap_split
from audit_pipeline.skew.job_measures import JOB_MEASURES
from audit_pipeline.skew.paired.listed import PAIRED_TESTS, paired_tests
from audit_pipeline.skew.payers import AUDIENCES, SHARED_PAYERS, audiences, shared_payers, with_payers
from audit_pipeline.skew.robustness.corrected import CORRECTED_ESTIMATES, corrected_estimates
from audit_pipeline.skew.robustness.label_errors import LABEL_ERRORS, label_errors
from audit_pipeline.skew.robustness.samples import reviewed_samples
from audit_pipeline.skew.robustness.variations import ROBUSTNESS, robustness
from audit_pipeline.skew.settings import analysis_settings, baseline_path
from audit_pipeline.skew.subclass_rules import SUBCLASS_RULES, subclass_rules
from audit_pipeline.skew.trends import TRENDS, trends
from audit_pipeline.skew.user_baseline import user_baseline


@table_asset(BASELINES, rules=suites.BASELINES, records=[records.BASELINE_FILE, records.WORKFORCE_COUNTRIES])
def baselines_asset(build: Inputs) -> pl.DataFrame:
    settings = analysis_settings(build.study)
    shipped = [population_baseline(), workforce_baseline(settings.workforce_countries), occupation_baseline()]
    own = baseline_path(build.study, settings)
    return pl.concat([*shipped, user_baseline(own, study_topics(build.study))] if own else shipped)


@table_asset(SHARED_PAYERS, deps=["ads"], rules=suites.SHARED_PAYERS, records=[records.AGENCIES])
def shared_payers_asset(build: Inputs) -> pl.DataFrame:
    return shared_payers(build, analysis_settings(build.study).agencies)


def _study_choices(build: Inputs) -> pl.DataFrame:
    """The payers are worked out again, since a change in an input would make every part stale."""
    settings = analysis_settings(build.study)
    return ad_audiences.study_choices(build, settings.least_reach, shared_payers(build, settings.agencies))


@table_asset(
    ad_audiences.AD_AUDIENCES,
    deps=[
        *("ad_demographics", "ads", "ad_labels", "ad_targeting", "ad_target_locations", "ad_queries", "ad_skew"),
        *("ad_jobs", "ad_topics"),
    ],
    rules=suites.AD_AUDIENCES,
    records=[records.LEAST_REACH, records.AGENCIES],
    in_parts=True,
    shared=_study_choices,
)
def compared_audiences(build: Inputs) -> pl.DataFrame:
    return ad_audiences.ad_audiences(build, analysis_settings(build.study).least_reach)


@table_asset(
    COMPARISONS,
    deps=[*AUDIENCES, "baselines", "ad_demographics"],
    rules=suites.COMPARISONS,
    records=[records.ADVERTISER_CAP],
)
def comparisons_asset(build: Inputs) -> Iterator[pl.DataFrame]:
    settings = analysis_settings(build.study)
    return comparisons(audiences(build), build.read("baselines"), settings, build.files("ad_demographics"))


@table_asset(
    DISTANCES,
    deps=[*AUDIENCES, "baselines", "ad_demographics"],
    rules=suites.DISTANCES,
    records=[records.ADVERTISER_CAP],
)
def distances_asset(build: Inputs) -> Iterator[pl.DataFrame]:
    settings = analysis_settings(build.study)
    return distances(audiences(build), build.read("baselines"), settings, build.files("ad_demographics"))


@table_asset(
    GAP_SPLIT,
    deps=[*AUDIENCES, "ad_targeting", "baselines"],
    rules=suites.GAP_SPLIT,
    records=[records.ADVERTISER_CAP],
)
def gap_split_asset(build: Inputs) -> Iterator[pl.DataFrame]:
    settings = analysis_settings(build.study)
    return gap_split(audiences(build), build.files("ad_targeting"), build.read("baselines"), settings)


@table_asset(TRENDS, deps=AUDIENCES, rules=suites.TRENDS, records=[records.ADVERTISER_CAP])
def trends_asset(build: Inputs) -> pl.DataFrame:
    return trends(audiences(build), analysis_settings(build.study))


@table_asset(
    EVENT_EFFECTS, deps=AUDIENCES, rules=suites.EVENT_EFFECTS, records=[records.ADVERTISER_CAP, records.EVENTS]
)
def event_effects_asset(build: Inputs) -> pl.DataFrame:
    return event_effects(audiences(build), analysis_settings(build.study))


@table_asset(
    regions.REGION_SKEW, deps=[*AUDIENCES, "ad_regions"], rules=suites.REGION_SKEW, records=[records.ADVERTISER_CAP]
)
def region_skew(build: Inputs) -> pl.DataFrame:
    cap = analysis_settings(build.study).advertiser_cap
    return regions.region_skew(audiences(build), build.files("ad_regions"), cap)


@table_asset(
    like_ads.LIKE_ADS,
    deps=["ad_audiences", "ads", "ad_labels", "ad_targeting", "ad_target_locations"],
    rules=suites.LIKE_ADS,
    records=[records.SIZE_FLOOR, records.LIKE_ADS_DISTANCE],
)
def like_ad_sets(build: Inputs) -> pl.DataFrame:
    settings = analysis_settings(build.study)
    return like_ads.like_ads(build, settings.size_floor, settings.like_ads_distance)


@table_asset(
    ADVERTISER_TESTS,
    deps=[*AUDIENCES, "ads"],
    rules=suites.ADVERTISER_TESTS,
    records=[records.ADVERTISER_CAP, records.SIZE_FLOOR, records.ADVERTISER_GAP, records.FALSE_DISCOVERY_RATE],
)
def advertiser_tests_asset(build: Inputs) -> pl.DataFrame:
    return advertiser_tests(audiences(build), build.files("ads"), analysis_settings(build.study))


@table_asset(
    JOB_MEASURES,
    deps=[*unselected_measures.INPUTS, "baselines"],
    rules=suites.JOB_MEASURES,
    records=[records.ADVERTISER_CAP, records.PLATFORM_GAP, records.FALSE_DISCOVERY_RATE],
)
def job_measures_asset(build: Inputs) -> pl.DataFrame:
    return unselected_measures.checked_job_measures(build, analysis_settings(build.study))


@table_asset(
    COUNTRY_DIFFERENCES,
    deps=unselected_measures.INPUTS,
    rules=suites.COUNTRY_DIFFERENCES,
    records=[records.ADVERTISER_CAP],
)
def country_differences_asset(build: Inputs) -> pl.DataFrame:
    return unselected_measures.checked_country_differences(build, analysis_settings(build.study))


@table_asset(SUBCLASS_RULES, deps=[*AUDIENCES, "baselines"], rules=suites.SUBCLASS_RULES)
def subclass_rules_asset(build: Inputs) -> pl.DataFrame:
    return subclass_rules(audiences(build), build.read("baselines"))


@table_asset(PAIRED_TESTS, rules=suites.PAIRED_TESTS, records=[records.PAIRS])
def paired_tests_asset(build: Inputs) -> pl.DataFrame:
    return paired_tests(build.study)


@table_asset(rank.PAY_RANK_EXPOSURE, deps=[*AUDIENCES, "ad_jobs"], rules=suites.PAY_RANK_EXPOSURE)
def pay_rank_exposure(build: Inputs) -> pl.DataFrame:
    return rank.pay_rank_exposure(with_payers(build))


@table_asset(
    ROBUSTNESS,
    deps=["observations", "ad_queries", "classifier", "ad_mode_labels", *AUDIENCES],
    rules=suites.ROBUSTNESS,
    records=[records.ADVERTISER_CAP],
)
def robustness_asset(build: Inputs) -> pl.DataFrame:
    return robustness(
        audiences(build),
        build.files("ad_mode_labels"),
        build.files("ad_queries"),
        build.files("observations"),
        build.read("classifier")["mode"].item(),
        analysis_settings(build.study),
    )


@table_asset(LABEL_ERRORS, deps=["ads", "ad_labels", "ad_skew"], rules=suites.LABEL_ERRORS, records=[records.SAMPLES])
def label_errors_asset(build: Inputs) -> pl.DataFrame:
    samples = reviewed_samples(build.ledger, build.files("ad_labels"))
    return label_errors(samples, build.files("ad_labels"), build.files("ads"), build.files("ad_skew"))


@table_asset(
    CORRECTED_ESTIMATES,
    deps=["ad_labels", *AUDIENCES],
    rules=suites.CORRECTED_ESTIMATES,
    records=[records.SAMPLES, records.ADVERTISER_CAP],
)
def corrected_estimates_asset(build: Inputs) -> pl.DataFrame:
    samples = reviewed_samples(build.ledger, build.files("ad_labels"))
    cap = analysis_settings(build.study).advertiser_cap
    return corrected_estimates(samples, audiences(build), build.files("ad_labels"), cap)
