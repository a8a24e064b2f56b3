"""A few of the interruptions in tests/proofs."""

import signal

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.gate.build import Build
from audit_pipeline.storage.ledger import read_ledger
from tests.interruptions import Trial
from tests.support import adaudit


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
