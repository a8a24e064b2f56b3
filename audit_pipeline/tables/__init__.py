"""Each table, declared once. Schemas, basic checks, the UI's column docs and the data dictionary derive from these."""
