"""Collecting more than the budget allows at once: the order of the calls, the sampled control and the estimate."""

import json
import math
import random
import time
from dataclasses import asdict
from datetime import timedelta

import duckdb
import polars as pl
import pytest

from audit_pipeline.gate.build import locked_build
from audit_pipeline.raw.api.estimate import estimate_costs
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.rounds import spread_out, visits
from audit_pipeline.raw.api.sampling import SEED, draw, lot_of
from audit_pipeline.raw.api.settings import checked_settings
from audit_pipeline.raw.api.slices import AD_QUERIES_SQL
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.raw.store import read_raw
from audit_pipeline.standin.archive import place_of
from audit_pipeline.standin.server import serving
from audit_pipeline.standin.service import StandIn
from tests.collecting import WEEK, Waits, attempts, last_weeks, least_calls, pull, puller_for, section
from tests.histories import UNCHECKED

CONTROL = {"terms": [], "control_terms": ["*"], "control_advertisers": 10}
NEXT_WEEK = Window.around(WEEK.end + timedelta(days=1), "week")


def market(count, advertisers, first=WEEK.start, days=7, seed=0, longest_days=1):
    """Synthetic ads with ids and dates alone."""
    rng = random.Random(seed)
    starts = [first + timedelta(days=rng.randrange(days)) for _ in range(count)]
    return [
        {
            "id": str((seed + 1) * 10**6 + number),
            "page_id": str(100 + rng.randrange(advertisers)),
            "ad_delivery_start_time": str(start),
            "ad_delivery_stop_time": str(start + timedelta(days=rng.randrange(longest_days))),
        }
        for number, start in enumerate(starts)
    ]


def by_advertiser(ad):
    return f"{ad['page_id']} {ad['id']}"


def read_ids(study, attempt):
    pages = (json.loads(read_raw(study, page.sha256)) for page in attempt.pages if page.is_source)
    return {ad["id"] for page in pages for ad in page["data"]}


def ads_under(rate, ads):
    return {ad["id"] for ad in ads if lot_of(ad["page_id"]) < rate}


@pytest.mark.parametrize(("order", "max_calls"), [(place_of, None), (by_advertiser, None), (by_advertiser, 1)])
def test_a_large_control_is_the_same_sample_in_any_order_and_through_any_pause(new_study, order, max_calls):
    ads, waits = market(600, 200), Waits()
    with serving(StandIn(ads, order=order)) as api:
        while pull(new_study, api, waits, max_calls=max_calls, **CONTROL):
            pass
    (attempt,) = attempts(new_study)
    drawn, rate = draw((ad["page_id"] for ad in ads), 10)
    assert (attempt.status, attempt.sample_rate) == ("sampled", rate)
    assert ads_under(rate, ads) == {ad["id"] for ad in ads if ad["page_id"] in drawn} <= read_ids(new_study, attempt)
    batch = math.ceil(len(ads_under(rate, ads)) / 20)
    assert attempt.calls == len(api.calls) <= 4 + 3 + batch  # The first pages, the list and the draw, in place of 32.


@pytest.mark.parametrize("cause", ["few ads", "few advertisers", "no long pages", "the advertisers are not returned"])
def test_a_control_that_is_not_worth_sampling_or_cannot_be_is_read_whole(new_study, cause):
    class Archive(StandIn):
        def find(self, asked, today):
            return [] if "search_page_ids" in asked else super().find(asked, today)

    ads = market(90 if cause == "few ads" else 160, 10 if cause == "few advertisers" else 100)
    with serving((Archive if "returned" in cause else StandIn)(ads)) as api:
        api.faults.largest_page = 20 if cause == "no long pages" else 2000
        (attempt,) = pull(new_study, api, Waits(), **CONTROL)
    assert (attempt.status, attempt.sample_rate, attempt.ads) == ("complete", 1, len(ads))


