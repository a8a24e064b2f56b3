"""Each stage is handed bad data in a real Dagster run."""

from dataclasses import replace

import dagster as dg
import polars as pl
import pytest

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.runs import open_instance, run_build
from audit_pipeline.errors import GateError
from audit_pipeline.gate.build import Build, locked_build
from audit_pipeline.gate.step import Output
from audit_pipeline.gate.validate import FailedChecksError
from audit_pipeline.raw import intake
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.manifest import read_manifest
from tests.records import ad, as_page
from tests.support import adaudit, all_tables, query, saved


def spoil(monkeypatch, name, damage):
    compute = STEPS[name].compute

    def spoiled(build):
        result = compute(build)
        return Output(damage(result.frame), result.files) if isinstance(result, Output) else damage(result)

    # A Step is frozen, and the Dagster asset looks it up by name when it runs.
    monkeypatch.setitem(STEPS, name, replace(STEPS[name], compute=spoiled))


def setting(**values):
    """Changes the first row, or that of ad 2."""

    def damage(frame):
        chosen = pl.col("ad_id") == "2" if "ad_id" in frame.columns else pl.int_range(pl.len()) == 0
        return frame.with_columns(
            pl.when(chosen).then(value).otherwise(name).alias(name) for name, value in values.items()
        )

    return damage


def without_ad_2(frame):
    return frame.filter(pl.col("ad_id") != "2")


DAMAGE = [
    ("sources", setting(accepted=4), "records_add_up", "records=5, accepted + rejected=4"),
    ("observations", without_ad_2, "records_add_up", "records=5, accepted + rejected=4"),
    ("ads", lambda frame: pl.concat([frame, frame.filter(ad_id="2")]), "unique_key", "ad_id='2'"),
    ("ads", setting(stopped_at=pl.datetime(2020, 1, 1)), "stop_not_before_start", "ad_id='2'"),
    ("ads", setting(impressions_upper=5), "ranges_in_order", "ad_id='2'"),
    ("ads", setting(page_id=pl.lit("0")), "unknown_stays_unknown", "ad_id='2'"),
    ("ads", setting(position=4), "has_parent_in_observations", "ad_id='2'"),
    ("ads", lambda frame: frame.drop("page_id"), "schema", "column='page_id'"),
    ("ads", lambda frame: frame.cast({"page_id": pl.Int64}), "schema", "column='page_id', type='Int64'"),
    ("ad_demographics", setting(share=0.1), "shares_sum_to_one", "ad_id='2'"),
    ("ad_demographics", setting(ad_id=pl.lit("orphan")), "has_parent_in_ads", "ad_id='orphan'"),
    ("ad_demographics", setting(gender=pl.lit("other")), "schema", "ad_id='2'"),
    ("ad_regions", setting(share=0.5), "shares_sum_to_one", "ad_id='2'"),
    ("ad_targeting", lambda frame: frame.with_columns(target_age_max=18), "ages_in_order", "ad_id='5'"),
    ("classifier", lambda frame: frame.clear(), "trained", "there is no model"),
    ("training_ads", lambda frame: frame.with_columns(text=pl.lit("same")), "no_leak", "letters='same'"),
    ("classifier_confusion", setting(ads=999, language=pl.lit("xx")), "ads_add_up", "language='xx'"),
    ("ad_jobs", lambda frame: frame.with_columns(pay_phrase=pl.lit("€9")), "quoted_exactly", "ad_id='1'"),
    ("ad_jobs", lambda frame: frame.with_columns(occupation=pl.lit("wizard")), "occupation_has_evidence", "ad_id='1'"),
    ("ad_labels", without_ad_2, "complete", "ad_id='2'"),
    ("ad_labels", setting(confidence=float("nan")), "schema", "ad_id='2'"),
    ("ad_labels", setting(label=pl.lit("credit")), "corrections_hold", "ad_id='2'"),
    ("ad_labels", setting(subclasses=["mortgage"]), "grounded", "ad_id='2'"),
    ("ad_time_features", setting(duration_seconds=None), "duration_needs_dates", "ad_id='2'"),
    ("ad_skew", setting(female_share=0.3, male_share=0.7), "matches_cells", "ad_id='2'"),
    ("ad_skew", setting(female_share=None), "schema", "ad_id='2'"),
    ("class_skew", setting(female_share=0.9, male_share=0.1), "matches_ads", "label="),
    ("class_skew", setting(ads=9), "matches_ads", "ads=9"),
    ("class_skew", setting(female_share_low=0.0, female_share_high=1.0), "interval", "label="),
    ("class_demographics", lambda frame: frame.with_columns(share=1 / 24), "matches_means", "label="),
    ("class_top_groups", setting(ads=9), "ads_add_up", "label="),
    ("class_years", lambda frame: frame.slice(1), "ads_add_up", "label="),
    ("housing_ads", without_ad_2, "complete", "ad_id='2'"),
    ("single_gender_ads", lambda frame: frame.clear(), "complete", "ad_id='5'"),
    ("audit_duckdb", setting(database_rows=0), "all_rows_loaded", "table_name='sources'"),
    ("report", setting(shown_female_share=pl.lit("99.0%")), "figures_match", "shown_female_share='99.0%'"),
]


