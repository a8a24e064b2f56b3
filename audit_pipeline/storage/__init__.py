"""The study folder: its layout, ledger and manifest."""
