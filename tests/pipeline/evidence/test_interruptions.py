"""A few of the interruptions in tests/proofs."""

import signal
import subprocess
import sys
import time

import pytest

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.gate.build import Build
from audit_pipeline.storage.ledger import read_ledger
from tests.interruptions import Trial
from tests.support import ROOT, adaudit, saved
from tests.system.servers import wait_for

# The real command, with one step made to run a query that would take hours.
STALLING = """
import dataclasses, sys
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.cli.main import main

def stall(build):
    build.sql("SELECT 1")
    (build.study.root / "stalled").touch()
    build.sql("SELECT sum(hash(range) % 2) FROM range(1_000_000_000_000)")

STEPS["audit_duckdb"] = dataclasses.replace(STEPS["audit_duckdb"], compute=stall)
main(sys.argv[1:])
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_stops_a_build_within_seconds_and_it_is_entered_as_interrupted(study, number):
    saved(Build(study, STEPS).files("data_dictionary")[0], b"")
    study.database.unlink()
    arguments = [sys.executable, "-c", STALLING, "run", "--study", study.root]
    with subprocess.Popen(arguments, cwd=ROOT, stderr=subprocess.PIPE, text=True) as command:
        try:
            wait_for(lambda: (study.root / "stalled").exists() or command.poll() is not None, "the step")
            time.sleep(0.3)
            sent = time.monotonic()
            command.send_signal(number)
            told = command.communicate(timeout=60)[1]
        finally:
            command.kill()
    assert time.monotonic() - sent < 15
    assert (command.returncode, told.splitlines()[-1]) == (1, "Error: Interrupted. Run the same command to go on.")
    assert "Traceback" not in told
    entry = read_ledger(study)[-1]
    assert (entry["outcome"], [*entry["built"]], entry["failed"]) == ("interrupted", ["data_dictionary"], {})
    adaudit(study, "run")
    assert read_ledger(study)[-1]["outcome"] == "passed"


def test_a_killed_run_and_a_full_disk_lose_nothing(built, tmp_path):
    trial = Trial(tmp_path, built)
    assert trial.interrupt("kill", 0)[0] == -signal.SIGKILL
    status, output = trial.interrupt("no space", 1)
    assert (status, "No space left on device" in output) == (1, True), output


def test_a_build_that_died_after_its_last_step_is_entered_once_by_the_next(study):
    dying = Build(study, STEPS)
    dying.scratch.mkdir()
    dying.run("class_years", "died")
    left = (study.derived / "manifest.json").read_bytes()
    for _ in range(2):  # The second time, as if the next had died just after making the entry.
        (study.derived / "manifest.json").write_bytes(left)
        adaudit(study, "run")
    assert [entry["outcome"] for entry in read_ledger(study) if entry.get("run_id") == "died"] == ["interrupted"]
