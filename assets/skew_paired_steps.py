"""Paired tests, and exposure by pay rank."""

from audit_pipeline.assets.steps import Steps

STEPS = Steps()
