"""The client against the stand-in, over real HTTP. Only the waits are skipped."""

import itertools
import json
import logging
import subprocess
import sys
import traceback
from datetime import UTC, date, datetime, timedelta
from unittest.mock import Mock

import pytest

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.api import slice_pull
from audit_pipeline.raw.api.access import AccessError, StopError
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.raw.register import registered_sources
from audit_pipeline.raw.store import raw_path, read_raw
from audit_pipeline.standin.faults import BROKEN_REPLIES, LASTING_ERRORS, PASSING, PASSING_ERRORS, Faults
from audit_pipeline.standin.server import serving
from audit_pipeline.standin.service import StandIn
from audit_pipeline.storage.ledger import read_ledger
from tests.collecting import WEEK, Waits, ads_starting, attempts, files_with_token, pull
from tests.records import TOKEN

ADS = ads_starting(WEEK.start, WEEK.end)[:50]
IDS = sorted(ad["id"] for ad in ADS)


@pytest.fixture
def api():
    with serving(StandIn(ADS)) as stand_in:
        yield stand_in


@pytest.fixture
def waits():
    return Waits()


def stored_ids(study, attempt):
    return sorted({ad["id"] for page in attempt.pages for ad in json.loads(read_raw(study, page.sha256))["data"]})


def test_a_clean_slice_takes_the_least_calls_and_no_wait_and_keeps_every_page(new_study, api, waits):
    (attempt,) = pull(new_study, api, waits, api_version="v21.0")
    assert (attempt.status, attempt.ads, attempt.calls, waits.slept) == ("complete", 50, 5, [])
    assert [(page.records, page.tokens_removed) for page in attempt.pages] == [
        (20, 21),
        (20, 21),
        (10, 11),
        *[(0, 0)] * 2,
    ]
    assert {(page.api_version, page.requested_at.timestamp()) for page in attempt.pages} == {("v26.0", waits.time)}
    assert read_raw(new_study, attempt.pages[-1].sha256) == b'{"data": []}'
    assert stored_ids(new_study, attempt) == IDS
    assert attempts(new_study) == [attempt]
    assert [source.is_synthetic for source in registered_sources(read_ledger(new_study)).values()] == [True] * 3
    asked = api.calls[0].parameters
    assert (asked["ad_reached_countries"], asked["ad_active_status"], asked["search_terms"]) == ('["IE"]', "ALL", "''")
    assert {call.parameters["unmask_removed_content"] for call in api.calls} == {"true"}
    assert pull(new_study, api, waits) == []


@pytest.mark.parametrize("fault", [*PASSING_ERRORS, *BROKEN_REPLIES])
def test_a_passing_fault_is_retried_within_seconds_at_the_same_cursor(new_study, api, waits, fault):
    api.faults.script = [None, fault]
    (attempt,) = pull(new_study, api, waits)
    assert (attempt.status, stored_ids(new_study, attempt)) == ("complete", IDS)
    assert api.calls[1].parameters["after"] == api.calls[2].parameters["after"]
    assert 0 < sum(waits.slept) <= 2


@pytest.mark.parametrize("fault", ["empty_page", "cursor_loop", "dead_cursor", "false_end"])
def test_faulty_paging_loses_no_ad(new_study, api, waits, fault):
    api.faults.script = [None, fault]
    (attempt,) = pull(new_study, api, waits)
    assert (attempt.status, attempt.ads, stored_ids(new_study, attempt)) == ("complete", 50, IDS)
    assert api.struck[fault]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("cursor_loop", "same cursor twice"),
        ("dead_cursor", "cursor died"),
        ("empty_page", "in a row held no new ad"),
        ("too_much_data", "error 1,"),
        ("unavailable", "error 2,"),
        ("dropped_connection", "the connection failed"),
        ("html_page", "neither a page of ads nor an error"),
    ],
)
def test_a_fault_that_stays_leaves_the_slice_incomplete_until_it_is_pulled_again(new_study, api, waits, fault, reason):
    api.faults.failing_days = {date(2026, 3, 4): fault}
    (attempt,) = pull(new_study, api, waits, page_size=12)
    assert attempt.status == "incomplete"
    assert reason in attempt.reason
    assert attempt.calls < 150
    api.faults = Faults()
    assert [again.status for again in pull(new_study, api, waits)] == ["complete"]


def test_pages_shrink_below_a_ceiling_and_a_slice_is_split_at_the_floor(new_study, api, waits):
    api.faults = Faults(largest_page=70, longest_span_days=4)
    (attempt,) = pull(new_study, api, waits, page_size=250)
    assert [int(call.parameters["limit"]) for call in api.calls[:7]] == [250, 125, 62, 31, 15, 7, 5]
    assert {(page.date_min.day, page.date_max.day) for page in attempt.pages} == {(2, 5), (6, 8)}
    assert (attempt.status, attempt.ads, stored_ids(new_study, attempt)) == ("complete", 50, IDS)
    assert max(page.limit for page in attempt.pages) > 5


