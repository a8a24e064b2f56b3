"""Takes a file through its format and its values to parquet. Start at `parse`."""
