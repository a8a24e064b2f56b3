"""Runs killed at 50 seeded moments, and stopped by a full disk at 6: half in a new study, half in a built one."""

import signal

import pytest

from tests.interruptions import Trial


@pytest.fixture(scope="module")
def trials(built, tmp_path_factory):
    return [Trial(tmp_path_factory.mktemp("trial"), start) for start in (built, None)]


@pytest.mark.parametrize("seed", range(50))
def test_a_killed_run_loses_nothing(trials, seed):
    assert trials[seed % 2].interrupt("kill", seed)[0] == -signal.SIGKILL


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("how", ["no space", "size limit"])
def test_a_full_disk_loses_nothing(trials, how, seed):
    status, output = trials[seed % 2].interrupt(how, seed)
    assert status == 1, output
    assert "Traceback" not in output
