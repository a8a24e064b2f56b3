"""The build's steps, in order. This module does not import Dagster, so a study's state can be read quickly."""

from audit_pipeline.assets import (
    enrich_robustness_steps,
    enrich_steps,
    raw_pull_steps,
    skew_finding_steps,
    skew_paired_steps,
    skew_robustness_steps,
    skew_steps,
    snapshots_history_steps,
    snapshots_steps,
)
from audit_pipeline.assets.augmenters import augmenter_steps
from audit_pipeline.assets.publish_steps import publish_steps
from audit_pipeline.assets.steps import Compute, Steps, stage_version
from audit_pipeline.tables import publish

__all__ = ["DATABASE_TABLES", "STEPS", "Compute", "stage_version", "step"]

STEPS = Steps()
step = STEPS.add

for _module in (snapshots_steps, raw_pull_steps, snapshots_history_steps, enrich_steps, enrich_robustness_steps):
    STEPS.update(_module.STEPS)
STEPS.update((added.name, added) for added in augmenter_steps(STEPS))
for _module in (skew_steps, skew_paired_steps, skew_finding_steps, skew_robustness_steps):
    STEPS.update(_module.STEPS)
STEPS.update(publish_steps(STEPS))

DATABASE_TABLES = [known.table for known in STEPS.values() if known.table not in (publish.AUDIT_DUCKDB, publish.REPORT)]
