"""Whether each headline survives."""

from audit_pipeline.assets.steps import Steps

STEPS = Steps()
