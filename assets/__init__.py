"""Wires the plain functions and their expectations into one Dagster graph."""
