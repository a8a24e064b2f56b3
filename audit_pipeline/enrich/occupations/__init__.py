"""The occupation that a job ad offers, read from its text."""
