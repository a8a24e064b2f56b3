"""The database's tables as files for other programs."""
