"""Cases that a person sees at once: ages that got nothing, gaps of unknown cause, undeclared ads, and their order."""

import pytest

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.gate.build import Build
from audit_pipeline.publish.report.headline import headline
from audit_pipeline.raw import importing
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.storage.sql import run_sql
from tests.analysis import Analysis, advertisers, eu_ad
from tests.histories import UNCHECKED, build
from tests.support import SHARED, needs_shared

UNDISCLOSED = {"target_gender": None, "target_ages": None, "target_locations": None}
YOUNG, OLD = (1, 1, 0, 0, 0, 0), (0, 0, 0, 1, 1, 1)
IN_NONE = {"categories": ["UNKNOWN"]}


def test_delivery_to_some_ages_only(new_study):
    ads = [
        eu_ad(1, "employment", 0.5, page=1, ages=YOUNG, **UNDISCLOSED),
        eu_ad(2, "employment", 0.5, page=1, reach=3000),
        eu_ad(3, "housing", 0.5, ages=OLD),
        eu_ad(4, "employment", 0.5, ages=(298, 298, 2, 2, 0, 0), target_ages=["18", "60"]),
        eu_ad(5, "employment", 0.5, ages=YOUNG, target_ages=["18", "34"]),
        eu_ad(6, "employment", 0.5, ages=YOUNG, reach=240),
        eu_ad(7, "employment", 0.5, ages=(0, 1, 1, 1, 1, 0)),
        eu_ad(8, "credit", 0.5, ages=OLD, **UNDISCLOSED),
    ]
    young, old, leaking = sorted(Analysis(ads, new_study).findings("age_limited_delivery"), key=lambda f: f["ad_ids"])
    assert [(f["ad_ids"], f["audience_group"]) for f in (young, old, leaking)] == [
        (["1"], "35+"),
        (["3"], "18-44"),
        (["4"], "35+"),
    ]
    assert young["sentence"].endswith(
        "was shown only to people aged 34 or under (6,000 adult accounts reached in the Netherlands), though the page "
        "ran 1 other job ad in that period that reached other ages (3,000 adult accounts reached)."
    )
    assert young["shortfall"] == round(6000 * 10918.7 / 14999.9)
    assert "2000/78" in young["rules"][0]
    assert "The disclosed ages do not explain it" in old["caveat"]
    assert leaking["evidence"] == "People aged 34 or under were at least 99.3% of each ad's audience."


def test_the_widest_ad_hides_no_narrower_ones_and_only_targeted_ages_are_unexplained(new_study):
    ads = [
        *(eu_ad(n, "employment", 0.5, page=1, ages=YOUNG) for n in range(1, 6)),
        eu_ad(6, "employment", 0.5, page=1, ages=(1, 0, 0, 0, 0, 0)),
        eu_ad(7, "employment", 0.5, page=1, ages=(1, 1, 1, 1, 0, 0)),
        eu_ad(8, "employment", 0.5, page=2, ages=YOUNG, target_ages=["18", "44"]),
        eu_ad(9, "housing", 0.5, page=3, ages=OLD),
        eu_ad(10, "housing", 0.5, page=3, ages=(0, 0, 1, 1, 1, 1)),
    ]
    study = Analysis(ads, new_study)
    young, targeted, old = sorted(study.findings("age_limited_delivery"), key=lambda found: found["page_id"])
    assert young["sentence"].endswith("Netherlands). Of the 7 ads, 6 were shown only to people aged 34 or under.")
    assert headline(young).endswith("reached no people aged 55 or over, and 6 of them nobody over 34.")
    assert headline(old).endswith("reached no people aged 18 to 34, and 1 of them nobody under 45.")
    assert "The disclosed ages (18 to 44) explain part of it" in targeted["caveat"]
    (by_targeting,) = study.findings("age_targeted")
    assert targeted["shortfall"] + by_targeting["shortfall"] == pytest.approx(6000 * 10918.7 / 14999.9, abs=1)


@pytest.mark.parametrize(
    ("women", "gaps"), [(0.5, []), (0.35, ["undisclosed targeting alone, the gap is 15.0 points."])]
)
def test_a_gap_that_disclosed_targeting_makes_is_not_of_unknown_cause(new_study, women, gaps):
    ads = [
        *advertisers(100, "other", 0.5, count=30, **UNDISCLOSED),
        *advertisers(200, "employment", women, count=26, **UNDISCLOSED),
        *advertisers(300, "employment", 0, count=24, spread=0, target_gender="Men"),
    ]
    found = Analysis(ads, new_study).read("findings").filter("is_across_advertisers", kind="audience_gap")
    assert [sentence.partition("Among the ads with ")[2] for sentence in found["sentence"]] == gaps


