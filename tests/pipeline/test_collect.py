"""Collection as a user drives it: the command, the schedule and the sensors, on real Dagster runs."""

import os
import re
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import dagster as dg
import duckdb
import polars as pl
import pytest

from audit_pipeline.assets.automation import follow_queries, pull_schedule
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.pulled import delivery_windows
from audit_pipeline.assets.runs import open_instance, run_pulls
from audit_pipeline.enrich.further_queries import suggest_terms
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import locked_build
from audit_pipeline.publish.dossier import advertiser_dossier, platform_dossier
from audit_pipeline.publish.extent import read_extent
from audit_pipeline.publish.report.robustness import read_coverage
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.pulling import open_puller
from audit_pipeline.raw.api.settings import checked_settings, collect_settings
from audit_pipeline.raw.api.slices import list_slices
from audit_pipeline.raw.api.windows import SIZES, Window, archive_day
from audit_pipeline.raw.register import registered_sources, withdraw
from audit_pipeline.raw.sources import list_sources
from audit_pipeline.standin.demo import BACKFILL, study_access
from audit_pipeline.standin.server import serving
from audit_pipeline.standin.service import StandIn
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.synthetic.generator import generate_ads
from tests.collecting import (
    WEEK,
    Waits,
    ads_starting,
    attempts,
    configure,
    environment,
    files_with_token,
    last_weeks,
    least_calls,
    pull,
    section,
)
from tests.manual import example_arguments
from tests.support import adaudit, query

WEEKS = last_weeks(3)


@pytest.fixture
def api(monkeypatch):
    with serving(StandIn(ads_starting(WEEKS[0].start, archive_day(), longest_days=5))) as stand_in:
        for name, value in environment(stand_in).items():
            monkeypatch.setenv(name, value)
        yield stand_in


def built(study, *names):
    with locked_build(study, STEPS) as build:
        return [build.run(name, "test").head for name in names][-1]


def test_collect_builds_what_came_names_the_gap_and_repairs_only_that(new_study, api):
    undeclared = next(ad for ad in api.ads if ad["planted_label"] == "employment")
    api.change(undeclared["id"], declared_category=None)
    adaudit(new_study, "init", "--country", "IE", "--terms", "*", "--from", WEEKS[1].start)
    period = ("--from", WEEKS[0].end, "--to", archive_day())
    assert "At least 18 calls" in adaudit(new_study, "collect", *period, "--dry-run").stdout
    assert api.calls == []

    api.faults.failing_days = {WEEKS[1].end: "too_much_data"}
    new_study.config.write_text(new_study.config.read_text("utf-8").replace("size = 250", "size = 5"), "utf-8")
    new_study.config.write_text(new_study.config.read_text("utf-8").replace("hour = 200", "hour = 9999"), "utf-8")
    failed = adaudit(new_study, "collect", *period, exit_code=1, history=True)
    assert f"incomplete: {WEEKS[1]}: terms query for any text (IE, ALL): {WEEKS[1].end}: error 1" in failed.stderr
    assert "SYNTHETIC DATA" in failed.stdout
    gaps = "select distinct window_start::date from api_slices where is_latest and status = 'incomplete'"
    assert query(new_study, gaps) == [(WEEKS[1].start,)]
    _, reasons = example_arguments("status = 'incomplete'")
    assert {(str(start)[:10], "error 1" in why) for start, *_, why in query(new_study, reasons)} == {
        (WEEKS[1].key, True)
    }

    api.faults.failing_days, api.calls = {}, []
    assert "At least 6 calls" in adaudit(new_study, "collect", *period, "--dry-run").stdout
    adaudit(new_study, "collect", *period, "--check-categories", history=True)
    by_text = [call.parameters for call in api.calls if "search_terms" in call.parameters]
    assert {asked["ad_delivery_date_min"] for asked in by_text} <= {WEEKS[1].key, str(WEEKS[1].end)}
    assert {asked["ad_delivery_date_max"] for asked in by_text} == {str(WEEKS[1].end)}
    assert query(new_study, gaps) == []
    assert query(new_study, "select ad_id from ads order by 1") == sorted((ad["id"],) for ad in api.ads)
    jobs = {(ad["id"],) for ad in api.ads if ad["planted_label"] == "employment"} - {(undeclared["id"],)}
    assert set(query(new_study, "select ad_id from ad_queries where ad_type = 'EMPLOYMENT_ADS'")) == jobs
    assert set(query(new_study, "select ad_id from ads where 'employment' in declared_categories")) == jobs
    checks = f"select kind, status from api_slices where '{undeclared['page_id']}' in page_ids order by requested_at"
    assert query(new_study, checks) == [("category", "complete")] * 2 + [("pages", "complete")]
    assert files_with_token(new_study) == []


