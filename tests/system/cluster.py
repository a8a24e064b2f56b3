"""A study collected, imported and built on a real PostgreSQL and real workers, some of which are killed."""

import json
import os
import re
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from itertools import takewhile

import pytest
import sqlalchemy

from audit_pipeline.cli.pulls import pull_windows
from audit_pipeline.deployment import DATABASE_VARIABLE, SCHEDULER_VARIABLE, deployment
from audit_pipeline.raw.api.windows import archive_day
from audit_pipeline.raw.store import read_raw
from audit_pipeline.standin import server
from audit_pipeline.standin.service import StandIn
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

JOBS = ("pulling", "parsing_files", "classifying_texts")

_NEWS_OF_PARTS = """
    SELECT pipeline_name, step_key, event::json ->> 'user_message' FROM event_logs JOIN runs USING (run_id)
    WHERE dagster_event_type IS NULL AND starts_with(step_key, 'part_') ORDER BY event_logs.id
"""


@contextmanager
def deployed(monkeypatch, first_day, advertisers=2):
    """A cluster of two workers and a stand-in for the API, both chosen by this process's environment."""
    stand_in = StandIn(ads_starting(first_day, archive_day(), advertisers))
    with server.serving(stand_in) as api, local_cluster(2, environment(api)) as cluster:
        for name, value in cluster.environment.items():
            monkeypatch.setenv(name, value)
        yield cluster, api


def parts(job, verb):
    """The step and the worker of each part of this job that was `Taken` or `Finished`, as the run storage has it."""
    with sqlalchemy.create_engine(deployment().database_url, poolclass=sqlalchemy.NullPool).connect() as database:
        if not sqlalchemy.inspect(database).has_table("event_logs"):
            return []
        news = database.execute(sqlalchemy.text(_NEWS_OF_PARTS)).all()
    said = ((step, re.fullmatch(rf"{verb} by worker (.+)\.", message)) for name, step, message in news if name == job)
    return [(step, found[1]) for step, found in said if found]


def _kill_in_a_part(cluster, job, ended):
    """Once both workers have taken a part, one is frozen, seen to be still inside a part, and killed."""
    while not ended.wait(0.1):
        taken = parts(job, "Taken")
        if len({worker for _, worker in taken}) < 2:
            continue
        for step, worker in set(taken) - set(parts(job, "Finished")):
            cluster.workers[worker].send_signal(signal.SIGSTOP)
            if (step, worker) not in parts(job, "Finished"):
                cluster.workers[worker].kill()
                return step, worker
            cluster.workers[worker].send_signal(signal.SIGCONT)
    return None


@contextmanager
def losing_a_worker(cluster, job):
    ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(_kill_in_a_part, cluster, job, ended)
        try:
            yield
        finally:
            ended.set()
    assert killing.result(), f"no worker was caught inside a part of {job}"
    step, victim = killing.result()
    assert cluster.workers[victim].wait() == -signal.SIGKILL
    assert dict(parts(job, "Finished"))[step] != victim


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

        with losing_a_worker(cluster, killed_in) if killed_in else nullcontext():
            adaudit(study, "run", folder)

        done = {job: Counter(worker for _, worker in parts(job, "Finished")) for job in JOBS}
        print("Parts finished:", done, "Ads:", query(study, "SELECT count(*) FROM ads"))
        left_to_classify = 1 if killed_in == "parsing_files" else 2
        assert [len(dict(parts(job, "Finished"))) for job in JOBS] == [weeks, 8, 4 * left_to_classify]
        assert all(done[job].keys() == cluster.workers.keys() for job in takewhile(lambda job: job != killed_in, JOBS))
        assert_same_as_alone(study, alone, monkeypatch, folder)
        assert not list(study.dagster_home.rglob("*.db"))
        assert files_with_token(study) == files_with_token(study, cluster.environment["PGPASSWORD"]) == []
        stored = [path for path in (cluster.folder / "postgres").rglob("*") if path.is_file()]
        assert not [path for path in (*stored, *cluster.folder.glob("*.log")) if TOKEN.encode() in path.read_bytes()]