def test_the_control_holds_each_drawn_advertiser_in_every_finished_slice_and_nothing_of_a_cut_one(new_study):
    third = Window.around(NEXT_WEEK.end + timedelta(days=1), "week")
    large, small = market(600, 200), market(60, 30, NEXT_WEEK.start, seed=1)
    with serving(StandIn([*large, *small, *market(600, 200, third.start, seed=2)], order=by_advertiser)) as api:
        limits = {WEEK: None, NEXT_WEEK: None, third: 5}
        made = [pull(new_study, api, Waits(), week, max_calls=most, **CONTROL)[0] for week, most in limits.items()]
    assert [attempt.status for attempt in made] == ["sampled", "complete", "incomplete"]
    with locked_build(new_study, UNCHECKED) as build:
        for name in ("sources", "api_slices", "ad_queries", "ad_parts"):
            build.run(name, "test")
        found, parts = build.read("ad_queries"), build.read("ad_parts")
    assert set(parts.filter(queries="IE control")["ad_id"]) == set(found.filter(pl.col("is_drawn"))["ad_id"])
    assert set(found.filter(pl.col("is_drawn"))["ad_id"]) == ads_under(made[0].sample_rate, [*large, *small])
    assert found.filter(slice_status="incomplete")["is_drawn"].to_list() == [False] * 80


@pytest.mark.parametrize(("rates", "rate"), [([1, 0.05], 0.05), ([0.05, 0.2, None], 0.2), ([None], 0)])
def test_a_slice_has_the_rate_of_its_last_finished_attempt(rates, rate):
    pages = [str(page) for page in range(100)]
    slices = pl.DataFrame({"sample_rate": rates}, {"sample_rate": pl.Float64}).with_row_index("pull_id")
    same = ("query_id", "country", "ad_type", "search_terms", "status", "window_start", "window_end", "is_latest")
    slices = slices.with_columns(
        **dict.fromkeys(same, 0), kind=pl.lit("control"), requested_at="pull_id", source_sha256s=[0]
    )
    parsed = pl.DataFrame({"ad_id": pages, "page_id": pages}).with_columns(source_sha256=0, position=0)
    with duckdb.connect() as database:
        database.register("api_slices", slices).register("parsed", parsed).execute("SET VARIABLE seed = ?", [SEED])
        found = database.sql(AD_QUERIES_SQL.read_text()).pl()
    assert set(found.filter("is_drawn")["ad_id"]) == {page for page in pages if lot_of(page) < rate}
    assert found.height == len(pages) * len(rates)


def test_the_draws_are_nested_and_stop_once_the_country_has_enough_advertisers(new_study):
    weeks = [Window.around(WEEK.start - timedelta(weeks=back), "week") for back in range(8)]
    markets = [
        [ad | {"page_id": f"{seed + 1}{ad['page_id']}"} for ad in market(300, 200, week.start, seed=seed)]
        for seed, week in enumerate(weeks)
    ]
    ads = [ad for ads in markets for ad in ads]
    with serving(StandIn(ads)) as api:
        made = [pull(new_study, api, Waits(), week, **CONTROL)[0] for week in weeks]
        (larger,) = pull(new_study, api, Waits(), again=True, **CONTROL | {"control_advertisers": 20})
    rates = [attempt.sample_rate for attempt in made]
    assert rates == sorted(rates, reverse=True)
    enough, rate = draw((ad["page_id"] for ad in ads), 40)
    assert (rates[-1], len(enough)) == (rate, 40)
    for attempt, own in zip(made, markets, strict=True):
        assert attempt.status == "sampled" and ads_under(attempt.sample_rate, own) <= read_ids(new_study, attempt)
        assert all(lot_of(page_id) < attempt.sample_rate for page in attempt.pages for page_id in page.page_ids)
    assert len(larger.drawn) == 20


@pytest.mark.parametrize("fault", ["burst", "outage", "gap in the list", "gap in the draw"])
def test_a_passing_fault_does_not_end_the_sampling(new_study, fault):
    ads, waits, week = market(600, 200), Waits(), Window(WEEK.start, WEEK.start)
    ads = [ad | dict.fromkeys(("ad_delivery_start_time", "ad_delivery_stop_time"), week.key) for ad in ads]
    gap = [*["too_much_data"] * 10, None, "too_much_data", "too_much_data"]
    scripts = {"burst": ["unknown_error"] * 7, "outage": ["unknown_error"] * 12}
    scripts |= {
        "gap in the list": [*gap, *gap[-5:]],
        "gap in the draw": [*[None] * 4, "dead_cursor", None, "dead_cursor"],
    }
    with serving(StandIn(ads)) as api:
        api.faults.script = [*[None] * 4, *scripts[fault]]
        runs = [pull(new_study, api, waits, week, **CONTROL) for _ in range(3)]
    (attempt,) = attempts(new_study)
    assert [made.status for run in runs for made in run] == ["incomplete"] * (fault != "burst") + ["sampled"]
    assert ads_under(attempt.sample_rate, ads) <= read_ids(new_study, attempt)