def test_with_no_country_an_ad_has_the_exemptions_of_every_country(new_study):
    nowhere = {"age_country_gender_reach_breakdown": None, "target_locations": None, **IN_NONE}
    ads = [
        eu_ad(1, "employment", 0.5, **nowhere),
        eu_ad(2, "credit", 0.5, subclasses=["insurance"], day="2025-06-01", **nowhere),
        eu_ad(3, "employment", 0.5, day="2021-03-01", **nowhere),
    ]
    (found,) = Analysis(ads, new_study).findings("not_in_category")
    assert (found["ad_ids"], found["country"]) == (["1"], None)


def test_a_file_that_lacks_some_ages_shows_no_limit_unless_it_matches_the_total(new_study):
    cut = [{"country": "NL", "age_gender_breakdowns": [{"age_range": "25-34", "female": 500, "male": 500}]}]
    fields = {"age_country_gender_reach_breakdown": cut}
    ads = [eu_ad(1, "employment", 0.5, **fields), eu_ad(2, "employment", 0.5, eu_total_reach=1000, **fields)]
    assert [found["ad_ids"] for found in Analysis(ads, new_study).findings("age_limited_delivery")] == [["2"]]


def test_a_gap_of_unknown_cause_is_a_test_for_a_class_and_a_description_for_an_advertiser(new_study):
    ads = [
        *advertisers(100, "other", 0.5, count=38, **UNDISCLOSED),
        *(eu_ad(150 + n, "other", women, **UNDISCLOSED) for n, women in enumerate((0.1, 0.9))),
        *advertisers(200, "employment", 0.38, spread=0.02, **UNDISCLOSED),
        *advertisers(300, "housing", 0.5, spread=0.02, **UNDISCLOSED),
        eu_ad(1, "credit", 0.25, page=1, is_doubtful=True, **UNDISCLOSED),
        eu_ad(2, "credit", 0.32, **UNDISCLOSED),
        eu_ad(3, "credit", 0.1, reach=240, **UNDISCLOSED),
        *(eu_ad(10 + n, "credit", 0.1, page=4, reach=600, **UNDISCLOSED) for n in range(4)),
        eu_ad(20, "credit", 0.5, page=4, reach=60_000, **UNDISCLOSED),
    ]
    study = Analysis(ads, new_study)
    whole, one = study.read("findings").sort("rank").to_dicts()
    assert (whole["kind"], whole["is_across_advertisers"], whole["page_id"]) == ("audience_gap", True, None)
    assert whole["difference_low"] < whole["difference"] == pytest.approx(-0.12, abs=1e-3)
    assert "ran in the Netherlands, with targeting that is not disclosed, and women were on" in whole["sentence"]
    assert (whole["is_exploratory"], one["is_exploratory"], one["q_value"]) == (True, False, None)
    assert (one["kind"], one["page_id"], one["shortfall"]) == ("audience_gap", "1", pytest.approx(1500, abs=3))
    assert one["sentence"].endswith(
        "women were 25.0% (6,000 adult accounts reached), against 50.0% for ordinary ads; 2 of 40 ordinary "
        "advertisers lay as far from that, on either side."
    )
    assert headline(one).endswith("ads; 2 of 40 ordinary advertisers lay as far out, and the cause is unknown.")
    assert all("The cause is unknown" in found["caveat"] for found in (whole, one))
    checks = study.read("finding_checks").filter(label="housing").select("kind", "status", "is_checked").rows()
    assert {("audience_gap", "nothing_found", True), ("platform_skew", "too_little_data", False)} <= set(checks)


