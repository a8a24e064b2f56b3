"""The publish stage: the database, the report, and ways to read them."""
