"""The comparison tables, on audiences whose right answers are known."""

import math
from datetime import datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.gate.validate import FailedChecksError, enforce
from audit_pipeline.skew.ad_audiences import study_choices
from audit_pipeline.skew.comparisons import COMPARISONS, comparisons
from audit_pipeline.skew.payers import shared_payers
from tests.analysis import Analysis, advertisers, eu_ad
from tests.records import shares

NL_WOMEN = dict(zip((18, 25, 35, 45, 55, 65), (776.6, 1234.6, 1142.9, 1121.5, 1279.2, 2041.7), strict=True))
NL_MEN = dict(zip(NL_WOMEN, (804.7, 1265.3, 1161.1, 1111.7, 1273.5, 1787.1), strict=True))
NL_FEMALE = sum(NL_WOMEN.values()) / (sum(NL_WOMEN.values()) + sum(NL_MEN.values()))
MEASURES = (
    *("ad_audiences", "comparisons", "distances", "gap_split", "trends", "event_effects", "region_skew", "like_ads"),
    *("advertiser_tests", "subclass_rules", "findings", "finding_checks"),
)
CONTROL = advertisers(100, "other", 0.5)
JOBS = advertisers(200, "employment", 0.3)


def near(value):
    return pytest.approx(value, abs=5e-4)


def test_a_class_against_the_control_and_the_population(new_study):
    unfit = [
        eu_ad(1, "other", 1, target_gender="Women"),
        eu_ad(2, "other", 1, target_ages=["25", "65"]),
        eu_ad(3, "other", 1, target_gender=None, target_ages=None),
        eu_ad(4, "other", 1, day="2023-01-01"),
        eu_ad(5, "other", 1, country="BE"),
        eu_ad(6, "other", 1, reach=12),
        eu_ad(7, "employment", 1, is_doubtful=True),
    ]
    study = Analysis([*CONTROL, *JOBS, *unfit], new_study)
    control, population = study.women("control"), study.women("population")
    assert (control["ads"], control["control_ads"], control["control_kind"]) == (20, 20, "convenience")
    assert [control[name] for name in ("share", "risk_difference", "representation_ratio")] == near([0.3, -0.2, 0.6])
    assert (control["impact_ratio"], control["is_below_four_fifths"]) == (near(3 / 7), True)
    assert control["shortfall"] == pytest.approx(0.2 * 120_000, abs=30)
    assert population["baseline_share"] == pytest.approx(NL_FEMALE)
    widths = [row["risk_difference_high"] - row["risk_difference_low"] for row in (control, population)]
    assert widths[0] > widths[1] * 1.1
    far = study.one(
        "distances", level="class", label="employment", ad_set="all", baseline="control", dimension="gender"
    )
    assert (far["total_variation"], far["largest_log_ratio"]) == (near(0.2), pytest.approx(-math.log(0.6), abs=2e-3))


def test_a_busy_advertiser_is_capped_and_the_control_query_comes_first(new_study):
    busy = [eu_ad(300 + n, "other", 1, page=1) for n in range(50)]
    assert Analysis([*CONTROL, *JOBS, *busy], new_study).women("control")["baseline_share"] == near(15 / 25)
    queried = [{"ad_id": ad["id"], "country": "NL", "kind": "control"} for ad in CONTROL]
    row = Analysis([*CONTROL, *JOBS, *busy], new_study, ad_queries=queried).women("control")
    assert (row["control_kind"], row["baseline_share"]) == ("query", near(0.5))


def test_each_country_uses_its_own_cells_and_only_adults_of_known_gender(new_study):
    rows = [{"age_range": "25-34", "female": 100, "male": 300, "unknown": 100}, {"age_range": "13-17", "female": 500}]
    breakdown = [
        {"country": "NL", "age_gender_breakdowns": rows},
        {"country": "BE", "age_gender_breakdowns": [{"age_range": "65+", "female": 200}]},
        {"country": "DE", "age_gender_breakdowns": [{"age_range": "65+", "male": 3}]},
    ]
    study = Analysis([eu_ad(1, "employment", 0, age_country_gender_reach_breakdown=breakdown)], new_study)
    dutch = study.women("population", country="NL")
    assert (dutch["share"], dutch["unknown_share"], dutch["exposures"]) == (0.25, 0.1, 400)
    assert study.women("population", country="BE")["share"] == 1
    assert "DE" not in study.read("comparisons")["country"]


def test_what_cannot_be_had_has_a_reason(new_study):
    no_country = {"age_country_gender_reach_breakdown": None, "demographic_distribution": shares(("25-34", "male", 1))}
    ads = [eu_ad(1, "employment", 0), eu_ad(2, "employment", 0.4, country="BR"), eu_ad(3, "credit", 0, **no_country)]
    study = Analysis(ads, new_study)
    for row, reason in (
        (study.women("control", country="NL"), "There is no control"),
        (study.women("population", country="BR"), "No population figures"),
        (study.women("workforce", country="NL"), "the figures are American"),
        (study.women("population", "credit"), "names no country"),
    ):
        assert reason in row["note"]
        assert row["baseline_share"] is row["representation_ratio"] is row["shortfall"] is None
    lone = study.women("population", country="NL")
    assert (lone["is_descriptive"], lone["share_low"], lone["representation_ratio"]) == (True, None, 0)
    assert "descriptive only" in lone["note"]
    assert "A group has no one" in lone["note"]
    key = {"level": "class", "ad_set": "all", "country": "NL", "baseline": "population", "dimension": "gender"}
    assert study.one("distances", **key)["largest_log_ratio"] is None