@pytest.mark.parametrize("seed", range(3))
def test_with_every_fault_on_the_ids_are_the_servers_and_no_token_is_kept(new_study, waits, seed, caplog):
    caplog.set_level(logging.DEBUG)
    weeks = [Window.around(WEEK.start + timedelta(weeks=ahead), "week") for ahead in range(3)]
    ads = ads_starting(weeks[0].start, weeks[-1].end, seed=seed)
    tokens = [f"token-number-{number}" for number in range(30)]
    faults = Faults(at_random=PASSING, rate=0.3, largest_page=12, calls_per_token=45, calls_per_hour=40)
    with serving(StandIn(ads, faults, seed)) as api, serving(StandIn([])) as foreign:
        faults.next_url = foreign.url
        faults.script = [step for fault in PASSING for step in (None, fault)]
        api.take_down(ads[0]["id"])
        in_use = 0
        for week in weeks:
            for _ in range(10):
                try:
                    if all(attempt.is_finished for attempt in pull(new_study, api, waits, week, tokens[in_use])):
                        break
                except AccessError:
                    in_use += 1
    latest = {attempt.window: attempt for attempt in attempts(new_study)}
    assert [attempt.status for attempt in latest.values()] == ["complete"] * 3
    for week, attempt in latest.items():
        started = (ad for ad in ads if ad["ad_delivery_start_time"] <= str(week.end))
        ran = sorted(ad["id"] for ad in started if ad["ad_delivery_stop_time"] >= str(week.start))
        assert (stored_ids(new_study, attempt), attempt.ads) == (ran, len(ran))
    assert api.struck.keys() >= {*PASSING_ERRORS, *BROKEN_REPLIES, "expired_token"}
    assert foreign.calls == []
    assert files_with_token(new_study, "token-number") == []
    assert "token-number" not in caplog.text + "".join(waits.announced)


@pytest.mark.parametrize("fault", LASTING_ERRORS)
def test_a_lasting_error_stops_after_one_call_and_says_what_to_do(new_study, api, waits, fault):
    api.faults.script = [fault]
    with pytest.raises(StopError) as stopped:
        pull(new_study, api, waits, terms=["one", "two"])
    steps = {"identity": "facebook.com/ID", "permission": "facebook.com/ID", "login": "facebook.com/ID"}
    steps |= {"deprecated_field": "api_version", "deprecated_version": "api_version"}
    steps |= {"bad_parameter": 'error 100, "Invalid parameter", "Search for fewer words."'}
    step = "Put a new user token in META_ACCESS_TOKEN" if "token" in fault else steps.get(fault, "The API gave error")
    assert step in str(stopped.value)
    assert TOKEN not in "".join(traceback.format_exception(stopped.value))
    assert (len(api.calls), waits.slept) == (1, [])
    assert not any(attempt.is_finished for attempt in attempts(new_study))


def test_after_an_expired_token_no_page_is_paid_for_twice(new_study, api, waits):
    api.faults.calls_per_token = 4
    queries = {"terms": ["*"], "control_terms": ["*"]}
    with pytest.raises(AccessError, match="has expired"):
        pull(new_study, api, waits, **queries)
    assert [(made.status, made.ads) for made in attempts(new_study)] == [("incomplete", 40)] * 2
    api.faults, waits.time = Faults(), waits.time + 3 * 86400
    pull(new_study, api, waits, token="a-newer-token", **queries)
    assert [(made.status, stored_ids(new_study, made)) for made in attempts(new_study)] == [("complete", IDS)] * 2
    assert len(api.calls) == 2 * 5 + 1


@pytest.mark.parametrize("ends", [1, 3])
def test_a_false_end_after_a_short_page_loses_no_ad(new_study, api, waits, ends):
    api.faults.script = ["short_page", "false_end", "short_page", *["false_end"] * ends]
    (attempt,) = pull(new_study, api, waits)
    assert [page.records for page in attempt.pages[:2]] == [18, 0]
    assert (attempt.status, stored_ids(new_study, attempt)) == ("complete", IDS)


@pytest.mark.parametrize(
    "script", [["false_end"], [None, "dead_cursor", *["false_end"] * 3], ["false_end", None, *["false_end"] * 3]]
)
def test_a_false_end_on_a_first_page_loses_no_ad(new_study, api, waits, script):
    api.faults.script = list(script)
    (attempt,) = pull(new_study, api, waits)
    assert (attempt.status, stored_ids(new_study, attempt)) == ("complete", IDS)


