"""What was asked of the API, and what came back."""

import polars as pl

from audit_pipeline.assets.steps import Steps
from audit_pipeline.expectations import raw_pulls as rules
from audit_pipeline.gate.step import Inputs
from audit_pipeline.raw.api import slices
from audit_pipeline.raw.api.settings import collect_settings
from audit_pipeline.raw.sources import scan_records
from audit_pipeline.tables import pulls

STEPS = Steps()


@STEPS.add(pulls.API_SLICES, "sources", rules.API_SLICES, slices.pulls_version)
def _api_slices(build: Inputs) -> pl.DataFrame:
    return slices.list_slices(build.ledger, collect_settings(build.study), build.read("sources"))


@STEPS.add(pulls.AD_QUERIES, "sources api_slices", rules.AD_QUERIES)
def _ad_queries(build: Inputs) -> pl.DataFrame:
    pulled = build.read("sources").filter(pl.col("requested_at").is_not_null())
    records = scan_records(build.study, pulled["parsed_path"].drop_nulls())
    return slices.find_ad_queries(build.read("api_slices"), records)
