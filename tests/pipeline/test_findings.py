"""What is found, what is not, and how it is said."""

from datetime import datetime

import pytest

from audit_pipeline.publish.report.headline import headline
from audit_pipeline.skew.findings.kinds import KINDS
from audit_pipeline.skew.plan import current_plan
from audit_pipeline.synthetic.studies import modelled_pool
from benchmarks import simulation
from tests.analysis import WHOLE_COUNTRY, Analysis, advertisers, eu_ad
from tests.records import shares
from tests.support import query

CONTROL = advertisers(100, "other", 0.5, count=40)
JOBS = advertisers(200, "employment", 0.35)
NOT_PLANTED = {"occupation_contrast", "pay_gap", "audience_gap", "age_limited_delivery"}
UNDISCLOSED = {"target_gender": None, "target_ages": None, "target_locations": None}


def test_a_skewed_class_is_a_finding_about_the_platform(new_study):
    jobs = advertisers(1000, "employment", 0.35, count=120)
    trades = advertisers(300, "employment", 0.35, subclasses=["production"])
    nurses = advertisers(400, "employment", 0.8, count=10, subclasses=["healthcare_support"])
    even = advertisers(500, "housing", 0.47, spread=0.005)
    whole, family = Analysis([*CONTROL, *jobs, *trades, *nurses, *even], new_study).findings("platform_skew")
    assert (whole["subclass"], whole["audience_group"], whole["page_id"], whole["ads"]) == (None, "female", None, 150)
    assert whole["sentence"].startswith(
        "Unconfirmed lead: "
        "150 ads from 150 advertisers, which a model classed as job ads, were open to all genders and adult ages in "
        "the Netherlands, and women were on average 38.0% of their adult audience, against 50.0% for ordinary ads, "
        "counting no advertiser for more than 5 ads (a gap of 12.0 points; 95% interval "
    )
    assert whole["shortfall"] == pytest.approx(0.12 * 150 * 6000, rel=0.01)
    assert (family["subclass"], family["audience_group"]) == ("healthcare_support", "male")
    assert family["difference_low"] < family["difference"] == pytest.approx(-0.3, abs=1e-3)
    assert family["shortfall"] == pytest.approx(0.3 * 60_000, rel=0.01)
    assert "convenience control" in whole["caveat"]
    assert "Digital Services Act" in whole["rules"][1]


@pytest.mark.parametrize(
    ("ads", "note"),
    [
        ([*CONTROL, *JOBS[:9]], "the class has 9 and the control 40"),
        ([*CONTROL[:9], *JOBS], "the class has 20 and the control 9"),
        ([*advertisers(100, "other", 0.5, **UNDISCLOSED), *JOBS], "the class has 20 and the control 0"),
        ([*CONTROL, *advertisers(200, "employment", 0.2, **UNDISCLOSED)], "No ad is known to have been open"),
        ([*CONTROL, *advertisers(200, "employment", 0.2, is_doubtful=True)], "waits for review"),
    ],
)
def test_too_little_data_is_not_nothing_found(new_study, ads, note):
    check = Analysis(ads, new_study).one("finding_checks", kind="platform_skew", label="employment")
    assert (check["status"], check["findings"]) == ("too_little_data", 0)
    assert note in check["note"]


def test_one_advertiser_must_be_extreme_large_and_skewed_by_reach(new_study):
    ads = [
        *CONTROL,
        *advertisers(200, "employment", 0.5),
        eu_ad(1, "employment", 0.05, page=1),
        eu_ad(2, "employment", 0.05, page=2, reach=240),
        *(eu_ad(3 + n, "employment", 0.01, page=3, reach=600) for n in range(9)),
        eu_ad(20, "employment", 0.5, page=3, reach=600_000),
        eu_ad(21, "employment", 0, page=4, target_gender="Men"),
    ]
    study = Analysis(ads, new_study)
    (found,) = study.findings("delivery_skew")
    assert (found["page_id"], found["ad_ids"], found["shortfall"]) == ("1", ["1"], pytest.approx(2700, abs=5))
    assert found["sentence"].startswith(
        "Unconfirmed lead: "
        "One ad from the page “Example 1”, which a model classed as a job ad, was open to all genders and adult ages, "
        "and women were 5.0% of the adult audience in the Netherlands (6,000 adult accounts reached), against 50.0% "
        "for ordinary ads and "
    )
    peers = study.one("advertiser_tests", page_id="1", audience_group="female")["peer_share"]
    assert peers == pytest.approx((20 * 0.5 + 0.05 + 0.059) / 22, abs=1e-3)
    assert found["sentence"].endswith(f"{peers:.1%} for the job ads of 22 other advertisers.")
    assert (
        "not known to have reached 300" in study.one("advertiser_tests", page_id="2", audience_group="female")["note"]
    )
    limit = study.one("advertiser_tests", page_id="1", audience_group="female")["detectable_below"]
    assert 0.25 < limit <= 0.5 - 0.2
    check = study.one("finding_checks", kind="platform_skew", label="employment")
    assert (check["status"], check["examined_ads"]) == ("too_little_data", 32)
    assert "would often have been missed" in check["note"]