@pytest.mark.parametrize(("status", "is_due"), [("complete", False), ("empty", False), ("incomplete", True)])
def test_a_pull_that_the_first_release_entered_stands_as_it_did(status, is_due):
    settings, at = checked_settings(section(**CONTROL)), "2026-04-01T12:00:00Z"
    (query,), days = settings.queries, {"start": "2026-03-02", "end": "2026-03-08"}
    page = {
        "sha256": "a" * 64,
        "original_sha256": "b" * 64,
        "bytes": 9,
        "tokens_removed": 0,
        "records": 0,
        "limit": 250,
    }
    page |= {"is_source": False, "requested_at": at, "api_version": "v26.0"}
    entry = {"kind": "pull", "pull_id": "one", "run_id": "run", "query_id": query.id, "query": asdict(query)}
    entry |= {"window": days, "origin": "graph.facebook.com", "is_synthetic": False, "requested_at": at}
    entry |= {"status": status, "reason": None, "ads": 0, "running_ads": 0, "calls": 1}
    plan = Plan(settings, [entry | {"pages": [page | {"date_min": days["start"], "date_max": days["end"]}]}])
    assert (bool(plan.due(WEEK)), plan.attempts[0].sample_rate, plan.attempts[0].bookmark) == (is_due, 1, None)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 53])
def test_each_window_is_visited_once_and_the_first_span_the_period(count):
    weeks = last_weeks(count)
    assert sorted(spread_out(weeks)) == weeks
    assert spread_out(weeks)[:3] == list(dict.fromkeys(weeks[at] for at in (-1, 0, (count - 1) // 2) if weeks))


def test_the_first_calls_reach_every_query_and_a_build_comes_before_the_first_wait(new_study):
    weeks, waits, builds = last_weeks(4)[:-1], Waits(time.time()), []
    ads = [ad | {"reached_countries": ["IE", "NL"]} for ad in market(195, 5, weeks[0].start, days=21)]
    changes = {"countries": ["IE", "NL"], "control_terms": ["*"], "calls_per_hour": 12}
    with serving(StandIn(ads)) as api, puller_for(new_study, api, waits, **changes) as puller:
        settings = puller.client.settings

        def build():
            builds.append((len(api.calls), len(waits.slept), [made.status for made in attempts(new_study)]))

        for visit in visits(new_study, settings, weeks, build=build):
            puller.pull_window(visit.window, **visit.options)
    assert [call.parameters.get("after") for call in api.calls[:4]] == [None] * 4
    assert builds[0] == (12, 0, ["incomplete"] * 8)
    assert [calls for calls, _, _ in builds] == [12, 24, 48]
    assert [made.status for made in attempts(new_study)] == ["complete"] * 12
    assert len(api.calls) == least_calls(api, settings, weeks)


@pytest.mark.parametrize("order", [place_of, by_advertiser])
def test_the_estimate_holds_the_cost_of_ads_that_run_over_many_windows_and_stores_nothing(new_study, order):
    weeks = last_weeks(9)[:-1]
    ads = market(4000, 300, weeks[0].start - timedelta(days=20), days=76, longest_days=20)
    with serving(StandIn(ads, order=order)) as api, puller_for(new_study, api, Waits(time.time())) as puller:
        (cost,) = estimate_costs(puller.client, puller.plan().windows_left(weeks))
    assert cost.least_calls <= least_calls(api, puller.client.settings, weeks) <= cost.most_calls
    assert cost.most_calls < 8 * cost.least_calls  # A factor of 2 each way, and the chance in one small day.
    assert (len(api.calls) <= 2, attempts(new_study)) == (True, [])
