"""The report, and the parts that the dossiers share with it."""
