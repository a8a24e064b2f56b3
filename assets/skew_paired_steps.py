"""Paired tests, and exposure by pay rank."""

import polars as pl

from audit_pipeline.assets.steps import Steps
from audit_pipeline.expectations import skew_paired as rules
from audit_pipeline.gate.step import Inputs
from audit_pipeline.skew import rank
from audit_pipeline.skew.paired import listed
from audit_pipeline.tables import paired

STEPS = Steps()


@STEPS.add(paired.PAIRED_TESTS, "", rules.PAIRED_TESTS, listed.pairs_version)
def _paired_tests(build: Inputs) -> pl.DataFrame:
    return listed.paired_tests(build.study)


@STEPS.add(paired.PAY_RANK_EXPOSURE, "ad_audiences ad_jobs", rules.PAY_RANK_EXPOSURE)
def _pay_rank_exposure(build: Inputs) -> pl.DataFrame:
    return rank.pay_rank_exposure(build.read("ad_audiences"), build.read("ad_jobs"))
