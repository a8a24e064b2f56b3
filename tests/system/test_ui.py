import os
import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.runs import run_import
from tests.records import ad, as_page
from tests.support import ROOT, query, saved
from tests.system.servers import asset_states, graphql, run_statuses, serving, wait_for


def wait_for_runs(address, count):
    def finished():
        statuses = run_statuses(address)
        assert "FAILURE" not in statuses
        return statuses == ["SUCCESS"] * count

    wait_for(finished, f"{count} successful runs")


def test_materialize_the_graph_and_follow_a_table_to_its_raw_file(study, page):
    study.database.unlink()
    with serving([sys.executable, "-m", "audit_pipeline", "ui", "--study", study.root]) as address:
        assert set(asset_states(address)) == {"imported_files", *STEPS}
        assert "enabled: false" in graphql(address, "{instance {info}}")["instance"]["info"].split("telemetry:")[1]
        page.goto(f"{address}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("dialog").get_by_text("All", exact=True).click()
        page.get_by_role("button", name="Launch").click()
        wait_for_runs(address, 3)
        assert query(study, "select count(*) from ads") == [(5,)]

        page.goto(f"{address}/assets/class_skew?view=lineage&lineageScope=upstream&lineageDepth=10")
        page.get_by_text("sources", exact=True).first.click()
        page.get_by_role("tab", name="Events").click()
        ((sha256,),) = query(study, "select distinct source_sha256 from ad_skew")
        expect(page.get_by_role("row").filter(has_text=sha256).last).to_contain_text("first.json", timeout=90_000)


def test_dagster_dev_loads_the_workspace_and_its_sensor_builds_new_files(study, tmp_path):
    run_import(study, [saved(tmp_path / "more.json", as_page([ad(6)]))])
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    command = [Path(sys.executable).with_name("dagster"), "dev", "-w", "workspace.yaml"]
    with serving(command, cwd=tmp_path, env={**os.environ, "ADAUDIT_STUDY": str(study.root)}) as address:
        assert set(asset_states(address)) == {"imported_files", *STEPS}
        wait_for_runs(address, 1)
    assert query(study, "select count(*) from ads") == [(6,)]
