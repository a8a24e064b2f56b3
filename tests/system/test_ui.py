import os
import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.observed import RECORDS
from audit_pipeline.storage.manifest import read_manifest
from tests.collecting import attempts, configure, environment, last_weeks
from tests.records import ad, as_page
from tests.support import ROOT, query, saved
from tests.system.backfill import backfill_and_repair, stand_in_for
from tests.system.servers import asset_states, graphql, run_statuses, runs, serving, stale_assets, wait_for

ASSETS = {"api_pulls", "imported_files", "study_toml", *(record.name for record in RECORDS), *STEPS}


def test_materialize_the_graph_and_follow_a_table_to_its_raw_file(study, page):
    first_build = read_manifest(study).published["report"].run_id
    with serving([sys.executable, "-m", "audit_pipeline", "ui", "--study", study.root]) as address:
        assert set(asset_states(address)) == ASSETS
        assert "enabled: false" in graphql(address, "{instance {info}}")["instance"]["info"].split("telemetry:")[1]
        page.goto(f"{address}/assets/class_skew?view=checks")  # Those of the command line's build.
        expect(page.get_by_text("rows_checked").first).to_be_visible(timeout=90_000)
        assert stale_assets(address) == set()
        page.goto(f"{address}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("button", name="Launch").click()

        def is_built_again():
            statuses = set(run_statuses(address))
            assert "FAILURE" not in statuses
            return statuses == {"SUCCESS"} and read_manifest(study).published["report"].run_id != first_build

        wait_for(is_built_again, "every run of the backfill", 900, 2)
        assert query(study, "select count(*) from ads") == [(5,)]
        assert stale_assets(address) == set()

        page.goto(f"{address}/assets/class_skew?view=lineage&lineageScope=upstream&lineageDepth=10")
        page.get_by_text("sources", exact=True).first.click()
        page.get_by_role("tab", name="Events").click()
        ((sha256,),) = query(study, "select distinct source_sha256 from ad_skew")
        expect(page.get_by_role("row").filter(has_text=sha256).last).to_contain_text("first.json", timeout=90_000)


def test_a_backfill_shows_its_failed_week_which_is_repaired_alone(new_study, page):
    backfill_and_repair(new_study, page, weeks=3)


def test_under_dagster_dev_the_schedule_pulls_the_inbox_is_imported_and_a_build_follows(study, tmp_path):
    (week,) = last_weeks(1)
    configure(study, start=week.start, schedule="* * * * *")
    saved(study.root / "inbox" / "more.json", as_page([ad(6)]))
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    command = [Path(sys.executable).with_name("dagster"), "dev", "-w", "workspace.yaml"]

    def has_succeeded(starter):
        return any(run["status"] == "SUCCESS" and starter in run["tags"].values() for run in runs(address))

    with stand_in_for([week]) as api:
        variables = os.environ | environment(api) | {"ADAUDIT_STUDY": str(study.root)}
        with serving(command, cwd=tmp_path, env=variables) as address:
            assert set(asset_states(address)) == ASSETS
            with study.lock("build"):  # So that one build takes in both.
                wait_for(lambda: has_succeeded("pull_newest") and has_succeeded("watch_inbox"), "two runs", every=2)
            wait_for(lambda: has_succeeded("follow_ledger"), "the build", every=2)
    assert [(made.window, made.status) for made in attempts(study)] == [(week, "complete")]
    assert query(study, "select count(*) from ads") == [(6,)]
