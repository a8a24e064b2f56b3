"""What was asked of the API, and what came back."""

from audit_pipeline.assets.steps import Steps

STEPS = Steps()
