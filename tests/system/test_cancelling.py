import shutil
import sys
import time

from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.manifest import read_manifest
from tests.system.servers import graphql, run_statuses, serving, wait_for


def test_a_build_that_is_cancelled_is_entered_as_interrupted(study):
    shutil.rmtree(study.derived)
    with serving([sys.executable, "-m", "audit_pipeline", "ui", "--study", study.root]) as address:
        wait_for(lambda: len(read_manifest(study).published) > 2, "the sensor's build")
        (run_id,) = {published.run_id for published in read_manifest(study).published.values()}
        asked = time.monotonic()
        # What the button Terminate sends.
        graphql(address, f'mutation {{terminateRuns(runIds: ["{run_id}"]) {{__typename}}}}')
        wait_for(lambda: not study.is_locked("build"), "the build to stop")
        assert time.monotonic() - asked < 15
        wait_for(lambda: "CANCELED" in run_statuses(address), "the run to be marked as cancelled")
    assert [entry["outcome"] for entry in read_ledger(study) if entry.get("run_id") == run_id] == ["interrupted"]
