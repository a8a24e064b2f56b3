"""From the ledger's sources to one row per ad."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.assets import records
from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.expectations import snapshots as suites
from audit_pipeline.expectations import snapshots_history as history_suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.step import Output
from audit_pipeline.raw.register import import_batches
from audit_pipeline.raw.sources import scan_records
from audit_pipeline.snapshots import attachments, audience, changes, vanished
from audit_pipeline.snapshots import observations as observed
from audit_pipeline.snapshots.ad_parts import AD_PARTS, place_ads
from audit_pipeline.snapshots.ads import build_ads
from audit_pipeline.tables import history, snapshots


def _records(build: Inputs) -> pl.LazyFrame:
    return pl.scan_parquet(build.files("records"), glob=False).drop("is_text_suspect")


@table_asset(snapshots.REJECTED_RECORDS, deps=["sources"], rules=suites.REJECTED_RECORDS)
def rejected_records(build: Inputs) -> pl.DataFrame:
    sources = build.read("sources")
    return observed.rejected_records(
        scan_records(build.study, sources.filter(pl.col("rejected") > 0)["parsed_path"]), sources
    )


@table_asset(AD_PARTS, deps=["sources", "ad_queries"], records=[records.IMPORTS])
def ad_parts(build: Inputs) -> Iterator[pl.DataFrame]:
    suspects = AD_PARTS.schema.to_frame().select("source_sha256", "position")
    return place_ads(
        build.study, build.ledger, build.read("sources"), build.files("ad_queries"), suspects, build.scratch
    )


@table_asset(
    snapshots.OBSERVATIONS,
    deps=["sources", "rejected_records"],
    rules=suites.OBSERVATIONS,
    records=[records.IMPORTS],
    in_parts=True,
)
def observations(build: Inputs) -> pl.DataFrame:
    return observed.rank_observations(_records(build), build.read("sources"), import_batches(build.ledger))


@table_asset(snapshots.ADS, deps=["sources", "observations"], rules=suites.ADS, in_parts=True)
def ads(build: Inputs) -> pl.DataFrame:
    return build_ads(_records(build), build.read("observations"), build.read("sources"))


@table_asset(
    snapshots.AD_DEMOGRAPHICS, deps=["sources", "observations", "ads"], rules=suites.AD_DEMOGRAPHICS, in_parts=True
)
def ad_demographics(build: Inputs) -> pl.DataFrame:
    return audience.build_demographics(_records(build), build.read("observations"), build.read("sources"))


@table_asset(snapshots.AD_REGIONS, deps=["sources", "observations", "ads"], rules=suites.AD_REGIONS, in_parts=True)
def ad_regions(build: Inputs) -> pl.DataFrame:
    return audience.build_regions(_records(build), build.read("observations"))


@table_asset(snapshots.AD_TARGETING, deps=["sources", "observations", "ads"], rules=suites.AD_TARGETING, in_parts=True)
def ad_targeting(build: Inputs) -> pl.DataFrame:
    return audience.build_targeting(_records(build), build.read("observations"))


@table_asset(
    snapshots.AD_TARGET_LOCATIONS,
    deps=["sources", "observations", "ad_targeting"],
    rules=suites.AD_TARGET_LOCATIONS,
    in_parts=True,
)
def ad_target_locations(build: Inputs) -> pl.DataFrame:
    return audience.build_target_locations(_records(build), build.read("observations"))


@table_asset(history.AD_CHANGES, deps=["sources", "observations"], rules=history_suites.AD_CHANGES, in_parts=True)
def ad_changes(build: Inputs) -> pl.DataFrame:
    return changes.ad_changes(_records(build), build.read("observations"))


@table_asset(
    history.VANISHED_ADS,
    deps=["api_slices", "ad_queries", "sources", "rejected_records", "observations"],
    rules=history_suites.VANISHED_ADS,
)
def vanished_ads(build: Inputs) -> pl.DataFrame:
    return vanished.vanished_ads(*map(build.read, ("api_slices", "ad_queries", "sources", "rejected_records")))


@table_asset(history.AD_ATTACHMENTS, rules=history_suites.AD_ATTACHMENTS, records=[records.ATTACHMENTS])
def ad_attachments(build: Inputs) -> Output:
    frame = attachments.attachments_table(build.study, build.ledger)
    files = [build.study.root / path for path in frame["path"]]
    return Output(frame, {file: file for file in files})
