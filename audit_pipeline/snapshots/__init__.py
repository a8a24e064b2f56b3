"""The snapshots stage: every observation, and from them one best picture of each ad."""
