"""Findings: what may be said, in one careful sentence each, and what could not be looked for."""