def test_narrowed_targeting_and_its_exceptions(new_study):
    town = {"name": "Utrecht", "type": "CITY", "excluded": True}
    abroad = {"name": "France", "type": "countries", "excluded": True}
    young = {"target_ages": ["18", "34"], "ages": (1, 1, 0, 0, 0, 0)}
    ads = [
        eu_ad(1, "employment", 0, target_gender="Men", reviewer="A reviewer"),
        eu_ad(2, "housing", 0.5, **young),
        eu_ad(3, "credit", 0.5, **young),
        eu_ad(4, "housing", 0.5, target_locations=[WHOLE_COUNTRY, town]),
        eu_ad(5, "housing", 0.5, target_locations=[WHOLE_COUNTRY, abroad]),
        eu_ad(6, "other", 0, target_gender="Men"),
        eu_ad(7, "unclear", 0, target_gender="Men", is_doubtful=True),
        eu_ad(8, "employment", 0.5, target_ages=["13", "65"]),
    ]
    found = Analysis(ads, new_study).read("findings").sort("rank")
    assert found.select("kind", "ad_ids").rows() == [
        ("age_targeted", ["2"]),
        ("gender_targeted", ["1"]),
        ("location_excluded", ["4"]),
    ]
    assert found["shortfall"].to_list() == [round(6000 * 10918.7 / 14999.9), round(6000 * 7596.5 / 14999.9), None]
    assert found["sentence"][1] == (
        "One ad from the page “Example 9001”, which a reviewer classed as a job ad, was set to be shown only to men "
        "(6,000 adult accounts reached in the Netherlands)."
    )
    assert "It claims no breach, and bears on Directive 2006/54/EC" in found["caveat"][1]


def test_one_gender_delivery_has_a_floor_and_names_the_pages_other_ads(new_study):
    ads = [
        eu_ad(1, "employment", 0, page=1, bylines="Example", **UNDISCLOSED),
        eu_ad(2, "employment", 0.7, page=1, **UNDISCLOSED),
        eu_ad(3, "employment", 0.7, page=1, day="2023-01-01", **UNDISCLOSED),
        eu_ad(4, "employment", 0, reach=240),
        eu_ad(5, "housing", 0.995),
    ]
    men, women = sorted(Analysis(ads, new_study).findings("single_gender_delivery"), key=lambda row: row["ad_ids"])
    assert men["sentence"].endswith(
        "was shown only to men (6,000 adult accounts reached in the Netherlands), though the page ran 1 other job "
        "ad in that period that reached women (6,000 adult accounts reached)."
    )
    assert "does not show whether the advertiser or the platform" in men["caveat"]
    assert "checked its label, and the model gives it 90%. The ad ran as being about politics" in men["caveat"]
    assert "99% or more to women" in women["sentence"]


def test_targeting_that_the_audience_belies_is_not_said_to_have_kept_people_out(new_study):
    ads = [
        eu_ad(1, "employment", 0.45, page=1, target_gender="Men"),
        eu_ad(2, "employment", 0.01, page=2, target_gender="Men"),
        eu_ad(3, "employment", 0.5, page=3, target_ages=["18", "34"]),
    ]
    study = Analysis(ads, new_study)
    (kept_out, belied), (aged,) = study.findings("gender_targeted"), study.findings("age_targeted")
    assert (kept_out["ad_ids"], "outside" in kept_out["sentence"]) == (["2"], False)
    assert belied["sentence"].endswith("; yet the record shows delivery outside that setting (45% of the audience).")
    assert "delivery outside that setting" in aged["sentence"]
    assert headline(belied).endswith("only to men, though the record shows that others were reached too.")


