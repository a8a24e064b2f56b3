"""Every asset of the build, each after those that it reads."""

from graphlib import TopologicalSorter
from importlib import import_module

from audit_pipeline.assets import records
from audit_pipeline.assets.augmenters import augmenter_steps
from audit_pipeline.assets.publish import define_publishing
from audit_pipeline.assets.table_asset import ASSETS, STEPS, step_asset
from audit_pipeline.publish.database import DECLARATIONS
from audit_pipeline.tables import publish

__all__ = ["BUILT_ASSETS", "DATABASE_TABLES", "RESERVED_NAMES", "STEPS"]

_READ_BY_AUGMENTERS = ("raw", "snapshots", "enrich")

for _module in (*_READ_BY_AUGMENTERS, "paper", "measures", "findings"):
    import_module(f"audit_pipeline.assets.{_module}")

_PUBLISHED = (publish.DATA_DICTIONARY, publish.AUDIT_DUCKDB, publish.REPORT)
_EXTERNAL = ("study_toml", DECLARATIONS, records.PRINTED_SETTINGS.name)
_RECORDS = dict.fromkeys(record.name for step in STEPS.values() for record in step.records)
RESERVED_NAMES = ("imported_files", "api_pulls", *STEPS, *(table.name for table in _PUBLISHED), *_EXTERNAL, *_RECORDS)
"""The assets whose names no augmenter may take."""

_readable = {name: step for name, step in STEPS.items() if step.table.stage in _READ_BY_AUGMENTERS}
for _step in augmenter_steps(_readable, RESERVED_NAMES):
    step_asset(_step)

DATABASE_TABLES = define_publishing([step.table for step in STEPS.values()])

for _name in TopologicalSorter({name: step.inputs for name, step in STEPS.items()}).static_order():
    STEPS[_name] = STEPS.pop(_name)

BUILT_ASSETS = [ASSETS[name] for name in STEPS]
