"""Steps that are computed before their turn are still published, and fail, in it."""

import threading
from contextlib import contextmanager
from dataclasses import replace

import polars as pl
import pytest

from audit_pipeline.errors import GateError
from audit_pipeline.gate import build as building
from audit_pipeline.gate.step import Step
from audit_pipeline.storage.manifest import read_manifest
from audit_pipeline.tables.schema import Column, Table

PATIENCE = 60


def step(name, inputs="", before=lambda build: None):
    """A table whose one number is 1 more than the sum of its inputs'."""

    def compute(build):
        before(build)
        return pl.DataFrame({"n": [1 + sum(build.read(parent)["n"].item() for parent in inputs.split())]})

    table = Table(name, "enrich", "", ("n",), (Column("n", "integer", ""),))
    return Step(table, compute, tuple(inputs.split()), (), "1", may_run_ahead=True)


@contextmanager
def begun(study, *steps):
    """A run of `first` and these steps, in which `first` has had its turn."""
    named = {known.name: known for known in (step("first"), *steps)}
    with building.locked_build(study.create(), named) as build, build.working_ahead(named):
        build.run("first", "run")
        yield build


def test_independent_steps_run_at_once_and_none_is_published_before_its_turn(new_study):
    together = threading.Barrier(3, timeout=PATIENCE)
    left, right = (step(name, "first", lambda _: together.wait()) for name in ("left", "right"))
    with begun(new_study, left, right, step("last", "left right")) as build:
        together.wait()
        assert set(read_manifest(new_study).published) == {"first"}
        built = [build.run(name, "run") for name in ("right", "left", "last")]
    assert [table.frame.item() for table in built] == [2, 2, 5]
    assert [set(table.columns_read) for table in built] == [{"first"}, {"first"}, {"left", "right"}]


def test_a_step_that_fails_ahead_fails_in_its_turn_and_its_child_never_starts(new_study):
    started = []
    with begun(new_study, step("bad", "first", lambda _: 1 / 0), step("child", "bad", started.append)) as build:
        with pytest.raises(ZeroDivisionError):
            build.run("bad", "run")
        with pytest.raises(GateError, match="the latest attempt to build bad failed"):
            build.run("child", "run")
    assert not started


def test_a_run_that_ends_early_stops_a_long_step_before_it_gives_up_the_lock(new_study):
    running, held = threading.Event(), []

    def endless(build):
        running.set()
        try:
            while True:
                build.progress("Working", 0, 1)
        finally:
            held.append(new_study.is_locked("build"))

    with begun(new_study, step("long", "first", endless)):
        assert running.wait(PATIENCE)
    assert held == [True]
    assert set(read_manifest(new_study).published) == {"first"}


@pytest.mark.parametrize("is_large", [False, True])
def test_an_augmenter_and_any_step_of_a_large_study_wait_for_their_turn(new_study, monkeypatch, is_large):
    threads = []
    second = step("second", "first", lambda _: threads.append(threading.current_thread()))
    if is_large:
        monkeypatch.setattr(building, "_LARGE_TABLE", 1)
    with begun(new_study, replace(second, may_run_ahead=is_large)) as build:
        build.run("second", "run")
    assert threads == [threading.current_thread()]
