"""The sensors and the schedule, one tick at a time. tests/proofs/test_daemon.py has them under the real daemon."""

from functools import cache

import dagster as dg
import pytest

from audit_pipeline.assets import automation
from audit_pipeline.assets.definitions import definitions_for, defs
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.resources import is_alive
from audit_pipeline.assets.runs import open_instance, run_import
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import Build
from audit_pipeline.raw.register import import_ids
from audit_pipeline.storage.ledger import append_entry, read_ledger
from tests.records import ad, as_page
from tests.support import saved

IMPORTED = dg.AssetKey("imported_files")


@dg.job
def idle():
    pass


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as opened:
        yield opened


def tick(sensor, study, instance, cursor=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ADAUDIT_STUDY", str(study.root))
        return sensor(dg.build_sensor_context(instance=instance, cursor=cursor))


def add_run(instance, status, tags=None):
    return instance.create_run_for_job(idle, status=dg.DagsterRunStatus[status], tags=tags)


def add_settings(study, text):
    study.config.write_text(f"{study.config.read_text()}\n{text}\n")


def test_a_new_threshold_is_observed_for_exactly_the_assets_that_it_puts_out_of_date(study):
    def behind():
        tags.cache_clear()
        tick(automation.observe_study, study, instance)
        return {
            name
            for name, step in STEPS.items()
            for record in step.records
            if tags(name)[f"dagster/input_data_version/{record.name}"] != tags(record.name)["dagster/data_version"]
        }

    @cache
    def tags(name):
        return instance.get_latest_materialization_event(dg.AssetKey(name)).asset_materialization.tags

    with open_instance(study) as instance:
        add_settings(study, "[analysis]\nplatform_gap = 0.1")
        with study.lock("build"):
            assert behind() == set()
        stale = behind()
    assert stale == set(Build(study, STEPS).out_of_date())
    assert {"findings", "report", "ads", "ad_labels", "class_skew"} & stale == {"findings", "report"}


@pytest.mark.parametrize("mistake", ["[colect]", "[collect]\ncountrys = 5", "[analysis]\nalfa = 1", "mode = "])
def test_a_mistyped_setting_fails_a_check_until_it_is_mended(new_study, instance, mistake):
    good = new_study.create().config.read_text()
    add_settings(new_study, mistake)
    failed = tick(automation.observe_study, new_study, instance)
    (check,) = failed.asset_events
    assert (check.passed, "study.toml" in check.metadata["error"].value) == (False, True)
    assert not tick(automation.observe_study, new_study, instance, failed.cursor).asset_events
    new_study.config.write_text(good)
    assert tick(automation.observe_study, new_study, instance, failed.cursor).asset_events[0].passed


def test_a_mistyped_setting_leaves_the_schedule_on_and_fails_its_ticks(new_study, instance, monkeypatch):
    add_settings(new_study.create(), "[collect]\ncountrys = 5")
    monkeypatch.setenv("ADAUDIT_STUDY", str(new_study.root))
    loaded = definitions_for(new_study)
    dg.Definitions.validate_loadable(loaded)
    (schedule,) = loaded.schedules
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    with pytest.raises(AuditError, match="countrys"):
        schedule(dg.build_schedule_context())
    with pytest.raises(AuditError, match="countrys"):
        tick(automation.follow_queries, new_study, instance)


def test_a_run_is_failed_once_no_process_is_at_work_on_it(new_study, instance, monkeypatch):
    dead, alive = (add_run(instance, "STARTED") for _ in range(2))
    for run in (dead, alive):
        instance.report_engine_event("Started.", run)

    def failed():
        tick(automation.fail_dead_runs, new_study, instance)
        return [run.run_id for run in instance.get_runs() if run.is_failure]

    with new_study.create().lock(f"run-{alive.run_id}-1"):
        assert failed() == []
        monkeypatch.setattr(automation, "_SECONDS_TO_BEGIN", -1)
        assert failed() == [dead.run_id]


def test_an_interrupted_build_is_tried_again_and_a_failed_or_terminated_one_is_not(study, instance):
    study.report.unlink()
    first = tick(automation.follow_ledger, study, instance)
    cursor, tags = first.cursor, first.run_requests[0].tags

    def is_tried_again():
        nonlocal cursor
        result = tick(automation.follow_ledger, study, instance, cursor)
        cursor = result.cursor or cursor
        return bool(result.run_requests)

    add_run(instance, "CANCELED", tags)
    append_entry(study, "build", {"outcome": "failed", "run_id": add_run(instance, "FAILURE", tags).run_id})
    assert not is_tried_again()
    assert [add_run(instance, "FAILURE", tags) and is_tried_again() for _ in range(4)] == [True, True, True, False]


def test_the_partition_of_a_killed_import_is_dropped(study, instance):
    instance.add_dynamic_partitions("imports", [*import_ids(read_ledger(study)), "killed", "running", "unlaunched"])
    for key, status in (("killed", "FAILURE"), ("running", "STARTED")):
        add_run(instance, status, {"dagster/partition": key})
    with study.lock("build"):
        (request,) = tick(automation.follow_ledger, study, instance).dynamic_partitions_requests
    assert (type(request), request.partition_keys) == (dg.DeleteDynamicPartitionsRequest, ["killed"])


def test_an_import_with_a_refused_file_is_red_and_one_of_nothing_leaves_no_partition(new_study, tmp_path, monkeypatch):
    good, cut = saved(tmp_path / "good.json", as_page([ad(1)])), saved(tmp_path / "cut.json", b'{"data": [{"id"')
    seen = []

    def progress(*_):
        seen.extend(is_alive(new_study, path.name[4:40]) for path in new_study.locks.glob("run-*"))

    assert len(run_import(new_study, [good, cut], progress=progress).refused) == 1
    with pytest.raises(AuditError, match="Nothing was imported"):
        run_import(new_study, [cut])
    assert (set(seen), list(new_study.locks.glob("run-*"))) == ({True}, [])

    monkeypatch.setenv("ADAUDIT_STUDY", str(new_study.root))
    with open_instance(new_study) as instance:
        assert [run.is_failure for run in instance.get_runs()] == [True, True]
        assert not instance.get_materialized_partitions(IMPORTED)
        (key,) = instance.get_dynamic_partitions("imports")
        assert import_ids(read_ledger(new_study)) == [key]
        again = defs.resolve_job_def("import_files").execute_in_process({}, instance, key)
    (warning,) = [check for check in again.get_asset_check_evaluations() if not check.passed]
    assert warning.severity == dg.AssetCheckSeverity.WARN
    assert warning.metadata["failing_rows"].value.startswith("cut.json: ")
