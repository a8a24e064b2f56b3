"""The gate: write aside, validate, publish on a pass, and refuse any input that has no current pass."""
