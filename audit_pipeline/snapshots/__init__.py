"""The snapshots stage: every observation, and from them one best picture of each ad."""

from pathlib import Path

SQL = Path(__file__).with_name("sql")
