"""Any run of imports, pulls, withdrawals, corrections and settings gives the tables of one fresh build."""

import random

import pytest

from tests.histories import CHANGES, live_through


@pytest.mark.parametrize("seed", range(1, 13))
def test_a_run_of_changes_gives_the_tables_of_one_fresh_build(new_study, monkeypatch, seed):
    draws = random.Random(seed)
    monkeypatch.setattr("audit_pipeline.snapshots.ad_parts.PART_RECORDS", draws.choice([12, 20, 45]))
    live_through(new_study, draws.choices(CHANGES, [3, 2, 2, 1, 1], k=6), seed)
