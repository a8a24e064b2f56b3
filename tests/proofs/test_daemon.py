"""The UI and the daemon, as a user meets them: a first visit, a change of settings, and processes that die."""

import os
import re
import sys

import dagster as dg
import psutil
from playwright.sync_api import expect

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.runs import open_instance
from audit_pipeline.gate.build import Build
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.manifest import read_manifest
from tests.collecting import attempts, configure, environment, last_weeks
from tests.records import as_page, varied_ads
from tests.support import saved
from tests.system.backfill import stand_in_for
from tests.system.conftest import browser, page  # noqa: F401
from tests.system.servers import asset_states, graphql, runs, serving, stale_assets, wait_for

_PATIENCE = 240_000


def ui(study, **options):
    return serving([sys.executable, "-m", "audit_pipeline", "ui", "--study", study.root], **options)


def statuses(address, job):
    return [run["status"] for run in reversed(runs(address)) if run["jobName"] == job]


def process_of(study, job):
    """That of the job's run, once its first step has begun."""

    def begun():
        under_way = instance.get_runs(dg.RunsFilter(job_name=job, statuses=[dg.DagsterRunStatus.STARTED]))
        return [event for run in under_way for event in instance.all_logs(run.run_id, dg.DagsterEventType.STEP_START)]

    with open_instance(study) as instance:
        return psutil.Process(wait_for(begun, f"a run of {job}", every=1)[0].dagster_event.pid)


def test_from_an_empty_folder_to_a_report_and_on_to_a_new_threshold(new_study, page, tmp_path):  # noqa: F811
    file = saved(tmp_path / "ads.json", as_page(varied_ads()))
    with ui(new_study) as address:
        asset_states(address)
        page.goto(f"{address}/locations/adaudit/jobs/add_files/playground")
        example = page.get_by_text("/full/path/of/a/file/or/folder")
        example.click(timeout=_PATIENCE)
        page.keyboard.press("End")
        for _ in "/full/path/of/a/file/or/folder":
            page.keyboard.press("Backspace")
        page.keyboard.insert_text(str(file))
        page.wait_for_timeout(3000)
        page.get_by_role("button", name="Launch Run").click()
        page.wait_for_url("**/runs/*")
        page.goto("about:blank")

        wait_for(lambda: read_manifest(new_study).published, "the build to begin", every=1)
        process_of(new_study, "build").kill()
        wait_for(lambda: statuses(address, "build") == ["FAILURE", "SUCCESS"], "a second try", 1200, 5)
        outcomes = [entry["outcome"] for entry in read_ledger(new_study) if entry["kind"] == "build"]
        assert (outcomes, stale_assets(address)) == (["interrupted", "passed"], set())

        page.goto(f"{address}/assets/report")
        page.get_by_role("link", name="Open the report").click()
        expect(page).to_have_title(re.compile("Who was shown these ads"), timeout=_PATIENCE)
        page.goto("about:blank")

        sensor = 'repositoryName: "__repository__", repositoryLocationName: "adaudit", sensorName: "follow_ledger"'
        found = graphql(address, f"{{sensorOrError(sensorSelector: {{{sensor}}}) {{... on Sensor {{id}}}}}}")
        graphql(address, f'mutation {{stopSensor(id: "{found["sensorOrError"]["id"]}") {{__typename}}}}')
        good = new_study.config.read_text()
        new_study.config.write_text(f"{good}\n[analysis]\nplatfrom_gap = 0.1\n")

        def shows_the_mistake():
            page.goto(f"{address}/assets/study_toml?view=checks")
            page.wait_for_timeout(10_000)
            return page.get_by_text("platfrom_gap").first.is_visible()

        wait_for(shows_the_mistake, "the failed check")
        new_study.config.write_text(f"{good}\n[analysis]\nplatform_gap = 0.1\n")
        expected = set(Build(new_study, STEPS).out_of_date())
        wait_for(lambda: stale_assets(address) == expected, "the threshold's readers to be stale", every=5)
        assert {"findings", "report", "ads"} & expected == {"findings", "report"}

        keys = ", ".join(f'{{path: ["{name}"]}}' for name in expected)
        job = f'{sensor.rpartition(", ")[0]}, jobName: "build", assetSelection: [{keys}]'
        graphql(address, f"mutation {{launchRun(executionParams: {{selector: {{{job}}}}}) {{__typename}}}}")
        page.goto("about:blank")
        wait_for(lambda: statuses(address, "build")[2:] == ["SUCCESS"], "the stale assets", 900, 5)
        assert (stale_assets(address), Build(new_study, STEPS).out_of_date()) == (set(), [])

        # Nothing was ever pulled, which is no cause for a warning.
        page.goto(f"{address}/locations/adaudit/jobs/build")
        page.get_by_role("button", name="Materialize all").click()
        wait_for(lambda: len(statuses(address, "build")) == 4, "a launch without a question", 120, 2)


def test_a_killed_pull_holds_up_no_other_and_none_outlives_the_ui(new_study):
    (week,) = last_weeks(1)
    configure(new_study, start=week.start, schedule="* * * * *")
    with stand_in_for([week]) as api, new_study.lock(f"pull-{week.key}"):  # So that each pull waits.
        with ui(new_study, env=os.environ | environment(api)) as address:
            process_of(new_study, "pull").kill()
            wait_for(lambda: statuses(address, "pull")[:2] == ["FAILURE", "STARTED"], "the next pull", every=3)
            second = process_of(new_study, "pull")
            # `serving` ends by killing whatever is left, so the UI is stopped here.
            (command,) = [parent for parent in second.parents() if parent.ppid() == os.getpid()]
            command.terminate()
            wait_for(lambda: command.status() == psutil.STATUS_ZOMBIE, "the UI to stop", 120)
            assert not second.is_running() or second.status() == psutil.STATUS_ZOMBIE
        with open_instance(new_study) as instance:
            assert not instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))
    assert attempts(new_study) == []
