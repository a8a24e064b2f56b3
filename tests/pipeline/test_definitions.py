import dagster as dg
import yaml

from audit_pipeline.assets.definitions import defs, follow_ledger
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.runs import open_instance, run_import
from audit_pipeline.storage.manifest import read_manifest
from tests.records import ad, as_page
from tests.support import ROOT, saved


def test_every_asset_is_described_versioned_and_gated():
    dg.Definitions.validate_loadable(defs)
    for asset in defs.assets:
        (spec,) = asset.specs
        assert spec.description
        assert spec.code_version
        assert spec.group_name in ("raw", "snapshots", "enrich", "skew", "publish")
        assert all(column.description for column in spec.metadata["dagster/column_schema"].columns)
        assert len(list(asset.check_specs)) > 2
        assert all(check.blocking for check in asset.check_specs)


def test_a_run_from_the_command_line_is_in_the_studys_instance(study):
    with open_instance(study) as instance:
        assert sorted(run.job_name for run in instance.get_runs() if run.is_success) == ["build", "import_files"]
        ads = instance.get_latest_materialization_event(dg.AssetKey("ads")).asset_materialization
        assert not instance.telemetry_enabled
    assert ads.tags["dagster/data_version"] == read_manifest(study).published["ads"].data_version
    assert ads.tags["dagster/code_version"] == STEPS["ads"].code_version
    assert ads.metadata["dagster/row_count"].value == 5
    assert [record.data["ad_id"] for record in ads.metadata["preview"].records] == list("12345")


def test_telemetry_is_off_for_dagster_dev_too():
    assert yaml.safe_load((ROOT / "dagster.yaml").read_text())["telemetry"] == {"enabled": False}


def test_the_sensor_restores_partitions_and_folds_imports_into_one_build(study, tmp_path, monkeypatch):
    monkeypatch.setenv("ADAUDIT_STUDY", str(study.root))

    def tick():
        with dg.DagsterInstance.ephemeral() as instance:
            result = follow_ledger(dg.build_sensor_context(instance=instance))
        return len(result.dynamic_partitions_requests[0].partition_keys), len(result.run_requests or [])

    assert tick() == (1, 0)
    for number in (6, 7):
        run_import(study, [saved(tmp_path / f"{number}.json", as_page([ad(number)]))])
    assert tick() == (3, 1)
    with study.lock("build"):
        assert tick() == (3, 0)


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
