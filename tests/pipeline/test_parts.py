"""Work follows what changed, and ends where a fresh build would."""

from dataclasses import replace

import polars as pl
import pytest

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.errors import GateError
from audit_pipeline.gate.build import Build, locked_build
from audit_pipeline.raw import register
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.tables.common import EU
from tests.histories import UNCHECKED, add_file, assert_same_as_fresh, build, live_through
from tests.records import JOB, PIZZA, ad, counts
from tests.support import query

IN_PARTS = [name for name, step in STEPS.items() if step.in_parts]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("audit_pipeline.snapshots.ad_parts.PART_RECORDS", 20)


def reached(ad_id, women):
    people = counts(b25_34=(women, 500))
    return ad(ad_id, JOB if ad_id % 2 else PIZZA, age_country_gender_reach_breakdown=people, bylines="Example")


def test_an_update_computes_only_the_newest_part_and_a_damaged_part_is_made_again(new_study):
    add_file(new_study, [reached(ad_id, 500) for ad_id in range(1, 41)])
    build(new_study, UNCHECKED)
    untouched = Build(new_study, STEPS).files("ads")[1]
    written = untouched.stat().st_mtime_ns
    add_file(new_study, [reached(3, 1500), reached(41, 100) | {"page_id": "78"}])
    built = build(new_study)
    assert {(built[name].metadata["parts"], built[name].metadata["parts_computed"]) for name in IN_PARTS} == {(3, 1)}
    assert {verdict.rule.name: verdict.rows_checked for verdict in built["ads"].verdicts}["schema"] == 2
    assert untouched.stat().st_mtime_ns == written
    assert query(new_study, "select page_id, joined_to from shared_payers") == [("77", "77"), ("78", "77")]
    assert query(new_study, "select female_share from ad_skew where ad_id = '3'") == [(0.75,)]
    # The rows of the other ads were left where they were.
    assert query(new_study, "select rowid from ads where ad_id in ('3', '41') order by 1") == [(40,), (41,)]
    untouched.write_bytes(b"damaged")
    assert build(new_study, UNCHECKED)["ads"].metadata["parts_computed"] == 1
    assert_same_as_fresh(new_study)


def test_rows_that_come_out_otherwise_reach_all_that_follows(new_study):
    add_file(new_study, [reached(ad_id, 500) for ad_id in range(1, 9)])
    build(new_study, UNCHECKED)
    step = UNCHECKED["ad_labels"]
    otherwise = replace(step, compute=lambda part: step.compute(part).with_columns(label=pl.lit("other")))
    with locked_build(new_study, UNCHECKED | {"ad_labels": otherwise}) as running:
        running.plan(["ad_labels"])
        running.run("ad_labels", "test")
    build(new_study, UNCHECKED)
    labels = "select distinct label from ad_labels union select label from ad_audiences"
    assert (query(new_study, labels), query(new_study, "from ad_jobs")) == ([("other",)], [])


def test_a_setting_that_changes_during_a_step_publishes_nothing(study):
    step = STEPS["ad_audiences"]

    def edited_meanwhile(part):
        study.config.write_text(f"{study.config.read_text()}\n[analysis]\nleast_reach = 77\n")
        return step.compute(part)

    with locked_build(study, STEPS | {step.name: replace(step, compute=edited_meanwhile)}) as running:
        running.plan([step.name])
        with pytest.raises(GateError, match="settings changed while ad_audiences was being built"):
            running.run(step.name, "test")


def test_a_withdrawn_ad_leaves_no_bytes_in_the_database(new_study):
    add_file(new_study, [reached(ad_id, 500) for ad_id in range(1, 31)])
    add_file(new_study, [ad(99, "Zq7withdrawn")])
    build(new_study, UNCHECKED)
    assert b"Zq7withdrawn" in new_study.database.read_bytes()
    last = register.sources_by_arrival(read_ledger(new_study))[-1]
    register.withdraw(new_study, register.find_source(new_study, last))
    build(new_study, UNCHECKED)
    assert b"Zq7withdrawn" not in new_study.database.read_bytes()


def test_ads_in_many_countries_make_smaller_parts(new_study):
    everywhere = [row for country in sorted(EU)[:16] for row in counts(country, b25_34=(5, 5), b35_44=(5, 5))]
    add_file(new_study, [ad(ad_id, age_country_gender_reach_breakdown=everywhere) for ad_id in range(1, 11)])
    steps = {name: UNCHECKED[name] for name in ("sources", "api_slices", "ad_queries", "ad_parts")}
    assert [part.rows for part in build(new_study, steps)["ad_parts"].published.parts] == [5, 5]


def test_a_run_of_changes_gives_the_tables_of_one_fresh_build(new_study):
    """tests/proofs/test_histories.py draws many more."""
    live_through(new_study, ["pull", "correction", "import", "setting", "withdrawal"], seed=0)