@pytest.mark.parametrize(("name", "damage", "check", "row"), DAMAGE, ids=[f"{case[0]}-{case[2]}" for case in DAMAGE])
def test_a_check_names_the_failing_rows(study, monkeypatch, name, damage, check, row):
    before = read_manifest(study).published
    spoil(monkeypatch, name, damage)
    with locked_build(study, STEPS) as build, pytest.raises(FailedChecksError) as failure:
        build.plan([name])
        build.run(name, "test")
    (verdict,) = [verdict for verdict in failure.value.verdicts if verdict.rule.name == check]
    assert row in " ".join(map(str, verdict.faults))
    assert read_manifest(study).published == before


@pytest.mark.parametrize(
    ("name", "child"),
    [
        ("sources", "observations"),
        ("ad_demographics", "ad_skew"),
        ("ad_labels", "class_skew"),
        ("ad_skew", "class_skew"),
        ("audit_duckdb", "report"),
    ],
)
def test_a_failed_gate_stops_this_run_and_a_later_one(study, monkeypatch, name, child):
    _, damage, check, row = next(case for case in DAMAGE if case[0] == name)
    good = (study.database.read_bytes(), study.report.read_bytes(), Build(study, STEPS).files(name))
    with monkeypatch.context() as patch, pytest.raises(GateError, match=check):
        spoil(patch, name, damage)
        run_build(study, [name, child])

    with open_instance(study) as instance:
        run = instance.get_runs(limit=1)[0]
        events = [entry.dagster_event for entry in instance.all_logs(run.run_id) if entry.dagster_event]
    assert run.is_failure
    assert not [event for event in events if event.is_step_materialization]
    evaluations = [e.event_specific_data for e in events if e.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION]
    (failed,) = [evaluation for evaluation in evaluations if evaluation.check_name == check]
    assert not failed.passed
    assert row in failed.metadata["failing_rows"].value
    assert (study.database.read_bytes(), study.report.read_bytes()) == good[:2]
    assert {path.exists() for path in good[2]} == {True}

    for later in {child, "report"}:
        with pytest.raises(GateError, match=f"the latest attempt to build {name} failed"):
            run_build(study, [later])
    assert "last tables that passed" in adaudit(study, "sql", "from ads").stderr
    run_build(study, [name])
    assert name not in Build(study, STEPS).out_of_date()


def test_the_import_gate_refuses_a_miscounted_file(study, tmp_path, monkeypatch):
    file_row = intake.file_row
    monkeypatch.setattr(intake, "file_row", lambda *arguments: file_row(*arguments) | {"accepted": 0})
    before = read_ledger(study)
    result = adaudit(study, "run", saved(tmp_path / "more.json", as_page([ad(6)])), exit_code=1)
    assert "records_add_up: records differs from accepted + rejected in 1 row: file_name='more.json'" in result.stderr
    (entry,) = read_ledger(study)[len(before) :]
    assert (entry["kind"], entry["refused"][0]["name"]) == ("refusal", "more.json")
    assert "records_add_up" in entry["refused"][0]["cause"]


def test_a_damaged_raw_file_stops_the_build_until_it_is_imported_again(study, built):
    before = all_tables(study)
    next(study.raw.rglob("*.zst")).write_bytes(b"damaged")
    message = adaudit(study, "run", exit_code=1).stderr
    assert "stored_intact" in message
    assert "first.json" in message
    assert all_tables(study) == before
    adaudit(study, "run", built.root.parent / "first.json")
    assert Build(study, STEPS).out_of_date() == []


def test_an_edited_table_is_refused_and_then_rebuilt(study):
    path = Build(study, STEPS).files("class_skew")[0]
    pl.read_parquet(path.read_bytes()).with_columns(female_share=0.99).write_parquet(path)
    with pytest.raises(GateError, match="has changed since class_skew passed"):
        run_build(study, ["audit_duckdb"])
    adaudit(study, "run")
    assert query(study, "select female_share from class_skew where label = 'housing'") == [(0.7,)]


def test_other_code_makes_an_asset_and_what_follows_stale(study):
    changed = STEPS | {"class_years": replace(STEPS["class_years"], code_version="other")}
    following = ["class_years"]
    for name, step in STEPS.items():
        if set(step.inputs) & set(following):
            following.append(name)
    assert Build(study, changed).out_of_date() == following
    assert {"audit_duckdb", "report"} <= set(following)
    assert "class_skew" not in following
