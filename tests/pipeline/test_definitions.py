import dagster as dg
import pytest
import yaml

from audit_pipeline.assets.automation import follow_ledger, watch_inbox
from audit_pipeline.assets.definitions import defs
from audit_pipeline.assets.graph import BUILT_ASSETS, STEPS
from audit_pipeline.assets.instance import INSTANCE_SETTINGS
from audit_pipeline.assets.runs import open_instance, run_build, run_import
from audit_pipeline.errors import GateError
from audit_pipeline.raw import inbox
from audit_pipeline.raw.register import registered_sources
from audit_pipeline.raw.store import read_raw
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.manifest import read_manifest
from tests.collecting import files_with_token
from tests.records import TOKEN, ad, as_page
from tests.support import ROOT, saved


def test_every_asset_is_described_versioned_and_gated():
    dg.Definitions.validate_loadable(defs)
    for asset in defs.assets:
        if isinstance(asset, dg.AssetSpec):
            assert (bool(asset.description), asset.group_name) == (True, "study")
            continue
        (spec,) = asset.specs
        assert spec.description
        assert spec.code_version
        assert spec.group_name in ("raw", "snapshots", "enrich", "skew", "publish")
        assert all(column.description for column in spec.metadata["dagster/column_schema"].columns)
        assert len(list(asset.check_specs)) > 2 or spec.key == dg.AssetKey("ad_parts")
        assert all(check.blocking for check in asset.check_specs)


def test_a_run_from_the_command_line_is_in_the_studys_instance(study):
    with open_instance(study) as instance:
        assert sorted(run.job_name for run in instance.get_runs() if run.is_success) == ["build", "import_files"]
        ads = instance.get_latest_materialization_event(dg.AssetKey("ads")).asset_materialization
        assert not instance.telemetry_enabled
        checks = instance.all_logs(instance.get_runs(limit=1)[0].run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    passed = {entry.asset_check_evaluation.asset_check_key for entry in checks if entry.asset_check_evaluation.passed}
    assert passed == {key for asset in BUILT_ASSETS for key in asset.check_keys}
    assert ads.tags["dagster/data_version"] == read_manifest(study).published["ads"].data_version
    assert ads.tags["dagster/code_version"] == STEPS["ads"].code_version
    assert ads.metadata["dagster/row_count"].value == 5
    assert [record.data["ad_id"] for record in ads.metadata["preview"].records] == list("12345")


def test_dagster_dev_gets_the_same_settings_and_no_telemetry():
    written = yaml.safe_load((ROOT / "dagster.yaml").read_text())
    assert written["telemetry"] == {"enabled": False}
    assert written.items() <= INSTANCE_SETTINGS.items()


def test_the_sensor_restores_partitions_and_gives_each_state_of_the_record_one_build(study, tmp_path, monkeypatch):
    monkeypatch.setenv("ADAUDIT_STUDY", str(study.root))
    cursor = None

    def tick():
        nonlocal cursor
        with dg.DagsterInstance.ephemeral() as instance:
            result = follow_ledger(dg.build_sensor_context(instance=instance, cursor=cursor))
        cursor = result.cursor or cursor
        stale = [key.to_user_string() for request in result.run_requests or [] for key in request.asset_selection]
        return len(result.dynamic_partitions_requests[0].partition_keys), stale

    assert tick() == (1, [])
    study.config.write_text(study.config.read_text().replace('"default"', '"rules"'))
    assert {"classifier", "report", "ads"} & set(tick()[1]) == {"classifier", "report"}
    for number in (6, 7):
        run_import(study, [saved(tmp_path / f"{number}.json", as_page([ad(number)]))])
    with study.lock("build"):
        assert tick() == (3, [])
    assert tick()[1][0] == "sources"

    next(study.raw.rglob("*.zst")).unlink()
    with pytest.raises(GateError):
        run_build(study, ["sources"])
    assert read_ledger(study)[-1]["kind"] == "build"
    assert tick() == (3, [])


def test_the_inbox_sensor_imports_each_file_once_and_keeps_its_name_out_of_the_run(new_study, monkeypatch):
    monkeypatch.setenv("ADAUDIT_STUDY", str(new_study.create().root))
    saved(new_study.root / "inbox" / "us" / f"access_token={TOKEN}.json", as_page([ad(1, ad_snapshot_url=TOKEN)]))
    saved(new_study.root / "inbox" / "half.json.crdownload", b'{"data": [')
    with open_instance(new_study) as instance:
        assert not watch_inbox(dg.build_sensor_context(instance=instance)).run_requests
        monkeypatch.setattr(inbox, "_SECONDS_AT_REST", -1)
        result = watch_inbox(dg.build_sensor_context(instance=instance))
        (request,) = result.run_requests
        instance.add_dynamic_partitions("imports", [request.partition_key])
        job = defs.resolve_job_def(watch_inbox.job_name)
        job.execute_in_process(request.run_config, instance, partition_key=request.partition_key)
        assert not watch_inbox(dg.build_sensor_context(instance=instance, cursor=result.cursor)).run_requests
    (source,) = registered_sources(read_ledger(new_study)).values()
    assert (source.country, files_with_token(new_study)) == ("US", [])
    assert (new_study.root / "inbox/us/access_token=REMOVED").read_bytes() == read_raw(new_study, source.sha256)


def test_an_inbox_file_loses_its_token_even_when_nothing_is_imported(new_study, monkeypatch):
    monkeypatch.setenv("ADAUDIT_STUDY", str(new_study.create().root))
    monkeypatch.setattr(inbox, "_SECONDS_AT_REST", -1)
    cut = saved(new_study.root / "inbox" / "cut.json", f'{{"data": [{{"id": "1", "url": "{TOKEN}", '.encode())
    with open_instance(new_study) as instance:
        (request,) = watch_inbox(dg.build_sensor_context(instance=instance)).run_requests
        instance.add_dynamic_partitions("imports", [key := request.partition_key])
        job = defs.resolve_job_def(watch_inbox.job_name)
        assert not job.execute_in_process(request.run_config, instance, key, raise_on_error=False).success
    assert (cut.read_text(), files_with_token(new_study)) == ('{"data": [{"id": "1", "url": "REMOVED", ', [])


def test_an_import_launched_with_config_and_then_checked_again(new_study, tmp_path, monkeypatch):
    monkeypatch.setenv("ADAUDIT_STUDY", str(new_study.root))
    config = {"paths": [str(saved(tmp_path / "a.json", as_page([ad(1)])))], "country": "us"}
    job = defs.resolve_job_def("import_files")
    with open_instance(new_study.create()) as instance:
        instance.add_dynamic_partitions("imports", ["mine"])
        runs = [
            job.execute_in_process(run_config, instance, partition_key="mine")
            for run_config in ({"ops": {"imported_files": {"config": config}}}, {})
        ]
    first, again = (run.asset_materializations_for_node("imported_files")[0] for run in runs)
    assert first.tags["dagster/data_version"] == again.tags["dagster/data_version"]
    assert len(new_study.ledger.read_text().splitlines()) == 1
