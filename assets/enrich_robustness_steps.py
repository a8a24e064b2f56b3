"""What the labels would be under other models, and how often they are wrong."""

from audit_pipeline.assets.steps import Steps

STEPS = Steps()