@pytest.mark.parametrize(("fault", "step"), [("identity", "facebook.com/ID"), ("invalid_token", "new user token")])
def test_a_refused_token_stops_the_command_at_once(new_study, api, fault, step):
    configure(new_study, start=WEEKS[0].start)
    api.faults.script = [fault]
    assert step in adaudit(new_study, "collect", exit_code=1, history=True).stderr
    assert (len(api.calls), files_with_token(new_study)) == (1, [])


def test_the_command_gives_up_when_window_after_window_gives_nothing(new_study, api):
    configure(new_study, start=last_weeks(9)[0].start, partition="day", page_size=5)
    api.faults.largest_page = 0
    assert "4 windows in a row gave no page" in adaudit(new_study, "collect", exit_code=1).stderr
    assert [made.status for made in attempts(new_study)] == ["incomplete"] * 4


def test_nothing_is_asked_without_a_token_or_with_a_wrong_setting(new_study, api, monkeypatch):
    configure(new_study, countries=["US"], start=WEEKS[0].start)
    sound = new_study.config.read_text("utf-8")
    new_study.config.write_text(sound.replace('"US"', '"USA"'), "utf-8")
    assert "'USA' is not" in adaudit(new_study, "collect", exit_code=1).stderr
    new_study.config.write_text(sound, "utf-8")
    monkeypatch.delenv("META_ACCESS_TOKEN")
    said = adaudit(new_study, "collect", exit_code=1).stderr
    assert said.index("ran only in US") < said.index("META_ACCESS_TOKEN is not set")
    assert api.calls == []


def test_a_killed_run_shows_its_gap_and_resumes_at_the_cursor(new_study, api):
    settings = configure(new_study, start=WEEKS[0].start, categories=["housing"])
    reached, killed, answer = threading.Event(), threading.Event(), api.answer

    def hang_in_the_second_week(parameters, token):
        if parameters["ad_delivery_date_min"] == WEEKS[1].key and "after" in parameters and not reached.is_set():
            reached.set()
            killed.wait()
        return answer(parameters, token)

    api.answer = hang_in_the_second_week
    command = [sys.executable, "-m", "audit_pipeline", "collect", "--study", new_study.root]
    with subprocess.Popen(command, env=os.environ) as process:
        assert reached.wait(180)
        process.kill()
    killed.set()
    ledger = read_ledger(new_study)
    slices = list_slices(ledger, settings, list_sources(new_study, ledger))
    with duckdb.connect() as database:
        assert "over 14 of the 21 days" in read_extent(database.register("api_slices", slices)).headline
    run_pulls(new_study, settings, WEEKS)
    assert [made.status for made in attempts(new_study)] == ["complete"] * 6
    assert len(api.calls) == least_calls(api, settings, WEEKS) + 1


def test_a_run_that_stops_leaves_a_report_that_says_how_much_it_rests_on(new_study, api):
    settings = configure(new_study, start=WEEKS[0].start, categories=["housing"], page_size=3)
    adaudit(new_study, "collect", "--estimate", "--max-calls", 1)
    told = adaudit(new_study, "collect", "--estimate").stdout
    least, most = map(int, re.search(r"In all, (\d+) to (\d+) calls", told).groups())
    assert least <= least_calls(api, settings, WEEKS) <= most
    assert (len(api.calls), attempts(new_study)) == (5, [])

    api.calls = []
    stopped = adaudit(new_study, "collect", "--max-calls", 5, exit_code=1)
    assert len(api.calls) == 5
    assert "Stopped at --max-calls 5, with 6 of 6 slices left" in stopped.stderr
    statement = "This rests on an incomplete collection: 0 of 4 slices finished, over 14 of the 21 days"
    assert statement in stopped.stdout
    assert statement in new_study.report.read_text("utf-8").partition("</header>")[0]
    ((page_id,),) = query(new_study, "select min(page_id) from ads")
    assert all(statement in page for page in (platform_dossier(new_study), advertiser_dossier(new_study, page_id)))

    api.faults.calls_per_token = least_calls(api, settings, WEEKS) - 1
    expired = adaudit(new_study, "collect", exit_code=1)
    assert "The token has expired" in expired.stderr
    assert "5 of 6 slices finished" in expired.stdout
    assert query(new_study, "select count(*), count(*) filter (is_latest) from api_slices") == [(6, 6)]
    assert query(new_study, "select ad_id from ads order by 1") == sorted((ad["id"],) for ad in api.ads)
    assert query(new_study, "from vanished_ads") == []


