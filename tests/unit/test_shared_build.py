"""A build whose steps run apart. Each `joined_build` stands for a worker: they have only the study in common."""

from contextlib import contextmanager

import polars as pl
import pytest

from audit_pipeline.errors import GateError
from audit_pipeline.gate.build import Build, locked_build
from audit_pipeline.gate.shared_build import joined_build, shared
from audit_pipeline.gate.step import Step
from audit_pipeline.storage.ledger import append_entry, read_ledger
from audit_pipeline.tables.schema import Column, Table


def step(name, *inputs, fails=False):
    def compute(build):
        assert not fails
        return pl.DataFrame({"entries": [len(build.ledger)]})

    table = Table(name, "raw", "A test.", ("entries",), (Column("entries", "integer", "How many it saw."),))
    return name, Step(table, compute, inputs, (), "1")


STEPS = dict([step("left"), step("right"), step("both", "left", "right")])


@contextmanager
def begun(study, run_id="run", steps=STEPS):
    with locked_build(study.create(), steps) as build:
        build.plan(steps)
        with shared(build, run_id):
            yield build


def on_a_worker(study, name, steps=STEPS):
    with joined_build(study, steps, "run", ()) as build:
        return build.run(name, "run")


def builds(study):
    entries = (entry for entry in read_ledger(study) if entry["kind"] == "build")
    return [(entry["outcome"], sorted(entry["built"]), sorted(entry["failed"])) for entry in entries]


def test_steps_apart_share_one_position_and_one_entry_and_lose_none_of_each_other(new_study):
    append_entry(new_study.create(), "note", {})
    with begun(new_study):
        append_entry(new_study, "note", {})
        with joined_build(new_study, STEPS, "run", ()) as slow:
            on_a_worker(new_study, "right")
            slow.run("left", "run")
        assert new_study.is_locked("build")
        on_a_worker(new_study, "left")  # As when its worker is killed just after it.
        on_a_worker(new_study, "both")
    assert builds(new_study) == [("passed", ["both", "left", "right"], [])]
    assert [Build(new_study, STEPS).read(name).item() for name in STEPS] == [1, 1, 1]


def test_only_the_step_that_failed_is_entered_as_failed(new_study):
    steps = STEPS | dict([step("left", fails=True)])
    with begun(new_study, steps=steps) as build:
        on_a_worker(new_study, "right", steps)
        for name, error in (("left", AssertionError), ("both", GateError)):
            with pytest.raises(error):
                on_a_worker(new_study, name, steps)
            build.failed.add(name)
    assert builds(new_study) == [("failed", ["right"], ["left"])]


def test_a_step_that_outlives_its_build_publishes_nothing(new_study):
    with begun(new_study):
        on_a_worker(new_study, "right")
        late = joined_build(new_study, STEPS, "run", ())
        build = late.__enter__()
    with begun(new_study, "next"):
        build.scratch.mkdir()
        with pytest.raises(GateError, match="has ended"):
            build.run("left", "run")
        with pytest.raises(GateError, match="has ended"):
            on_a_worker(new_study, "left")
    assert builds(new_study) == [("interrupted", ["right"], []), ("interrupted", [], [])]
    assert Build(new_study, STEPS).stale_reason("left") == "left has not been built"
