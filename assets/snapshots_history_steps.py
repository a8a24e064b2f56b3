"""What changed between observations, and the files attached to ads."""

from audit_pipeline.assets.steps import Steps

STEPS = Steps()