def test_editing_the_queries_marks_the_windows_that_lack_them(new_study, api, monkeypatch):
    monkeypatch.setenv("ADAUDIT_STUDY", str(new_study.root))
    run_pulls(new_study, configure(new_study, start=WEEKS[0].start), WEEKS[:2])
    cursor = None

    def tick():
        nonlocal cursor
        with open_instance(new_study) as instance:
            result = follow_queries(dg.build_sensor_context(instance=instance, cursor=cursor))
        cursor = result.cursor or cursor
        return [(event.partition, event.passed) for event in result.asset_events]

    assert tick() == []
    settings = configure(new_study, start=WEEKS[0].start, terms=["*", "hiring"])
    assert tick() == [(week.key, False) for week in WEEKS[:2]]
    assert tick() == []
    with open_instance(new_study) as instance, dg.build_schedule_context(instance=instance) as context:
        assert [request.partition_key for request in pull_schedule(settings)(context)] == [week.key for week in WEEKS]
        monkeypatch.delenv("META_ACCESS_TOKEN")
        with pytest.raises(AuditError, match="META_ACCESS_TOKEN"):
            pull_schedule(settings)(context)
    configure(new_study, start=WEEKS[0].start)
    assert tick() == [(week.key, True) for week in WEEKS[:2]]

    def shown():
        with open_instance(new_study) as instance:
            return instance.get_materialized_partitions(dg.AssetKey("api_pulls"))

    # A week and its Monday have the same key.
    configure(new_study, start=WEEKS[0].start, partition="day")
    assert shown() == {week.key for week in WEEKS[:2]}
    assert (tick(), shown()) == ([], set())


def test_the_schedule_revisits_running_ads_until_their_window_has_settled(new_study, api):
    api.ads = ads_starting(WEEK.start, WEEK.start + timedelta(days=2))[:3]
    growing, vanishing, _ = (ad["id"] for ad in api.ads)
    api.change(growing, ad_delivery_stop_time=None, eu_total_reach=500)
    waits = Waits(datetime(2026, 3, 5, 9, tzinfo=UTC).timestamp())

    def run_schedule(days_later, **changes):
        waits.time += days_later * 86400
        now = datetime.fromtimestamp(waits.time, UTC)
        due = Plan(checked_settings(section(**changes)), read_ledger(new_study), now).scheduled()
        for window in due:
            pull(new_study, api, waits, window, **changes)
        return [window.key[5:] for window in due]

    assert run_schedule(0) == ["03-02"]
    assert run_schedule(0.1) == []
    assert run_schedule(4) == ["03-02", "03-09"]
    assert run_schedule(1) == ["03-02", "03-09"]
    assert run_schedule(1) == ["03-09"]
    assert run_schedule(14) == ["03-09", "03-16", "03-23"]
    api.change(growing, eu_total_reach=900)
    api.vanish(vanishing)
    assert run_schedule(1, end=WEEK.end) == ["03-02"]
    ads = built(new_study, "sources", "api_slices", "ad_queries", "ad_parts", "rejected_records", "observations", "ads")
    assert (ads.height, ads.filter(ad_id=growing)["eu_total_reach"].item()) == (3, 900)


def test_the_same_bytes_twice_are_one_source_and_a_withdrawn_page_opens_a_gap(new_study, api):
    api.ads, waits = ads_starting(WEEK.start, WEEK.end)[:3], Waits()
    for _ in range(2):
        api.calls.clear()
        waits.time += 3600
        pull(new_study, api, waits, again=True)
    (source,) = registered_sources(read_ledger(new_study)).values()
    assert datetime.fromisoformat(source.requested_at).timestamp() == waits.time
    found = built(new_study, "sources", "api_slices", "ad_queries")
    assert (found.height, found["pull_id"].n_unique()) == (6, 2)
    withdraw(new_study, source)
    assert built(new_study, "sources", "api_slices")["status"].to_list() == ["incomplete"] * 2