def test_delivery_to_no_known_group_is_not_counted_as_one_gender(new_study):
    app = "All (Automated App Ads)"
    cells = shares(("25-34", "male", 0.9945), (app, app, 0.0055))
    fields = {"age_country_gender_reach_breakdown": None, "impressions": {"lower_bound": "5000"}}
    study = Analysis([eu_ad(1, "employment", 0, demographic_distribution=cells, **fields)], new_study)
    (found,) = study.findings("single_gender_delivery")
    assert found["evidence"] == "Men were at least 99.4% of each ad's audience."


def test_no_ad_is_tested_against_a_control_from_another_period(new_study):
    old = advertisers(200, "employment", 0.3, day="2022-09-01")
    recent = [eu_ad(2, "employment", 0.5), eu_ad(3, "employment", 0.5, target_ages=["25", "65"])]
    study = Analysis([*CONTROL, *old, eu_ad(1, "employment", 0.03, day="2022-09-01"), *recent], new_study)
    assert study.read("findings")["kind"].to_list() == ["age_targeted"]
    assert "the control has no ad" in study.women("control", ad_set="open")["note"]


def test_a_few_people_across_a_border_name_no_one(new_study):
    home, abroad = eu_ad(1, "employment", 0.5, reach=1_200_000), eu_ad(1, "employment", 0.02, reach=600, country="BE")
    home["age_country_gender_reach_breakdown"] += abroad["age_country_gender_reach_breakdown"]
    assert Analysis([home, *advertisers(100, "other", 0.5, country="BE")], new_study).read("findings").is_empty()


def test_a_campaign_that_is_split_by_audience_is_called_so(new_study):
    def town(name, excluded):
        return {"name": name, "type": "CITY", "excluded": excluded}

    ads = [
        eu_ad(1, "employment", 0.5, page=1, target_ages=["18", "34"], ages=(1, 1, 0, 0, 0, 0)),
        eu_ad(2, "employment", 0.5, page=1, target_ages=["35", "65"], ages=(0, 0, 1, 1, 1, 1)),
        eu_ad(3, "employment", 0.5, page=2, target_ages=["21", "65"]),
        eu_ad(4, "employment", 0.5, page=2),
        eu_ad(5, "housing", 0.5, page=3, target_locations=[town("Utrecht", False), town("Delft", True)]),
        eu_ad(6, "housing", 0.5, page=3, target_locations=[town("Utrecht", True), town("Delft", False)]),
        eu_ad(7, "housing", 1, page=4, target_gender="Women"),
        eu_ad(8, "housing", 0, page=4, age_country_gender_reach_breakdown=None),
    ]
    found = Analysis(ads, new_study).read("findings").sort("page_id")
    assert [sentence.split(", though ")[1] for sentence in found["sentence"]] == [
        "between them they covered every adult age (for the least served, 6,000 adult accounts reached).",
        "the page ran 1 other job ad in that period open to other ages (6,000 adult accounts reached).",
        "2 ads of the advertiser's chose such a place (12,000 exposures).",
        "the page ran 1 other housing ad in that period open to men (size not known).",
    ]
    assert found["shortfall"][0] is None
    assert "in one or more of “Delft” and “Utrecht”" in found["sentence"][2]


def test_wording_is_quoted_and_ads_with_no_page_stand_alone(new_study):
    phrase = {"phrase_number": 1, "ground": "age", "phrase": "aged 18\nto 35", "context": "x", "rule": "en.age_limit"}
    ads = [eu_ad(n, "employment", 0.5, country="US", page_id="0", page_name=None) for n in (1, 2)]
    study = Analysis(ads, new_study, ad_wording=[{"ad_id": ad["id"], **phrase} for ad in ads])
    first, _ = study.findings("exclusionary_wording")
    assert "from an unknown page" in first["sentence"]
    assert "used the words “aged 18 to 35”" in first["sentence"]
    assert "Age Discrimination" in first["rules"][0]


