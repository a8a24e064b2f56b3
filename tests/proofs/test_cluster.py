"""Several workers at full size: each kind of run losing one, the UI's runs, and every fault of a deployment."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import nullcontext

import dagster as dg
import pytest

from audit_pipeline.assets.runs import open_instance, run_build, run_import
from audit_pipeline.cli.pulls import pull_windows
from audit_pipeline.deployment import SCHEDULER_VARIABLE
from audit_pipeline.errors import AuditError, GateError
from audit_pipeline.raw.api.windows import archive_day
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from tests.collecting import attempts, configure, last_weeks
from tests.support import query
from tests.system.cluster import (
    calls_in_budget,
    collect_import_and_build,
    deployed,
    finished_by,
    losing_a_worker,
    needs_cluster,
    pages,
    steps,
)
from tests.system.servers import asset_states, runs, serving, wait_for

pytestmark = needs_cluster

_ADAUDIT = [sys.executable, "-m", "audit_pipeline"]
_IMPORT = """
import pathlib, sys
from audit_pipeline.assets.runs import run_import
from audit_pipeline.storage.study import Study
run_import(Study.at(sys.argv[1]), [pathlib.Path(sys.argv[2])])
"""


@pytest.mark.parametrize("killed_in", [("import_files", "imported_files"), ("build", "audit_duckdb")])
def test_the_tables_are_those_of_one_process(new_study, monkeypatch, killed_in):
    collect_import_and_build(new_study, monkeypatch, weeks=8, files=60, advertisers=100, killed_in=killed_in)


def test_the_ledger_and_the_budget_hold_when_a_pulling_worker_is_killed(new_study, monkeypatch):
    windows = last_weeks(4)
    settings = configure(new_study, start=windows[0].start, page_size=2)
    with deployed(monkeypatch, windows[0].start) as (cluster, api):
        with losing_a_worker(cluster, "pull", "api_pulls"):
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
            wait_for(lambda: log.read_text().count("calls an hour is spent"), "the worker to wait")
            time.sleep(2)
            assert len(api.calls) - before == 20
            command.send_signal(signal.SIGINT)
            assert command.wait(60) == 1
        finally:
            command.kill()
        assert "Traceback" not in log.read_text()


def test_the_gate_holds_and_two_runs_of_one_job_stay_apart(new_study, tmp_path, monkeypatch):
    folders = [pages(tmp_path / name, count, 1) for name, count in (("one", 2), ("two", 3))]
    with deployed(monkeypatch, archive_day()):
        with new_study.create().lock("ledger"):  # Neither can end before both have begun.
            commands = [subprocess.Popen([sys.executable, "-c", _IMPORT, new_study.root, path]) for path in folders]
            wait_for(lambda: len(steps("import_files")) == 2, "a step of each import", seconds=200)
        assert [command.wait(200) for command in commands] == [0, 0]
        assert sorted(len(entry["files"]) for entry in read_ledger(new_study) if entry["kind"] == "import") == [2, 3]
        with pytest.raises(GateError, match="Refusing to read classifier:"):
            run_build(new_study, ["training_ads", "classifier_confusion", "classifier_scores"])
        entry = read_ledger(new_study)[-1]
        assert (entry["outcome"], [*entry["built"]]) == ("failed", ["training_ads"])
        assert [*entry["failed"]] == ["classifier_confusion"]


def test_what_is_selected_in_the_asset_graph_runs_on_the_workers(new_study, monkeypatch):
    """The UI runs a selection as part of one job that holds every asset, whatever its partitions."""
    (week,) = last_weeks(1)
    configure(new_study, start=week.start)
    with deployed(monkeypatch, week.start), open_instance(new_study) as instance:
        environment = os.environ | {"ADAUDIT_STUDY": str(new_study.root), "DAGSTER_HOME": str(new_study.dagster_home)}
        command = [sys.executable, "-m", "dagster", "asset", "materialize", "-m", "audit_pipeline.assets.definitions"]
        for options in (["--select", "api_pulls", "--partition", week.key], ["--select", "sources"]):
            subprocess.run([*command, *options], env=environment, check=True)
        assert finished_by("__ASSET_JOB").total() == 2
        assert instance.get_materialized_partitions(dg.AssetKey("api_pulls")) == {week.key}
    assert [*read_ledger(new_study)[-1]["built"]] == ["sources"]


def test_verifying_leaves_the_workers_out(study, monkeypatch):
    with deployed(monkeypatch, archive_day()):
        verify = subprocess.run([*_ADAUDIT, "verify", study.root], capture_output=True, text=True, check=False)
        assert verify.returncode == 0, verify.stderr
        assert not steps("build")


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
        assert all(map(finished_by, ("pull", "import_inbox", "build")))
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
            changed.setattr("audit_pipeline.assets.worker.software_versions", lambda: {"code": "other"})
            refused("differs from this command in code")
        with monkeypatch.context() as changed:
            # The lock is taken here and not there, as on a file system that does not share locks.
            changed.setattr("audit_pipeline.assets.executor.sign_of_life", lambda *_: nullcontext("unshared"))
            changed.setattr(Study, "is_locked", lambda *_: True)
            refused("does not see .* and its locks")
        with monkeypatch.context() as changed:
            changed.setenv("ADAUDIT_API_URL", f"{api.url}/other")
            with pytest.raises(AuditError, match="differs from this command in ADAUDIT_API_URL"):
                pull_windows(new_study, settings, [week])
        assert not [*new_study.raw.rglob("*.zst")]
        with monkeypatch.context() as changed:  # Files that only this machine has are imported here.
            changed.setattr("distributed.Client.run", lambda *_: {"worker-1": "other files"})
            assert len(run_import(new_study, [folder]).files) == 2
            assert not finished_by("import_files")
        refused("a database of its own", Study.at(tmp_path / "other"))
        for worker in cluster.workers.values():
            worker.kill()
        time.sleep(2)
        refused("has no worker")
        cluster.scheduler.kill()
        refused(f"No Dask scheduler answers .* unset {SCHEDULER_VARIABLE}")
        assert not api.calls
        monkeypatch.delenv(SCHEDULER_VARIABLE)
        assert len(run_import(new_study, [pages(tmp_path / "more", 3, 1)]).files) == 3


def test_one_machine_loads_nothing_of_the_extra(new_study, tmp_path):
    command = [sys.executable, "-X", "importtime", *_ADAUDIT[1:], "run", pages(tmp_path / "pages", 1, 1)]
    environment = os.environ | {"ADAUDIT_STUDY": str(new_study.root)}
    trace = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in trace.splitlines()}
    assert "dagster" in loaded
    assert not loaded & {"dask", "distributed", "dagster_dask", "dagster_postgres", "psycopg2"}
