"""What the ledger says was brought into the study."""

import polars as pl

from audit_pipeline.assets import records
from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.expectations import raw as suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.step import Output
from audit_pipeline.raw import refusals
from audit_pipeline.raw.api import sampling, slices
from audit_pipeline.raw.api.settings import collect_settings
from audit_pipeline.raw.sources import list_sources, parsed_files
from audit_pipeline.tables.pulls import AD_QUERIES, API_SLICES
from audit_pipeline.tables.raw import SOURCES
from audit_pipeline.tables.refusals import REFUSED_FILES


@table_asset(SOURCES, rules=suites.SOURCES, records=[records.SOURCES])
def sources(build: Inputs) -> Output:
    frame = list_sources(build.study, build.ledger, build.progress)
    active = frame.filter(status="active")
    files = [build.study.root / path for path in (*active["raw_path"], *active["parsed_path"].drop_nulls())]
    return Output(frame, {file: file for file in files})


@table_asset(REFUSED_FILES, rules=suites.REFUSED_FILES, records=[records.REFUSALS])
def refused_files(build: Inputs) -> pl.DataFrame:
    return refusals.refused_files(build.ledger)


@table_asset(API_SLICES, deps=["sources"], rules=suites.API_SLICES, records=[records.PULLS])
def api_slices(build: Inputs) -> pl.DataFrame:
    return slices.list_slices(build.ledger, collect_settings(build.study), build.read("sources"))


@table_asset(AD_QUERIES, deps=["sources", "api_slices"], rules=suites.AD_QUERIES)
def ad_queries(build: Inputs) -> pl.DataFrame:
    pulled = build.read("sources").filter(pl.col("requested_at").is_not_null())
    parsed = parsed_files(build.study, pulled["parsed_path"].drop_nulls())
    return build.sql(slices.AD_QUERIES_SQL, parsed=parsed, seed=sampling.SEED)