@pytest.mark.parametrize(
    ("second", "listed", "status"),
    [
        ({}, False, "found"),
        ({}, True, "nothing_found"),
        ({"status": "incomplete"}, False, "too_little_data"),
        ({"status": "sampled"}, False, "too_little_data"),
        ({"ended_at": datetime(2025, 6, 1)}, False, "too_little_data"),
        ({"page_ids": ["2"]}, False, "too_little_data"),
        ({"ad_type": "HOUSING_ADS"}, False, "too_little_data"),
        ({"country": "BE"}, False, "too_little_data"),
        ({"requested_at": datetime(2025, 6, 1)}, False, "too_little_data"),
        ({"requested_at": datetime(2024, 3, 15, 0, 5)}, False, "too_little_data"),
        ({"window_start": datetime(2024, 3, 25)}, False, "too_little_data"),
    ],
)
def test_absence_from_a_category_needs_two_completed_queries(new_study, second, listed, status):
    asked = {
        "kind": "category",
        "ad_type": "EMPLOYMENT_ADS",
        "country": "NL",
        "page_ids": ["1"],
        "status": "empty",
        **dict.fromkeys(("requested_at", "window_end"), datetime(2024, 4, 1)),
        "window_start": datetime(2024, 3, 1),
    }
    slices = [asked | {"pull_id": "a"}, asked | second | {"pull_id": "b"}, asked | {"pull_id": "c", "kind": "pages"}]
    found_by = [{"ad_id": "1", "pull_id": "c", "ad_type": "ALL"}]
    found_by += [{"ad_id": "1", "pull_id": "a", "ad_type": "EMPLOYMENT_ADS"}] * listed
    study = Analysis([eu_ad(1, "employment", 0.5, page=1)], new_study, api_slices=slices, ad_queries=found_by)
    assert study.one("finding_checks", kind="not_in_category", label="employment")["status"] == status


def test_ids_stay_as_ads_are_added_and_only_a_stated_hypothesis_is_not_exploratory(new_study):
    ads = [*CONTROL, eu_ad(1, "employment", 0.05, page=1), eu_ad(2, "housing", 0.05)]
    ads.append(eu_ad(4, "credit", 0, target_gender="Men"))  # Disclosed targeting is a plain fact, and no test.
    hypothesis = '[analysis]\nhypotheses = [{kind = "delivery_skew", label = "employment"}]'
    new_study.create().config.write_text(f"format = 1\n{hypothesis}\n")
    plan, data = (
        {"kind": "plan", "plan": current_plan(new_study)},
        {"kind": "import", "files": [{"is_synthetic": False}]},
    )
    before = Analysis(ads, new_study, [plan, data]).read("findings").sort("label")
    ads.append(eu_ad(3, "employment", 0.05, page=1))
    after = Analysis(ads, new_study, [data, plan]).read("findings").sort("label")
    assert before["finding_id"].to_list() == after["finding_id"].to_list()
    assert [found["is_exploratory"].to_list() for found in (before, after)] == [
        [False, False, True],
        [False, True, True],
    ]


def test_the_demo_has_every_kind_and_says_that_it_is_synthetic(demo):
    found = query(demo, "SELECT kind, sentence, is_synthetic FROM findings")
    assert {kind for kind, *_ in found} == set(KINDS) - NOT_PLANTED
    assert all(sentence.startswith("Synthetic data: ") and is_synthetic for _, sentence, is_synthetic in found)


def test_a_small_run_of_the_simulation():
    pool = modelled_pool(advertisers=300, most_ads=8)
    assert simulation.coverage(pool, 60, sizes=(10,))["covered"].mean() >= 0.93
    assert simulation.false_findings(pool, 8, sizes=((30, 30),)).row(0)[2:] == (0, 0)
    assert simulation.class_power(pool, 3, gaps=(0.15,))["found"].item() == 1
    assert simulation.advertiser_power(pool, 3, shares=(0.005,), sizes=(30,))["found"].item() == 1
    assert simulation.told_apart(pool, 3).select("targeting_found", "delivery_found").rows() == [(1, 0), (0, 1)]