def test_what_another_server_answered_finishes_nothing(new_study, api):
    pull(new_study, api, Waits())
    settings = checked_settings(section())
    assert not Plan(settings, read_ledger(new_study)).due(WEEK)
    assert Plan(settings.model_copy(update={"stand_in": 0}), read_ledger(new_study)).due(WEEK)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("end", [None, WEEK.end])
def test_dagsters_partitions_are_the_studys_windows(size, end):
    settings = checked_settings(section(partition=size, start="2025-11-13")).model_copy(update={"end": end})
    for now in (datetime(2026, 6, 1, 7, 59, tzinfo=UTC), datetime(2026, 6, 1, 8, 1, tzinfo=UTC)):
        keys = delivery_windows(settings).get_partition_keys(current_time=now)
        assert keys == [window.key for window in settings.windows(now)]
    assert keys[0] == Window.around(settings.start, size).key


def test_suggested_terms_are_new_and_used_by_many_advertisers_of_one_class():
    rows = [(f"j{n}", "Vacature: chauffeur gezocht vandaag", "employment") for n in range(4)]
    rows += [(f"o{n}", "Pizza vandaag gezocht", "other") for n in range(4)]
    rows += [("j0", f"Acme bezorger {n}", "employment") for n in range(50)]
    ads = pl.DataFrame(rows, ["page_id", "text", "label"], orient="row")
    assert suggest_terms(ads, ["VACATURE", "''"], 1).rows() == [("employment", "chauffeur", 4, 1.0)]
    assert not {"acme", "vandaag", "vacature chauffeur"} & set(suggest_terms(ads, [], 20)["term"])
    only_jobs = pl.DataFrame({"page_id": list("abc"), "text": "Join our team and the welders", "label": "employment"})
    assert {"and", "our", "the", "welders"} & set(suggest_terms(only_jobs, [], 20)["term"]) == {"welders"}


def test_the_demo_shows_its_windows_and_leaves_a_users_queries_alone(demo, new_study):
    with open_instance(demo) as instance:
        assert len(instance.get_materialized_partitions(dg.AssetKey("api_pulls"))) == 8
    assert query(demo, "select distinct is_synthetic, status != 'incomplete' from api_slices") == [(True, True)]
    plan = Plan(settings := collect_settings(demo), read_ledger(demo))
    assert [window for window in settings.windows() if plan.unfinished(window)] == [BACKFILL]
    with study_access(settings) as access, open_puller(new_study.create(), settings, access, print, "run") as puller:
        assert max(attempt.ads for attempt in puller.pull_window(BACKFILL)) > 20
    assert query(demo, "select count(*) from ads") == [(len(generate_ads(with_cases=True)),)]
    assert "insurance" in adaudit(demo, "terms").stdout
    configure(new_study)
    assert "its own queries" in adaudit(new_study, "demo", exit_code=1).stderr


def test_the_schedule_fills_a_hole_between_pulled_windows(new_study, api):
    waits, later = Waits(), Window.around(WEEK.start + timedelta(days=21), "week")
    for window in (WEEK, later):
        pull(new_study, api, waits, window)
    now = datetime.fromtimestamp(waits.time, UTC)
    due = Plan(checked_settings(section()), read_ledger(new_study), now).scheduled()
    assert [window.key for window in due[:2]] == ["2026-03-09", "2026-03-16"]
    ledger = read_ledger(new_study)
    slices = list_slices(ledger, checked_settings(section()), list_sources(new_study, ledger))
    with duckdb.connect() as database:
        assert [row["days_missed"] for row in read_coverage(database.register("api_slices", slices))] == [14]


def test_a_window_that_begins_before_the_archive_is_asked_from_its_first_day(new_study, api):
    opened = datetime(2018, 5, 7).date()
    changes = {"start": opened, "partition": "month", "categories": ["political"]}
    pulled = pull(new_study, api, Waits(), Window.around(opened, "month"), **changes)
    assert {attempt.status for attempt in pulled} == {"empty"}
