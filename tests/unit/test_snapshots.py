from datetime import datetime

import pytest

from audit_pipeline.enrich.time_features import time_features
from tests.records import JOB, ad, counts
from tests.unit.frames import snapshot


def reached(people, **fields):
    return ad(1, eu_total_reach=people, age_country_gender_reach_breakdown=counts(b25_34=(people, 0)), **fields)


def test_the_larger_observation_wins_and_none_are_added_up():
    tables = snapshot([reached(10)], [reached(30)], [reached(20)])
    assert tables.ads.select("eu_total_reach", "observations").rows() == [(30, 3)]
    assert tables.demographics["reach"].to_list() == [30]


def test_a_larger_total_beats_a_pull_but_of_two_pulls_the_later_wins():
    days = [datetime(2024, 5, 1), datetime(2024, 5, 2)]
    assert snapshot([reached(10)], [reached(30)], requested_at=days[:1]).ads["eu_total_reach"].item() == 30
    assert snapshot([reached(30)], [reached(29)], [reached(20)], requested_at=days).ads["eu_total_reach"].item() == 29


def test_text_and_details_survive_a_better_observation_that_lacks_them():
    bare = {"id": "1", "eu_total_reach": 99, "ad_creative_bodies": ["This ad ran without a required disclaimer."]}
    tables = snapshot([reached(10)], [bare])
    (row,) = tables.ads.to_dicts()
    assert (row["eu_total_reach"], row["text"], row["page_id"]) == (99, JOB, "77")
    assert row["text_source_sha256"] == row["page_source_sha256"] == tables.demographics["source_sha256"].item()
    assert row["source_sha256"] != row["text_source_sha256"]


def test_a_missing_stop_or_upper_bound_is_not_filled_from_an_older_observation():
    running = reached(30, ad_delivery_stop_time=None, impressions={"lower_bound": "1000000"})
    ads = snapshot([reached(10)], [running]).ads
    assert ads.select("stopped_at", "impressions_lower", "impressions_upper").rows() == [(None, 1000000, None)]
    assert time_features(ads).select("stop_quarter", "duration_days").rows() == [(None, None)]


def test_the_order_of_sources_changes_nothing():
    pages = [[ad(1, women=n / 10), ad(2 + n)] for n in range(4)]
    expected = snapshot(*pages)
    for turn in range(1, 4):
        found = snapshot(*reversed(pages[turn:] + pages[:turn]))
        assert found.ads.equals(expected.ads)
        assert found.demographics.equals(expected.demographics)


def test_the_country_given_on_import_is_only_for_shares():
    cells = snapshot([reached(10), ad(2)], country="US").demographics
    assert sorted(cells.select("ad_id", "country").unique().rows()) == [("1", "NL"), ("2", "US")]


def test_targeting():
    places = [
        {"name": "Utrecht", "type": "CITY", "excluded": False},
        {"name": "3511", "type": "zips", "excluded": True},
    ]
    tables = snapshot(
        [
            ad(1, target_gender="Women", target_ages=["25", "65+"], target_locations=places),
            ad(2),
            ad(3, target_gender="All"),
        ]
    )
    assert tables.targeting.drop("source_sha256", "position").rows() == [
        ("1", "female", 25, 65, 1, 1),
        ("3", "all", None, None, None, None),
    ]
    assert tables.locations.select("location_number", "location", "is_excluded").rows() == [
        (1, "Utrecht", False),
        (2, "3511", True),
    ]


@pytest.mark.parametrize(
    ("text", "caption", "expected"),
    [
        ("Apply at https://Jobs.example/a?b=1.", None, ("https://Jobs.example/a?b=1", "jobs.example")),
        ("See (www.one.example)", ["WWW.Two.example/x"], ("www.one.example", "two.example")),
        ("No address", ["Apply today"], (None, None)),
    ],
)
def test_links(text, caption, expected):
    assert (
        snapshot([ad(1, text, ad_creative_link_captions=caption)]).ads.select("embedded_url", "site").row(0) == expected
    )


def test_the_funder_of_an_eu_ad_is_its_current_payer():
    pairs = [
        {"payer": "Old BV", "beneficiary": "A", "current": False},
        {"payer": "New BV", "beneficiary": "B", "current": True},
    ]
    assert snapshot([ad(1, beneficiary_payers=pairs)]).ads.select("funder", "beneficiary").row(0) == ("New BV", "B")


def test_time_features():
    ads = snapshot([ad(1, ad_delivery_start_time="2023-01-01T12:00:00+0000", ad_delivery_stop_time="2023-07-03")]).ads
    (row,) = time_features(ads).to_dicts()
    parts = ("year", "day_of_week", "week_of_year", "quarter", "half_year")
    assert [row[f"start_{part}"] for part in parts] == [2023, 7, 52, 1, 1]
    assert [row[f"stop_{part}"] for part in parts] == [2023, 1, 27, 3, 2]
    durations = [row[f"duration_{unit}"] for unit in ("seconds", "minutes", "hours", "days", "weeks", "months")]
    assert durations == pytest.approx([15_768_000, 262_800, 4380, 182.5, 182.5 / 7, 182.5 / 30.4375])


@pytest.mark.parametrize("sparse", [{"currency": "EUR"}, {"page_id": "0", "ad_creation_time": "2024-03-01"}])
def test_a_sparser_observation_does_not_erase_the_advertiser(sparse):
    ads = snapshot([reached(10, bylines="Example BV")], [{"id": "1", "eu_total_reach": 99, **sparse}]).ads
    assert ads.select("page_id", "funder", "impressions_lower", "eu_total_reach").rows() == [
        ("77", "Example BV", 1000, 99)
    ]
