"""What changed between observations, and the files attached to ads."""

import polars as pl

from audit_pipeline.assets.steps import Steps
from audit_pipeline.expectations import snapshots_history as rules
from audit_pipeline.gate.step import Inputs, Product
from audit_pipeline.raw import sources
from audit_pipeline.snapshots import attachments, changes, vanished
from audit_pipeline.tables import history

STEPS = Steps()


@STEPS.add(history.AD_CHANGES, "sources observations", rules.AD_CHANGES)
def _ad_changes(build: Inputs) -> pl.DataFrame:
    records = sources.scan_records(build.study, build.read("sources")["parsed_path"].drop_nulls())
    return changes.ad_changes(records, build.read("observations"))


@STEPS.add(history.VANISHED_ADS, "api_slices ad_queries sources rejected_records observations", rules.VANISHED_ADS)
def _vanished_ads(build: Inputs) -> pl.DataFrame:
    return vanished.vanished_ads(*map(build.read, ("api_slices", "ad_queries", "sources", "rejected_records")))


@STEPS.add(history.AD_ATTACHMENTS, "", rules.AD_ATTACHMENTS, attachments.attachments_version)
def _ad_attachments(build: Inputs) -> Product:
    frame = attachments.attachments_table(build.study, build.ledger)
    files = [build.study.root / path for path in frame["path"]]
    return Product(frame, {file: file for file in files})
