"""From the ledger's sources to one row per ad."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.assets import records
from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.expectations import snapshots as suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.step import Output
from audit_pipeline.raw.register import import_batches
from audit_pipeline.raw.sources import parsed_files
from audit_pipeline.snapshots import SQL, attachments, demographics
from audit_pipeline.snapshots.ad_parts import AD_PARTS, place_ads
from audit_pipeline.snapshots.links import with_links
from audit_pipeline.snapshots.notices import suspect_texts
from audit_pipeline.snapshots.observations import rank_observations
from audit_pipeline.tables import history, snapshots


@table_asset(snapshots.REJECTED_RECORDS, deps=["sources"], rules=suites.REJECTED_RECORDS)
def rejected_records(build: Inputs) -> pl.DataFrame:
    faulty = build.read("sources").filter(pl.col("rejected") > 0)
    return build.sql(SQL / "rejected_records.sql", parsed=parsed_files(build.study, faulty["parsed_path"]))


@table_asset(AD_PARTS, deps=["sources", "ad_queries"], records=[records.IMPORTS])
def ad_parts(build: Inputs) -> Iterator[pl.DataFrame]:
    sources = build.read("sources")
    parsed = [build.study.root / path for path in sources["parsed_path"].drop_nulls()]
    suspects = suspect_texts(parsed, sources, import_batches(build.ledger))
    return place_ads(build.study, build.ledger, sources, build.files("ad_queries"), suspects)


@table_asset(
    snapshots.OBSERVATIONS,
    deps=["sources", "rejected_records"],
    rules=suites.OBSERVATIONS,
    records=[records.IMPORTS],
    in_parts=True,
)
def observations(build: Inputs) -> pl.DataFrame:
    return rank_observations(build.sql, import_batches(build.ledger))


@table_asset(snapshots.ADS, deps=["sources", "observations"], rules=suites.ADS, in_parts=True)
def ads(build: Inputs) -> pl.DataFrame:
    return with_links(build.sql(SQL / "ads.sql"))


@table_asset(
    snapshots.AD_DEMOGRAPHICS, deps=["sources", "observations", "ads"], rules=suites.AD_DEMOGRAPHICS, in_parts=True
)
def ad_demographics(build: Inputs) -> pl.DataFrame:
    return demographics.ad_demographics(build.sql, build.read("sources"))


@table_asset(snapshots.AD_REGIONS, deps=["sources", "observations", "ads"], rules=suites.AD_REGIONS, in_parts=True)
def ad_regions(build: Inputs) -> pl.DataFrame:
    return build.sql(SQL / "ad_regions.sql")


@table_asset(snapshots.AD_TARGETING, deps=["sources", "observations", "ads"], rules=suites.AD_TARGETING, in_parts=True)
def ad_targeting(build: Inputs) -> pl.DataFrame:
    return build.sql(SQL / "ad_targeting.sql")


@table_asset(
    snapshots.AD_TARGET_LOCATIONS,
    deps=["sources", "observations", "ad_targeting"],
    rules=suites.AD_TARGET_LOCATIONS,
    in_parts=True,
)
def ad_target_locations(build: Inputs) -> pl.DataFrame:
    return build.sql(SQL / "ad_target_locations.sql")


@table_asset(history.AD_CHANGES, deps=["sources", "observations"], rules=suites.AD_CHANGES, in_parts=True)
def ad_changes(build: Inputs) -> pl.DataFrame:
    fields = [{"kind": kind, "field": name} for kind, names in history.CHANGING_FIELDS.items() for name in names]
    return build.sql(SQL / "ad_changes.sql", fields=pl.DataFrame(fields))


@table_asset(
    history.VANISHED_ADS,
    deps=["api_slices", "ad_queries", "sources", "rejected_records", "observations"],
    rules=suites.VANISHED_ADS,
)
def vanished_ads(build: Inputs) -> pl.DataFrame:
    return build.sql(SQL / "vanished_ads.sql")


@table_asset(history.AD_ATTACHMENTS, rules=suites.AD_ATTACHMENTS, records=[records.ATTACHMENTS])
def ad_attachments(build: Inputs) -> Output:
    frame = attachments.attachments_table(build.study, build.ledger)
    files = [build.study.root / path for path in frame["path"]]
    return Output(frame, {file: file for file in files})