def test_the_workforce_and_the_users_table(new_study):
    ads = [
        eu_ad(1, "employment", 0.1, country="US", subclasses=["construction_and_extraction"]),
        eu_ad(2, "employment", 0.1, country="US", subclasses=["military"]),
        eu_ad(3, "employment", 0.1, subclasses=["legal"]),
    ]
    new_study.create().config.write_text('format = 1\n[analysis]\nbaseline_file = "own.csv"\n')
    (new_study.root / "own.csv").write_text(
        "country,job family,gender,count\nNL,,female,1\nNL,,male,3\nNL,legal,female,3\nNL,legal,male,2\n"
    )
    study = Analysis(ads, new_study)

    def baseline(name, **key):
        return study.women(name, level="subclass" if "subclass" in key else "class", **key)["baseline_share"]

    assert baseline("workforce", subclass="construction_and_extraction") == 0.042
    assert baseline("workforce", country="US") == 0.468
    assert baseline("workforce", subclass="military") is baseline("workforce", subclass="legal") is None
    assert [baseline("user", country="NL"), baseline("user", subclass="legal")] == [0.25, 0.6]
    assert baseline("user", country="US") is None


def test_targeting_and_delivery_are_told_apart(new_study):
    ads = [
        *advertisers(100, "housing", 0, spread=0, target_gender="Men"),
        *JOBS,
        eu_ad(1, "credit", 0.5, ages=(1, 1, 0, 0, 0, 0), target_ages=["18", "29"]),
    ]
    study = Analysis(ads, new_study)

    def split(label, group="female"):
        return study.one("gap_split", level="class", ad_set="all", label=label, audience_group=group)

    assert [split("housing")[part] for part in ("targeting_gap", "delivery_gap")] == near([-NL_FEMALE, 0])
    assert [split("employment")[part] for part in ("targeting_gap", "delivery_gap")] == near([0, 0.3 - NL_FEMALE])
    assert split("employment")["delivery_gap_high"] < -0.15
    youngest, next_band = NL_WOMEN[18] + NL_MEN[18], NL_WOMEN[25] + NL_MEN[25]
    cut = split("credit", "18-24")
    assert cut["eligible_share"] == near(youngest / (youngest + next_band / 2))
    assert [cut["delivery_gap_least"], cut["delivery_gap_most"]] == near(
        [-0.5, 0.5 - youngest / (youngest + next_band)]
    )


def test_local_ads_are_marked_and_nationwide_ones_shown_apart(new_study):
    local = eu_ad(1, "employment", 0.9, target_locations=[{"name": "Utrecht", "type": "CITY", "excluded": False}])
    study = Analysis([local, eu_ad(2, "employment", 0.1)], new_study)
    assert study.women("population")["local_ads"] == 1
    assert study.women("population", ad_set="nationwide")["share"] == 0.1


def test_trends_and_an_event_against_the_control(new_study):
    new_study.create().config.write_text('format = 1\n[analysis]\nevents = [{name = "Change", date = 2024-04-01}]\n')
    later = [
        *advertisers(300, "other", 0.55, day="2024-05-02"),
        *advertisers(400, "employment", 0.45, day="2024-05-02"),
    ]
    spanning = [eu_ad(1, "employment", 0.9, day="2024-02-02", ad_delivery_stop_time=None)]
    study = Analysis([*CONTROL, *JOBS, *later, *spanning], new_study)
    effect = study.one("event_effects", event="Change", audience_group="female")
    assert [effect[name] for name in ("change", "control_change", "change_against_control")] == near([0.15, 0.05, 0.1])
    assert (effect["spanning_ads"], effect["spanning_share"]) == (1, 0.9)
    assert 0 < effect["change_against_control_low"] < 0.1
    settlement = study.one("event_effects", event_at=datetime(2019, 3, 19), audience_group="female")
    assert (settlement["change"], settlement["note"]) == (None, "No ad of this class ended before the event.")
    months = study.read("trends").filter(audience_group="female")
    assert months["period_start"].dt.month().to_list() == [2, 3, 5]
    assert months["difference"].to_list() == [None, near(-0.2), near(-0.1)]


def test_regions_against_the_control(new_study):
    regions = [
        {"ad_id": ad["id"], "region": region, "share": share}
        for ads, north in ((CONTROL, 0.5), (JOBS[:10], 0.8))
        for ad in ads
        for region, share in (("North", north), ("South", 1 - north))
    ]
    regions[-2:] = [{"ad_id": JOBS[9]["id"], "region": None, "share": 1.0}]
    found = Analysis([*CONTROL, *JOBS], new_study, ad_regions=regions).read("region_skew")
    assert found["region"].to_list() == ["North", "South", None]
    assert found["difference"].to_list() == near([0.22, -0.32, 0.1])


