"""The three jobs on assets. Dagster cannot put two kinds of partition, or none, in one."""

import dagster as dg

from audit_pipeline.assets.graph import BUILT_ASSETS
from audit_pipeline.assets.imported import imported_files
from audit_pipeline.tables.pulls import API_PULLS

pull_job = dg.define_asset_job("pull", [API_PULLS.name], description="Pull one delivery window from the API.")
import_job = dg.define_asset_job("import_files", [imported_files], description="Store, parse and admit files.")
build_job = dg.define_asset_job("build", BUILT_ASSETS, description="From the ledger's sources to the report.")
