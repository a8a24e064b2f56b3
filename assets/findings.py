"""The findings, and what was looked for."""

import polars as pl

from audit_pipeline.assets import records
from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.expectations import skew as suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.skew import (
    plan,
)
from audit_pipeline.skew.findings import checks, listing, model
from audit_pipeline.skew.robustness import samples
from audit_pipeline.skew.settings import analysis_settings
from audit_pipeline.tables import findings


@table_asset(findings.FINDINGS, deps=model.INPUTS, rules=suites.FINDINGS, records=[records.PLAN, records.SAMPLES])
def ranked_findings(build: Inputs) -> pl.DataFrame:
    evidence = model.Evidence(build, analysis_settings(build.study))
    reviewed = samples.reviewed_samples(build.ledger, build.read("ad_labels", ["ad_id", "text_sha256"]))
    return listing.findings(evidence, plan.was_fixed_before_data(build.study, build.ledger), reviewed)


@table_asset(
    findings.FINDING_CHECKS,
    deps=(*model.INPUTS, "findings"),
    rules=suites.FINDING_CHECKS,
    records=[records.ANALYSIS],
)
def finding_checks(build: Inputs) -> pl.DataFrame:
    return checks.finding_checks(model.Evidence(build, analysis_settings(build.study)), build.read("findings"))