def test_more_ads_change_what_parts_share_only_when_they_change_the_control(new_study):
    two_of_one_payer = [*CONTROL[:8], *(ad | {"bylines": "Example"} for ad in CONTROL[8:10])]
    studies = (Analysis(ads, new_study) for ads in (CONTROL[:9], two_of_one_payer, CONTROL[:10], CONTROL + JOBS))
    few, joined, enough, more = (study_choices(study, 100, shared_payers(study)) for study in studies)
    assert few.is_empty() and joined.is_empty()
    assert enough.rows() == more.rows() == [("meta", "NL", "open", None)]


def test_like_ads_share_a_page_a_text_and_their_targeting(new_study):
    same = {"page": 1, "ad_creative_bodies": ["Same"]}
    ads = [
        *(eu_ad(n, "employment", women, **same) for n, women in enumerate((0.2, 0.5, 0.7), 1)),
        eu_ad(4, "employment", 1, **same, target_gender="Women"),
        eu_ad(5, "employment", 1, **same, reach=120),
        eu_ad(6, "employment", 1, page=1),
    ]
    found = Analysis(ads, new_study).one("like_ads", page_id="1")
    assert (found["first_ad_id"], found["second_ad_id"], found["ad_ids"]) == ("1", "3", ["1", "2", "3"])
    assert (found["total_variation"], found["is_far_apart"], found["ran_together"]) == (near(0.5), True, True)


def test_a_rules_support_confidence_and_lift(new_study):
    drivers = [eu_ad(n, "employment", w, subclasses=["production"]) for n, w in enumerate((0.1, 0.2, 0.3, 0.5), 1)]
    others = [eu_ad(n, "other", 0.3 if n == 5 else 0.5) for n in range(5, 11)]
    rule = Analysis([*drivers, *others], new_study).one("subclass_rules", audience_group="female")
    assert [rule[name] for name in ("support", "confidence", "lift")] == near([0.3, 0.75, 0.75 / 0.4])


odd_ad = st.fixed_dictionaries(
    {
        "label": st.sampled_from(["employment", "employment", "credit", "other", "other", "unclear"]),
        "women": st.sampled_from([0, 0.004, 0.3, 1]),
        "reach": st.sampled_from([6, 6000, 6000]),
        "country": st.sampled_from(["NL", "NL", "NL", "RE"]),
        "ages": st.sampled_from([(1,) * 6, (1, 0, 0, 0, 0, 0), (0, 0, 0, 0, 0, 1)]),
    },
    optional={
        "page_id": st.sampled_from(["0", "7"]),
        "target_gender": st.sampled_from([None, "Men"]),
        "target_ages": st.sampled_from([None, ["13", "17"], ["26", "27"], ["30", "40"], ["65", "65"], ["21"]]),
        "ad_delivery_start_time": st.sampled_from([None, "2018-06-01"]),
        "ad_delivery_stop_time": st.sampled_from([None, "2099-01-01"]),
        "subclasses": st.just(["legal"]),
    },
)


@settings(max_examples=6, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(odd_ad, st.sampled_from([1, 1, 12])), min_size=3, max_size=12))
def test_odd_studies_pass_every_gate_with_no_nan(new_study, kinds):
    records = [fields for fields, copies in kinds for _ in range(copies)]
    study = Analysis([eu_ad(number, **fields) for number, fields in enumerate(records, 1)], new_study)
    for name in MEASURES:
        numbers = study.read(name).select(pl.col(pl.Float64))
        assert all(column.is_finite().all() for column in numbers), name


def test_sets_that_come_a_few_at_a_time_give_the_same_table(new_study, monkeypatch):
    study = Analysis([*CONTROL, *JOBS], new_study)
    given = study.read("ad_audiences"), study.read("baselines")
    whole = study.read("comparisons")
    monkeypatch.setattr("audit_pipeline.skew.sums._SETS_AT_ONCE", 20)
    batches = list(comparisons(*given))
    assert len(batches) == 3
    assert COMPARISONS.arrange(pl.concat(batches)).equals(whole)


@pytest.mark.parametrize(
    ("name", "damage", "check"),
    [
        ("comparisons", pl.col("ads") + 1, "matches_ads"),
        ("comparisons", pl.col("advertisers") // 3, "intervals: .* where advertisers < "),
        ("gap_split", pl.col("delivery_gap") * 2, "adds_up: targeting_gap . delivery_gap differs"),
        ("findings", pl.col("ad_ids").list.concat(pl.lit("100")), "label differs from ad_label"),
        ("findings", pl.lit(None, pl.Float64).alias("q_value"), "supported: q_value is missing"),
    ],
)
def test_a_wrong_figure_fails_its_gate(new_study, name, damage, check):
    study, step = Analysis([*CONTROL, *JOBS], new_study), STEPS[name]
    study.tables[name] = study.read(name).with_columns(damage)
    with pytest.raises(FailedChecksError, match=check):
        enforce(step.table, study.read(name), step.rules, study)
