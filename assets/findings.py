"""The findings, and what was looked for."""

import polars as pl

from audit_pipeline.assets import records
from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.expectations import skew as suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.skew.findings import listing
from audit_pipeline.skew.findings.declarations import RATE_INPUTS, UNDECLARED_RATES, undeclared_rates
from audit_pipeline.skew.findings.dismissals import with_dismissals
from audit_pipeline.skew.findings.evidence import INPUTS, Evidence, each_platform
from audit_pipeline.skew.findings.tables import FINDING_CHECKS, FINDINGS
from audit_pipeline.skew.plan import was_fixed_before_data
from audit_pipeline.skew.robustness.samples import reviewed_samples
from audit_pipeline.skew.settings import DEFAULTS, analysis_settings
from audit_pipeline.tables.common import META

_THRESHOLDS = (
    records.ADVERTISER_CAP,
    records.SIZE_FLOOR,
    records.PLATFORM_GAP,
    records.ADVERTISER_GAP,
    records.FALSE_DISCOVERY_RATE,
)


@table_asset(
    FINDINGS,
    deps=INPUTS,
    rules=suites.FINDINGS,
    records=[*_THRESHOLDS, records.HYPOTHESES, records.PLAN, records.SAMPLES, records.DISMISSALS],
)
def findings(build: Inputs) -> pl.DataFrame:
    settings = analysis_settings(build.study)
    samples = reviewed_samples(build.ledger, build.files("ad_labels"))
    hypotheses = settings.hypotheses if was_fixed_before_data(build.study, build.ledger) else ()
    return with_dismissals(listing.findings(each_platform(build, settings, samples), hypotheses), build.ledger)


@table_asset(FINDING_CHECKS, deps=(*INPUTS, "findings"), rules=suites.FINDING_CHECKS, records=_THRESHOLDS)
def finding_checks(build: Inputs) -> pl.DataFrame:
    found = build.read("findings", ["platform", "kind", "label"])
    return listing.finding_checks(each_platform(build, analysis_settings(build.study)), found)


@table_asset(UNDECLARED_RATES, deps=RATE_INPUTS, rules=suites.UNDECLARED_RATES)
def undeclared_rates_asset(build: Inputs) -> pl.DataFrame:
    return undeclared_rates(Evidence(build, META, DEFAULTS))