def test_an_outage_that_gives_error_1_costs_no_slice_its_cursor(new_study, api, waits):
    queries = {"terms": ["*"], "control_terms": ["*"]}
    api.faults.script = [None, None, *["unknown_error"] * 100]
    stopped = pull(new_study, api, waits, **queries)
    assert [(made.bookmark.gaps, [walk.dates for walk in made.bookmark.walks]) for made in stopped] == [
        ([], [WEEK])
    ] * 2
    assert [made.calls for made in stopped] == [1 + 3 + 2] * 2  # A page, three sizes, and the probe twice.
    api.faults, before = Faults(), len(api.calls)
    assert [stored_ids(new_study, made) for made in pull(new_study, api, waits, **queries)] == [IDS] * 2
    assert len(api.calls) - before == 2 * 4


def test_a_burst_of_error_1_shrinks_only_one_page(new_study, api, waits):
    api.faults.script = ["unknown_error"] * 2
    assert [page.limit for page in pull(new_study, api, waits)[0].pages[:3]] == [5, 20, 20]


def test_only_the_gap_is_asked_for_again(new_study, api, waits):
    api.faults.failing_days = {date(2026, 3, 4): "too_much_data"}
    for _ in range(2):
        assert pull(new_study, api, waits)[0].reason.startswith("2026-03-04: error 1,")
    api.faults, before = Faults(), len(api.calls)
    (attempt,) = pull(new_study, api, waits)
    asked = {call.parameters[f"ad_delivery_date_{end}"] for call in api.calls[before:] for end in ("min", "max")}
    assert (attempt.status, stored_ids(new_study, attempt), asked) == ("complete", IDS, {"2026-03-04"})
    assert attempts(new_study) == [attempt]