def test_a_file_that_states_the_category_shows_undeclared_ads_and_their_rate(new_study):
    ads = [
        *advertisers(200, "employment", 0.5, count=9, categories=["EMPLOYMENT"]),
        eu_ad(1, "employment", 0.5, page=1, target_ages=["25", "65"], **IN_NONE),
        eu_ad(2, "employment", 0.5, page=1, **IN_NONE),
        eu_ad(3, "employment", 0.5, page=1, text_confidence=0.6, is_doubtful=True, **IN_NONE),
        eu_ad(4, "employment", 0.5, text_label="other", categories=["EMPLOYMENT"]),
        eu_ad(5, "employment", 0.5),
        eu_ad(6, "employment", 0.5, categories=["Retail"]),
        eu_ad(7, "employment", 0.5, day="2020-03-01", **IN_NONE),
        eu_ad(8, "credit", 0.5, subclasses=["insurance"], **IN_NONE),
        eu_ad(9, "credit", 0.5, categories=["HOUSING"]),
    ]
    study = Analysis(ads, new_study)
    (found,) = study.findings("not_in_category")
    assert found["ad_ids"] == ["1", "2", "3"]
    assert found["sentence"].endswith("in the Netherlands), and 1 of them left out some adult ages or a gender.")
    rates = study.read("undeclared_rates")
    assert rates.select("label", "ad_set", "ads", "advertisers", "undeclared_ads").rows() == [
        ("credit", "all", 1, 1, 0),
        ("employment", "all", 11, 10, 2),
        ("employment", "narrowed", 1, 1, 1),
    ]
    low, rate, high = rates.select("rate_low", "rate", "rate_high").row(1)
    assert low < rate == pytest.approx(2 / 11)
    assert (rate < high, rates["rate_low"][2]) == (True, None)


def test_findings_are_ranked_by_harm_and_a_token_excuses_nothing(new_study):
    def aged(ad_id, least, most, reach, **fields):
        ages = [least <= first + 9 and first <= most for first in (15, 25, 35, 45, 55, 65)]
        return eu_ad(ad_id, "employment", 0.5, page=ad_id, reach=reach, ages=ages, target_ages=[least, most], **fields)

    ads = [
        aged(1, 18, 34, 12_000),
        aged(11, 35, 65, 120) | {"page_id": "1"},
        aged(2, 21, 65, 60_000),
        eu_ad(12, "employment", 0.5, page=2, reach=600),
        aged(3, 18, 34, 240),
        aged(4, 18, 64, 6_000_000),
        aged(5, 18, 34, 60_000, is_doubtful=True, bylines="A party"),
        aged(6, 18, 34, 30_000, bylines="Another party"),
        *(eu_ad(20 + n, "political", 0.5, page=6) for n in range(2)),
    ]
    found = Analysis(ads, new_study).read("findings").sort("rank")
    assert found["page_id"].to_list() == ["1", "2", "5", "6", "3", "4"]
    assert found["is_minor"].to_list() == [False, False, True, True, True, True]
    assert not found["sentence"].str.contains("though").any()


def built_from(study, name):
    importing.admit(study, name, importing.stage_files(study.create(), [SHARED / "exports" / name], ImportOptions()))
    needed = {"findings", "undeclared_rates"}
    for name in reversed(STEPS):
        needed.update(STEPS[name].inputs * (name in needed))
    steps = {name: step for name, step in UNCHECKED.items() if name in needed}
    build(study, steps)
    built = Build(study, steps)
    return lambda query: run_sql(query, **{name: built.files(name) for name in steps}).rows()


@needs_shared
def test_real_undeclared_job_ads_with_narrowed_ages_are_leads(new_study):
    sql = built_from(new_study, "apify-excel-lt")
    narrowed = """
        SELECT count(*), count(*) FILTER (kinds @> ['age_targeted', 'not_in_category'])
        FROM ad_labels JOIN ad_targeting USING (ad_id)
        LEFT JOIN (SELECT ad_id, list(kind) AS kinds FROM findings, unnest(ad_ids) AS ads (ad_id) GROUP BY ad_id)
            USING (ad_id)
        WHERE label = 'employment' AND (target_age_min > 18 OR target_age_max < 65)
    """
    ((ads, in_both),) = sql(narrowed)
    assert ads == in_both >= 20
    assert sql("SELECT rate FROM undeclared_rates WHERE label = 'employment' AND ad_set = 'narrowed'") == [(1,)]
    assert sql("SELECT count(*), count(DISTINCT joined_to) FROM shared_payers WHERE outcome = 'joined'") == [(3, 1)]


@needs_shared
def test_the_real_bank_whose_mortgage_ads_reached_a_third_women_is_the_first_lead(new_study):
    sql = built_from(new_study, "three-csv-nl-mortgages")
    ((*about, ads, share),) = sql("SELECT kind, label, audience_group, ads, share FROM findings WHERE rank = 1")
    assert about == ["audience_gap", "credit", "female"]
    assert ads >= 40
    assert share == pytest.approx(1 / 3, abs=0.04)
    # The leads that are left, once a party's ads about mortgages and the commonplace gaps have been put last.
    assert sql("SELECT count(*), count(DISTINCT page_id) FROM findings WHERE NOT is_minor") == [(5, 3)]
