"""Runs killed at 50 seeded moments, and stopped by a full disk at 6: half in a new study, half in a built one.

The parts are so small that an update keeps some, thins one and adds another, and the database is patched.
"""

import signal

import pytest

from audit_pipeline.storage.study import Study
from tests.interruptions import Trial
from tests.records import ad, as_page, varied_ads
from tests.support import adaudit, saved


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("audit_pipeline.snapshots.ad_parts.PART_RECORDS", 10)
        built = Study.at(tmp_path_factory.mktemp("built") / "study")
        ads = [*varied_ads(), *map(ad, range(10, 25))]
        adaudit(built, "run", saved(built.root.parent / "first.json", as_page(ads)))
        yield [Trial(tmp_path_factory.mktemp("trial"), start) for start in (built, None)]


@pytest.mark.parametrize("seed", range(50))
def test_a_killed_run_loses_nothing(trials, seed):
    assert trials[seed % 2].interrupt("kill", seed)[0] == -signal.SIGKILL


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("how", ["no space", "size limit"])
def test_a_full_disk_loses_nothing(trials, how, seed):
    status, output = trials[seed % 2].interrupt(how, seed)
    assert status == 1, output
    assert "Traceback" not in output
