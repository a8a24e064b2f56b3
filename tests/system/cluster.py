"""A study collected, imported and built on a real PostgreSQL and real workers, some of which are killed."""

import json
import os
import re
import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec

import pytest
import sqlalchemy

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.cli.pulls import pull_windows
from audit_pipeline.deployment import DATABASE_VARIABLE, SCHEDULER_VARIABLE, deployment
from audit_pipeline.gate.build import Build
from audit_pipeline.raw.api.windows import archive_day
from audit_pipeline.raw.store import read_raw
from audit_pipeline.standin import server
from audit_pipeline.standin.service import StandIn
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.synthetic.generator import generate_ads
from scripts.local_cluster import local_cluster, postgres_programs
from tests.collecting import Waits, ads_starting, attempts, configure, environment, files_with_token, last_weeks, pull
from tests.records import TOKEN, as_page
from tests.support import adaudit, all_tables, copy_of, query, saved

needs_cluster = pytest.mark.skipif(
    not (find_spec("dagster_dask") and postgres_programs()) and not os.environ.get("ADAUDIT_SKIP_NOTHING"),
    reason="needs the `cluster` extra and PostgreSQL",
)

JOBS = ("pull", "import_files", "build")

_EVENTS = """
    SELECT run_id, step_key, dagster_event_type, event::json ->> 'user_message'
    FROM event_logs JOIN runs USING (run_id) WHERE pipeline_name = :job AND step_key IS NOT NULL ORDER BY event_logs.id
"""


@contextmanager
def deployed(monkeypatch, first_day, advertisers=2):
    """A cluster of two workers and a stand-in for the API, both chosen by this process's environment."""
    stand_in = StandIn(ads_starting(first_day, archive_day(), advertisers))
    with server.serving(stand_in) as api, local_cluster(2, environment(api)) as cluster:
        for name, value in cluster.environment.items():
            monkeypatch.setenv(name, value)
        yield cluster, api


def steps(job):
    """For each run and step of this job, as PostgreSQL has it: the workers that took it, and its latest state."""
    with sqlalchemy.create_engine(deployment().database_url, poolclass=sqlalchemy.NullPool).connect() as database:
        is_ready = all(map(sqlalchemy.inspect(database).has_table, ("runs", "event_logs")))
        events = database.execute(sqlalchemy.text(_EVENTS), {"job": job}).all() if is_ready else []
    workers, states = defaultdict(list), {}
    for run, step, kind, message in events:
        if taken := re.fullmatch(r"Taken by worker (.+)\.", message or ""):
            workers[run, step].append(taken[1])
        elif kind in ("STEP_START", "STEP_SUCCESS", "STEP_FAILURE"):
            states[run, step] = kind
    return {key: (names, states.get(key)) for key, names in workers.items()}


def finished_by(job):
    return Counter(names[-1] for names, state in steps(job).values() if state == "STEP_SUCCESS")


def _kill_in_a_step(cluster, job, step, ended):
    """A worker is frozen, seen to be still inside the step, and killed."""
    while not ended.wait(0.1):
        for key, (names, state) in steps(job).items():
            if key[1] == step and state == "STEP_START":
                cluster.workers[names[-1]].send_signal(signal.SIGSTOP)
                if steps(job)[key][1] == state:
                    cluster.workers[names[-1]].kill()
                    return key, names[-1]
                cluster.workers[names[-1]].send_signal(signal.SIGCONT)
    return None


@contextmanager
def losing_a_worker(cluster, job, step):
    ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(_kill_in_a_step, cluster, job, step, ended)
        try:
            yield
        finally:
            ended.set()
    assert killing.result(), f"no worker was caught inside {step}"
    key, victim = killing.result()
    assert cluster.workers[victim].wait() == -signal.SIGKILL
    (first, second), state = steps(job)[key]
    assert (first, state) == (victim, "STEP_SUCCESS")
    assert second != victim


def pages(folder, count, advertisers):
    """Each ad has a text of its own. One file's name holds a token, which must reach no storage."""
    ads = generate_ads(1, advertisers)
    for number, ad in enumerate(ads):
        ad["ad_creative_bodies"] = [f"{body} ({number})" for body in ad["ad_creative_bodies"]]
    for page in range(count):
        saved(folder / f"{page}{f'&access_token={TOKEN}' * (page == 0)}.json", as_page(ads[page::count]))
    return folder


def calls_in_budget(study):
    return len(json.loads((study.locks / "api-budget.json").read_bytes())["calls"])


def _hauls(study):
    """Not the pages' bytes: each of the stand-in's cursors holds the number of its call."""
    return [
        (made.window, made.calls, [json.loads(read_raw(study, page.sha256))["data"] for page in made.pages])
        for made in sorted(attempts(study), key=lambda made: made.window.key)
    ]


def assert_same_as_alone(study, alone, monkeypatch, *paths):
    with monkeypatch.context() as single:
        single.delenv(DATABASE_VARIABLE)
        single.delenv(SCHEDULER_VARIABLE)
        adaudit(alone, "run", *paths)
    assert query(study, "SELECT count(*) FROM ad_labels WHERE label = 'housing'") > [(0,)]
    assert all_tables(study) == all_tables(alone)


def collect_import_and_build(study, monkeypatch, *, weeks, files, advertisers, killed_in):
    windows = last_weeks(weeks)
    settings = configure(study, start=windows[0].start, page_size=5)
    folder = pages(study.root.parent / "pages", files, advertisers)
    with deployed(monkeypatch, windows[0].start) as (cluster, api):
        pull_windows(study, settings, windows)
        assert calls_in_budget(study) == len(api.calls) == sum(made.calls for made in attempts(study))
        apart = Study.at(study.root.parent / "pulled alone")
        for window in windows:
            pull(apart, api, Waits(time.time()), window, page_size=5)
        assert _hauls(study) == _hauls(apart)
        alone = copy_of(study, study.root.parent / "alone")

        with losing_a_worker(cluster, *killed_in) if killed_in else nullcontext():
            adaudit(study, "run", folder)

        done = {job: finished_by(job) for job in JOBS}
        print("Steps finished:", done, "Ads:", query(study, "SELECT count(*) FROM ads"))
        assert [done[job].total() for job in JOBS] == [weeks, 1, len(STEPS)]
        if not killed_in or killed_in[0] == "build":
            # Dask gives the other worker all that a killed one had finished, too.
            assert {name for names, _ in steps("build").values() for name in names} == cluster.workers.keys()
        (entry,) = (entry for entry in read_ledger(study) if entry["kind"] == "build")
        assert (entry["outcome"], entry["built"].keys()) == ("passed", STEPS.keys())
        assert not Build(study, STEPS).out_of_date()
        assert not list(study.derived.glob("scratch*"))
        assert_same_as_alone(study, alone, monkeypatch, folder)
        assert not list(study.dagster_home.rglob("*.db"))
        assert files_with_token(study) == files_with_token(study, cluster.environment["PGPASSWORD"]) == []
        stored = [path for path in (cluster.folder / "postgres").rglob("*") if path.is_file()]
        assert not [path for path in (*stored, *cluster.folder.glob("*.log")) if TOKEN.encode() in path.read_bytes()]
