"""Tracing a figure to its bytes, and letting a stranger check a study."""