def test_a_slice_goes_on_from_a_page_that_could_not_be_read(new_study, api, waits, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(slice_pull, "parse_once", Mock(side_effect=[None, SourceError("bad"), SourceError("bad")]))
        assert "cannot be read" in pull(new_study, api, waits)[0].reason
    (attempt,) = pull(new_study, api, waits)
    assert (attempt.status, attempt.ads, attempt.calls) == ("complete", 50, 5 + 4)


@pytest.mark.parametrize(("days_later", "last_days"), [(14, ["2026-03-08"]), (2, ["2026-03-03", "2026-03-05"])])
def test_a_week_that_was_paused_while_under_way_gets_its_later_days(new_study, api, days_later, last_days):
    waits = Waits(datetime(2026, 3, 3, 12, tzinfo=UTC).timestamp())
    assert pull(new_study, api, waits, max_calls=1)[0].bookmark
    waits.time += days_later * 86400
    runs = [pull(new_study, api, waits) for _ in range(3)]
    assert [str(made.pages[-1].date_max) for run in runs for made in run] == last_days


@pytest.mark.parametrize("fault", ["bare_429", "business_limit"])
def test_these_are_rate_limits_and_no_outages(new_study, api, waits, fault):
    api.faults.script = [fault] * 6
    assert pull(new_study, api, waits)[0].status == "complete"
    assert waits.slept == [2, 8, 30, 120, 480, 1800]


def test_an_ad_that_was_taken_down_is_stored_with_its_own_text(new_study, api, waits):
    api.take_down(ADS[0]["id"])
    asked = {"ad_reached_countries": "IE", "search_page_ids": ADS[0]["page_id"], "ad_active_status": "ALL"}
    api.now = waits.now
    assert b"content was removed" in api.answer(asked | {"fields": "ad_creative_bodies"}, TOKEN).body
    (attempt,) = pull(new_study, api, waits)
    assert not any(b"content was removed" in read_raw(new_study, page.sha256) for page in attempt.pages)


@pytest.mark.parametrize("seed", range(4))
def test_the_limit_on_calls_holds_through_any_fault_and_the_parts_make_one_attempt(new_study, waits, seed):
    with serving(StandIn(ADS, Faults(at_random=(*PASSING, "false_end"), rate=0.2), seed)) as api:
        for limit in itertools.islice(itertools.cycle((1, 3, 2, 7)), 40):
            before = len(api.calls)
            pull(new_study, api, waits, max_calls=limit)
            assert len(api.calls) - before <= limit
    made = attempts(new_study)
    assert sum(attempt.calls for attempt in made) == len(api.calls)
    assert [(each.status, stored_ids(new_study, each)) for each in made if each.pages] == [("complete", IDS)]


@pytest.mark.parametrize(("cause", "calls"), [(None, 3), ("outage", 3), ("dead_cursor", 6), ("lost_page", 5)])
def test_a_slice_starts_again_only_if_it_cannot_go_on(new_study, api, waits, cause, calls):
    (paused,) = pull(new_study, api, waits, max_calls=2)
    assert (paused.status, paused.ads) == ("incomplete", 40)
    if cause == "outage":
        api.faults.script = ["unavailable"] * 12
        assert "error 2" in pull(new_study, api, waits)[0].reason
    elif cause == "lost_page":
        raw_path(new_study, paused.pages[0].sha256).unlink()
    else:
        api.faults.script = [cause]
    before = len(api.calls)
    (attempt,) = pull(new_study, api, waits)
    assert (attempt.status, stored_ids(new_study, attempt), len(api.calls) - before) == ("complete", IDS, calls)


def test_a_query_that_is_always_refused_holds_up_the_others_only_once(new_study, api, waits):
    for script in ([None, "bad_parameter"], [None] * 4 + ["bad_parameter"]):
        api.faults.script = script
        with pytest.raises(StopError):
            pull(new_study, api, waits, terms=["*", "refused"])
    assert [made.query.search_terms for made in attempts(new_study) if made.is_finished] == ["''"]


def test_an_address_where_nothing_listens_stops_the_run(new_study, waits):
    with serving(StandIn([])) as api:
        pass
    with pytest.raises(StopError, match="cannot be reached"):
        pull(new_study, api, waits, terms=["one", "two"])
    assert sum(waits.slept) < 20


def test_the_budget_holds_over_any_hour_across_runs_and_the_wait_is_announced(new_study, api, waits):
    for _ in range(3):
        pull(new_study, api, waits, again=True, calls_per_hour=5)
    times = [call.at - api.calls[0].at for call in api.calls]
    assert times == [0] * 5 + [3600] * 5 + [7200] * 5
    assert waits.announced[0] == "Waiting 60 minutes, until 13:00:00 UTC: the budget of 5 calls an hour is spent."


def test_processes_share_one_budget(new_study):
    script = """
import sys
from audit_pipeline.raw.api.budget import Budget, Clock
from audit_pipeline.storage.study import Study
budget = Budget(Study.at(sys.argv[1]), 300, lambda message: sys.exit(), Clock())
sys.stdin.read()
while True:
    with budget.turn():
        print("call")
"""
    command = [sys.executable, "-c", script, new_study.create().root]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for process in processes:
        process.stdin.close()
    assert sum(process.stdout.read().count(b"call") for process in processes) == 300
    assert [process.wait() for process in processes] == [0] * 3


def test_rising_usage_slows_the_calls_so_that_none_is_refused(new_study, api, waits):
    api.faults.calls_per_hour = 20
    (attempt,) = pull(new_study, api, waits, page_size=2)
    gaps = [later.at - call.at for call, later in zip(api.calls, api.calls[1:], strict=False)]
    assert gaps[:19] == [0] * 15 + [1.125, 4.5, 10.125, 36]
    assert gaps[19] == 60 * 60
    assert (attempt.status, api.struck) == ("complete", {})


def test_a_rate_limit_that_stays_is_asked_ever_less_often(new_study, api, waits):
    api.faults.script = ["rate_limit"] * 5
    assert pull(new_study, api, waits)[0].status == "complete"
    assert waits.slept == [2, 8, 30, 120, 480]
    assert len(waits.announced) == 4


def test_no_date_is_sent_that_has_not_begun_in_california(new_study, api):
    (attempt,) = pull(new_study, api, Waits(datetime(2026, 3, 5, 3, tzinfo=UTC).timestamp()))
    assert {call.parameters["ad_delivery_date_max"] for call in api.calls} == {"2026-03-04"}
    assert (attempt.status, attempt.is_settled) == ("complete", False)


def test_a_query_outside_the_archive_is_empty_and_says_why(new_study, api, waits):
    api.ads = [ad | {"age_country_gender_reach_breakdown": [], "reached_countries": ["US"]} for ad in ADS]
    (attempt,) = pull(new_study, api, waits, countries=["US"], terms=[], categories=["employment"])
    assert (attempt.status, attempt.calls) == ("empty", 2)
    assert "does not show that none ran" in attempt.reason
    assert "ran only in US" in attempt.reason


def test_half_an_emoji_costs_no_ad(new_study, waits):
    with serving(StandIn([ADS[0] | {"ad_creative_bodies": ["Welders wanted \ud83d"]}, *ADS[1:10]])) as api:
        (attempt,) = pull(new_study, api, waits)
    assert (attempt.status, attempt.ads, len(stored_ids(new_study, attempt))) == ("complete", 10, 10)
    assert b"wanted \\ud83d" in read_raw(new_study, attempt.pages[0].sha256)
