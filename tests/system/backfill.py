"""A backfill from the Dagster UI against the stand-in, for any number of weeks."""

import os
import re
import sys
from contextlib import contextmanager

from playwright.sync_api import expect

from audit_pipeline.raw.api.windows import archive_day
from audit_pipeline.standin import server
from audit_pipeline.standin.service import StandIn
from tests.collecting import ads_starting, attempts, configure, environment, files_with_token, last_weeks, least_calls
from tests.support import query
from tests.system.servers import asset_states, runs, serving, wait_for

_PATIENCE = 180_000


def stand_in_for(weeks, advertisers=2):
    return server.serving(StandIn(ads_starting(weeks[0].start, archive_day(), advertisers)))


@contextmanager
def collecting_ui(study, weeks):
    """The UI's address, the stand-in, and settings with the queries that `adaudit init` writes for one term."""
    # The schedule is set for a day that is far off, so that it pulls nothing meanwhile.
    never = f"0 0 1 {(archive_day().month + 5) % 12 + 1} *"
    queries = {"terms": ["hiring"], "categories": ["housing", "employment", "credit"], "control_terms": ["*"]}
    settings = configure(study, start=weeks[0].start, schedule=never, **queries)
    command = [sys.executable, "-m", "audit_pipeline", "ui", "--study", study.root]
    with stand_in_for(weeks, 2 * len(weeks)) as api, serving(command, env=os.environ | environment(api)) as address:
        asset_states(address)
        yield address, api, settings


def wait_for_pulls(address, count):
    def ended():
        pulls = [run["status"] for run in runs(address) if "dagster/partition" in run["tags"]]
        return len(pulls) == count and set(pulls) <= {"SUCCESS", "FAILURE"} and pulls

    return wait_for(ended, f"{count} pulls", seconds=300 + 60 * count, every=3)


def launch(page, address, selection):
    page.goto(f"{address}/assets/api_pulls?view=partitions")
    page.get_by_role("button", name="Materialize").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_text("Clear").click()  # The dialog starts with the last 90 days.
    dialog.get_by_role("button", name=selection, exact=True).click()
    dialog.get_by_role("button", name="Launch").click()
    expect(dialog).to_have_count(0, timeout=_PATIENCE)
    page.goto("about:blank")


def see(page, *texts):
    for text in texts:
        expect(page.get_by_text(text, exact=True)).to_be_visible(timeout=_PATIENCE)


def see_checks(page, address, *texts):
    """The tab does not refresh itself."""

    def is_shown():
        page.goto(f"{address}/assets/api_pulls?view=checks")
        page.get_by_role("tablist").filter(has_text="Execution history").get_by_role("tab", name="Partitions").click()
        page.get_by_text(re.compile(r"^Passed \(")).wait_for()
        page.wait_for_timeout(3000)
        return all(page.get_by_text(text, exact=True).is_visible() for text in texts)

    wait_for(is_shown, f"the checks to read {texts}", 240, 10)


def backfill_and_repair(study, page, weeks):
    windows = last_weeks(weeks)
    failing = windows[-2]
    with collecting_ui(study, windows) as (address, api, settings):
        with study.lock("build"):  # So that one build follows it all.
            api.faults.failing_days = {failing.end: "unavailable"}
            launch(page, address, "All")
            assert wait_for_pulls(address, weeks).count("FAILURE") == 1
            sound = [call for call in api.calls if call.parameters["ad_delivery_date_min"] != failing.key]
            assert len(sound) == least_calls(api, settings, [week for week in windows if week != failing])
            page.goto(f"{address}/assets/api_pulls?view=partitions")
            see(page, "Failed (1)", f"Materialized ({weeks - 1})")
            for week, colour in ((failing, "red"), (windows[-1], "green")):
                expect(page.locator(f'[data-tooltip="{week.key}"] + [style*="accent-{colour}"]')).to_be_visible()
            see_checks(page, address, "Failed (1)", f"Passed ({weeks - 1})")

            api.faults.failing_days, api.calls = {}, []
            launch(page, address, "Failed")
            wait_for_pulls(address, weeks + 1)
            assert {call.parameters["ad_delivery_date_min"] for call in api.calls} == {failing.key}
            page.goto(f"{address}/assets/api_pulls?view=partitions")
            see(page, "Failed (0)", f"Materialized ({weeks})")
            page.goto("about:blank")
        wait_for(
            lambda: any(run["jobName"] == "build" and run["status"] == "SUCCESS" for run in runs(address)),
            "a build",
            900,
            3,
        )
        assert query(study, "select ad_id from ads order by 1") == sorted((ad["id"],) for ad in api.ads)
        assert query(study, "from api_slices where is_latest and status = 'incomplete'") == []
        assert study.report.exists()

        with study.lock("build"):
            configure(study, start=windows[0].start, schedule=settings.schedule, terms=["another"])
            see_checks(page, address, f"Failed ({weeks})")
    assert sum(made.is_finished for made in attempts(study)) == weeks * len(settings.queries)
    assert files_with_token(study) == []
