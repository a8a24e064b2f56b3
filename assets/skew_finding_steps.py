"""From audiences and baselines to findings."""

from audit_pipeline.assets.steps import Steps

STEPS = Steps()
