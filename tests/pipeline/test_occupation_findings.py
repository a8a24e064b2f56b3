"""Occupations, pay, countries and topics, from model-written ads whose figures can be worked out by hand."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from audit_pipeline.enrich.occupations.catalogue import OCCUPATIONS
from audit_pipeline.skew.baselines import occupation_baseline
from audit_pipeline.skew.country_differences import country_differences
from audit_pipeline.skew.job_measures import job_measures
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.enrich import AD_JOBS
from benchmarks import whole_studies
from tests.analysis import Analysis, advertisers, eu_ad
from tests.audiences import audiences

CONTROL = advertisers(100, "other", 0.5, count=30)
NOISE = np.random.default_rng(0).normal(0, 0.03, (20, 3))
WOMEN = {"mechanic": 0.2, "cook": 0.5, "receptionist": 0.8}


def job(number, occupation, women, page, pay=None, **fields):
    coded = {"occupation": occupation, "isco_sub_major": OCCUPATIONS[occupation].sub_major, "occupation_source": "text"}
    paid = {"pay_lower": pay, "pay_currency": "EUR", "pay_period": "month"}
    return eu_ad(number, "employment", women, page, job=coded | paid | fields.pop("job", {}), **fields)


def cancelling(**fields):
    """Each of 20 pages advertises three jobs. The best paid goes to men, and the class as a whole is even."""
    return [
        job(1000 + 3 * page + n, name, women + NOISE[page, n], page + 1, 4000 / 2**n, reviewer="A", **fields)
        for page in range(20)
        for n, (name, women) in enumerate(WOMEN.items())
    ]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    topics = [{"ad_id": str(ad_id), "topic": "night_work"} for ad_id in (*range(1000, 1045, 3), 100, 101)]
    narrowed = job(1, "mechanic", 0, 1, 3000, target_gender="Men")
    unpaired = job(2, "cook", 0.5, 1, day="2023-01-10")
    ads = [*CONTROL, *cancelling(), narrowed, unpaired]
    return Analysis(ads, Study.at(tmp_path_factory.mktemp("jobs") / "study"), ad_topics=topics)


def test_skews_that_cancel_in_the_class_are_found_once_each(study):
    found = {row["subclass"]: row for row in study.findings("platform_skew")}
    assert {name: row["audience_group"] for name, row in found.items()} == {
        "occupation:mechanic": "female",
        "occupation:receptionist": "male",
        "night_work": "female",
    }
    mechanic = found["occupation:mechanic"]
    assert "20 ads from 20 advertisers, which a reviewer classed as job ads (mechanic)" in mechanic["sentence"]
    assert "for the whole sub-major group of a named occupation" in mechanic["evidence"]
    assert found["night_work"]["ad_ids"] == [str(ad_id) for ad_id in range(1000, 1045, 3)]


def test_a_named_occupation_takes_its_groups_workforce_and_says_so(study):
    named, group = (study.women("workforce", level="subclass", subclass=s) for s in ("occupation:cook", "isco:51"))
    assert named["baseline_share"] == group["baseline_share"] > 0.5
    assert "whole ISCO-08 sub-major group" in named["note"] and group["note"] is None


def test_a_topic_is_compared_in_any_class(study):
    assert study.women("control", "other", level="subclass", subclass="night_work")["ads"] == 2
    for table in ("subclass_skew", "distances", "gap_split", "subclass_rules"):
        assert set(study.read(table).filter(subclass="night_work", label="employment")["ads"]) == {15}


def test_a_contrast_is_the_mean_difference_within_advertisers_in_a_fixed_order(study):
    found = {row["subclass"]: row for row in study.findings("occupation_contrast")}
    assert len(found) == 3
    pair, differences = found["occupation:cook / occupation:mechanic"], 0.3 + NOISE[:, 1] - NOISE[:, 0]
    assert pair["difference"] == pytest.approx(differences.mean(), abs=1e-3)
    assert pair["difference_high"] - pair["difference"] == pytest.approx(2.1 * stats.sem(differences), rel=0.1)
    assert (pair["ads"], pair["advertisers"], pair["page_id"], pair["status"]) == (40, 20, None, "confirmed")
    assert found["occupation:mechanic / occupation:receptionist"]["difference"] == pytest.approx(-0.6, abs=0.02)
    assert "A person checked each ad's class, but not its occupation" in pair["caveat"]
    assert study.one("finding_checks", kind="occupation_contrast")["examined_ads"] == 60


def test_pay_gap_is_the_slope_per_doubling(study):
    (found,) = study.findings("pay_gap")
    assert (found["audience_group"], found["ads"]) == ("female", 60)
    assert found["difference"] == pytest.approx(-0.3 + (NOISE[:, 0] - NOISE[:, 2]).mean() / 2, abs=1e-3)
    assert "2,000 EUR a month" in found["evidence"]
    assert "but not its pay" in found["status_note"]


def test_the_index_and_the_slope_match_a_direct_computation(study):
    shares = np.array([*WOMEN.values()]) + NOISE
    women, men = np.append(shares.sum(0), 0.5), np.append((1 - shares).sum(0), 0.5)
    women, men = (np.array([side[0], side[1] + side[3], side[2]]) / side.sum() for side in (women, men))
    index = study.one("job_measures", measure="segregation_index", ad_set="open")
    assert index["estimate_low"] < abs(women - men).sum() / 2 < index["estimate_high"]
    assert index["estimate"] == pytest.approx(abs(women - men).sum() / 2, abs=0.03)
    workforce = [
        study.one("baselines", country="NL", subclass=f"occupation:{name}", audience_group="female")["share"]
        for name in WOMEN
    ]
    line = stats.linregress([*workforce * 20, workforce[1]], [*shares.ravel(), 0.5])
    slope = study.one("job_measures", measure="workforce_slope", ad_set="open")
    assert slope["estimate"] == pytest.approx(line.slope, abs=1e-3)
    assert index["holds_unselected"] and slope["holds_unselected"]


def test_titles_from_corrections_cannot_confirm_what_the_text_does_not_give(new_study):
    ads = cancelling(job={"occupation_source": "correction"})
    for ad in ads:
        if ad["job"]["occupation"] != "cook":
            ad["ad_creative_bodies"] = [f"We are hiring a {ad['job']['occupation']}. Apply now, {ad['id']}."]
    study = Analysis([*CONTROL, *ads], new_study)
    assert study.one("job_measures", measure="workforce_slope", ad_set="open")["holds_unselected"] is False
    found = study.read("findings")
    assert dict(found.filter(kind="occupation_contrast").select("subclass", "status").rows()) == {
        "occupation:cook / occupation:mechanic": "lead",
        "occupation:cook / occupation:receptionist": "lead",
        "occupation:mechanic / occupation:receptionist": "confirmed",
    }
    assert found.filter(kind="pay_gap")["status"].to_list() == ["lead"]
    assert set(found.filter(kind="platform_skew")["status"]) == {"confirmed"}


def measures(ads, country="NL"):
    ads = [
        {"ad_id": str(n), "label": "employment", "country": country, "pay_currency": "EUR", "pay_period": "month", **ad}
        for n, ad in enumerate(ads)
    ]
    return job_measures(audiences(ads), pl.DataFrame(ads, AD_JOBS.schema), occupation_baseline())


def test_pay_is_put_on_one_scale_and_an_occupation_is_held_fixed():
    ads = [
        {"page_id": str(page), "female_share": women, "occupation": name, "pay_lower": pay * raised, "pay_period": per}
        for page, raised in enumerate(np.linspace(0.8, 1.2, 13))
        for name, women, pay, per in (("welder", 0.2, 4160 * 12, "year"), ("cleaner", 0.8, 12, "hour"))
    ]
    strays = [ads[0] | {"pay_lower": 500}, ads[0] | {"pay_currency": "USD"}, ads[0] | {"pay_period": None}]
    overall, within = measures([*ads, *strays]).filter(audience_group="female").sort("measure").to_dicts()
    assert (overall["ads"], overall["median_pay"], overall["is_finding"]) == (26, pytest.approx(3120), True)
    assert (within["estimate"], within["is_finding"]) == (pytest.approx(0, abs=1e-9), False)


def test_a_country_with_no_workforce_figures_borrows_none_and_few_advertisers_get_no_index():
    ads = [{"page_id": str(n), "female_share": n % 3 / 2, "subclasses": [f"isco:5{n % 3 + 1}"]} for n in range(9)]
    index, slope = measures(ads, "LT").filter(ad_set="all").sort("measure").to_dicts()
    assert index["estimate"] is None and "needs 10 advertisers" in index["note"]
    assert slope["estimate"] is None and "workforce figure for this country" in slope["note"]


def test_a_difference_between_countries_must_hold_without_selected_labels(new_study):
    ads = [
        *advertisers(100, "other", 0.5, 12),
        *advertisers(200, "other", 0.5, 12, country="FR"),
        *advertisers(300, "employment", 0.5, 12),
        *advertisers(400, "employment", 0.2, 12, country="FR", reviewer="A", unselected_label="political"),
        *advertisers(500, "housing", 0.5, 12),
        *advertisers(600, "housing", 0.2, 12, country="FR"),
    ]
    found = Analysis(ads, new_study).read("country_differences").filter(ad_set="open", audience_group="female")
    assert dict(found.select("label", "holds_unselected").rows()) == {"employment": False, "housing": True}


def test_countries_are_compared_by_their_gaps_and_not_by_their_shares():
    ads = [
        {"page_id": f"{country}{label}{n}", "label": label, "country": country, "female_share": women + noise}
        | {"control_kind": "convenience" if label == "other" else None}
        for country, control, own in (("CZ", 0.4, 0.4), ("FR", 0.6, 0.4), ("NL", 0.6, 0.6))
        for label, women in (("other", control), ("employment", own))
        for n, noise in enumerate(NOISE[:, 0])
    ]
    found = country_differences(audiences(ads), 5).filter(ad_set="open", audience_group="female")
    assert found.select("country", "other_country", "difference", pl.col("p_value_adjusted") < 0.05).rows() == [
        ("CZ", "FR", 0.2, True),
        ("CZ", "NL", 0, False),
        ("FR", "NL", -0.2, True),
    ]
    margin = (found["difference_high"] - found["difference"])[0]
    assert margin == pytest.approx(2 * 2 * stats.sem(NOISE[:, 0]), rel=0.05)


def test_a_small_run_of_whole_studies():
    assert whole_studies.false_findings(6, sizes=(30,))["any"].item() == 0
    covered = whole_studies.coverage(20, sizes=(40,), planted=(whole_studies.NOTHING,), endless=100)
    assert covered.height == 5 and covered["covered"].mean() >= 0.93
    found = dict(whole_studies.power(2, strengths=(1.2,)).select("test", "found").rows())
    assert found.pop("the class") == 0 and set(found.values()) == {1}
    assert whole_studies.countries(2, strengths=(0, 1))["found"].to_list() == [0, 1]
