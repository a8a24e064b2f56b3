"""The raw stage: files are stored by hash, listed in the ledger, and parsed to parquet once."""
