"""Several workers at full size: each kind of work losing one, the UI's runs, and every fault of a deployment."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from audit_pipeline.assets.runs import run_import
from audit_pipeline.cli.pulls import pull_windows
from audit_pipeline.deployment import SCHEDULER_VARIABLE
from audit_pipeline.errors import AuditError
from audit_pipeline.raw.api.windows import archive_day
from audit_pipeline.storage.study import Study
from tests.collecting import attempts, configure, last_weeks
from tests.support import adaudit, all_tables, query
from tests.system.cluster import (
    JOBS,
    calls_in_budget,
    collect_import_and_build,
    deployed,
    losing_a_worker,
    needs_cluster,
    pages,
    parts,
)
from tests.system.servers import asset_states, runs, serving, wait_for

pytestmark = needs_cluster

_ADAUDIT = [sys.executable, "-m", "audit_pipeline"]


@pytest.mark.parametrize("killed_in", [None, "parsing_files"])
def test_the_tables_are_those_of_one_process(new_study, monkeypatch, killed_in):
    collect_import_and_build(new_study, monkeypatch, weeks=8, files=60, advertisers=100, killed_in=killed_in)


def test_the_ledger_and_the_budget_hold_when_a_pulling_worker_is_killed(new_study, monkeypatch):
    windows = last_weeks(4)
    settings = configure(new_study, start=windows[0].start, page_size=2)
    with deployed(monkeypatch, windows[0].start) as (cluster, api):
        with losing_a_worker(cluster, "pulling"):
            pull_windows(new_study, settings, windows)
        # A call is counted before it is made, so the kill can leave one counted and not made.
        assert 0 <= calls_in_budget(new_study) - len(api.calls) <= 1
        assert Counter((made.window, made.status) for made in attempts(new_study)) == Counter(
            (window, "complete") for window in windows
        )

        cluster.add_workers("worker-3")
        allowed = calls_in_budget(new_study) + 20
        configure(new_study, start=windows[0].start, page_size=2, calls_per_hour=allowed)
        before, log = len(api.calls), cluster.folder / "collect.log"
        with log.open("wb") as output:
            command = subprocess.Popen([*_ADAUDIT, "collect", "--again", "--study", new_study.root], stderr=output)
        try:
            wait_for(lambda: log.read_text().count("calls an hour is spent") == 2, "both workers to wait")
            time.sleep(2)
            assert len(api.calls) - before == 20
            command.send_signal(signal.SIGINT)
            assert command.wait(60) == 1
        finally:
            command.kill()
        assert "Traceback" not in log.read_text()


def test_a_study_restored_from_its_record_is_parsed_by_the_workers(study, monkeypatch):
    before = all_tables(study)
    shutil.rmtree(study.derived)
    with deployed(monkeypatch, archive_day()):
        adaudit(study, "run")
        assert parts("parsing_stored_files", "Finished")
        assert all_tables(study) == before
        spread = parts("classifying_texts", "Taken")
        adaudit_verify = subprocess.run([*_ADAUDIT, "verify", study.root], capture_output=True, text=True, check=False)
        assert adaudit_verify.returncode == 0, adaudit_verify.stderr
        assert parts("classifying_texts", "Taken") == spread


def test_the_daemons_runs_use_the_workers(new_study, monkeypatch):
    (week,) = last_weeks(1)
    configure(new_study, start=week.start, schedule="* * * * *")
    pages(new_study.root / "inbox", 8, 2)

    def has_succeeded(starter):
        return any(run["status"] == "SUCCESS" and starter in run["tags"].values() for run in runs(address))

    with deployed(monkeypatch, week.start), serving([*_ADAUDIT, "ui", "--study", new_study.root]) as address:
        asset_states(address)
        with new_study.lock("build"):
            wait_for(lambda: has_succeeded("pull_newest") and has_succeeded("watch_inbox"), "two runs", every=2)
        wait_for(lambda: has_succeeded("follow_ledger"), "the build", every=2)
        assert set(JOBS) <= {run["jobName"] for run in runs(address) if run["status"] == "SUCCESS"}
        assert all(parts(job, "Finished") for job in JOBS)
    assert not list(new_study.dagster_home.rglob("*.db"))
    assert query(new_study, "SELECT count(*) FROM ads") > [(100,)]


def test_each_fault_of_a_deployment_is_named(new_study, tmp_path, monkeypatch):
    folder = pages(tmp_path / "pages", 2, 1)
    (week,) = last_weeks(1)
    settings = configure(new_study, start=week.start)

    def refused(message, study=new_study):
        with pytest.raises(AuditError, match=message):
            run_import(study, [folder])

    with deployed(monkeypatch, week.start) as (cluster, api):
        with monkeypatch.context() as changed:
            changed.setenv("PGPASSWORD", "wrong")
            refused("password authentication failed")
        with monkeypatch.context() as changed:
            changed.setattr("audit_pipeline.assets.workers.software_versions", lambda: {"code": "other"})
            refused(r"software differs \(code\)")
        with monkeypatch.context() as changed:
            changed.setattr("audit_pipeline.assets.workers.DaskWorkers._held", lambda self, _: self.study.lock("own"))
            refused("does not see .* and its locks")
        with monkeypatch.context() as changed:
            changed.setenv("ADAUDIT_API_URL", f"{api.url}/other")
            with pytest.raises(AuditError, match="ADAUDIT_API_URL differs"):
                pull_windows(new_study, settings, [week])
        refused("a database of its own", Study.at(tmp_path / "other"))
        for worker in cluster.workers.values():
            worker.kill()
        time.sleep(2)
        refused("has no worker")
        cluster.scheduler.kill()
        refused(f"No Dask scheduler answers .* unset {SCHEDULER_VARIABLE}")
        assert not api.calls
        monkeypatch.delenv(SCHEDULER_VARIABLE)
        assert len(run_import(new_study, [folder]).files) == 2


def test_one_machine_loads_nothing_of_the_extra(new_study, tmp_path):
    command = [sys.executable, "-X", "importtime", *_ADAUDIT[1:], "run", pages(tmp_path / "pages", 1, 1)]
    environment = os.environ | {"ADAUDIT_STUDY": str(new_study.root)}
    trace = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in trace.splitlines()}
    assert "dagster" in loaded
    assert not loaded & {"dask", "distributed", "dagster_dask", "dagster_postgres", "psycopg2"}
