import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from audit_pipeline.skew import groups
from audit_pipeline.skew.intervals import mean_share_interval
from audit_pipeline.skew.per_ad import AD_SKEW, ad_skew
from audit_pipeline.wording import percent
from tests.records import ad, counts, shares
from tests.support import Given
from tests.unit.frames import snapshot

CLASS, SUBCLASS = groups.BY_CLASS.by, groups.BY_SUBCLASS.by


def one_class(ads, seed=0):
    """The tables that the aggregates start from, with their rows shuffled."""
    found = snapshot(ads)
    frames = {"ads": found.ads, "ad_demographics": found.demographics}
    frames["ad_skew"] = AD_SKEW.arrange(ad_skew(Given(**frames)))
    frames["ad_labels"] = found.ads.select(
        "ad_id",
        label=pl.lit("housing"),
        subclasses=pl.when(pl.col("ad_id") == "1").then(["rent", "sale"]).otherwise([]),
        is_doubtful=False,
        body_hash=1,
    )
    frames["ad_topics"] = pl.DataFrame({"ad_id": ["2"], "topic": ["lofts"]})
    return Given(**{name: rows.sample(fraction=1, shuffle=True, seed=seed) for name, rows in frames.items()})


def skew_of(*cells):
    return one_class([ad(1, demographic_distribution=shares(*cells))]).read("ad_skew").to_dicts()[0]


def counted(ad_id, women, men, **fields):
    return ad(ad_id, age_country_gender_reach_breakdown=counts(b25_34=(women, 0), b55_64=(0, men)), **fields)


def class_row(ads):
    return groups.group_skew(one_class(ads), CLASS).to_dicts()[0]


def test_top_groups_come_from_sums_and_not_from_the_largest_cell():
    row = skew_of(
        ("18-24", "male", 0.35),
        ("35-44", "female", 0.3),
        ("45-54", "female", 0.2),
        ("35-44", "unknown", 0.1),
        ("Unknown", "unknown", 0.05),
    )
    assert (row["female_share"], row["male_share"], row["unknown_share"]) == (0.5, 0.35, 0.15)
    assert (row["top_gender"], row["top_age"]) == ("female", "35-44")
    assert (row["top_cell_gender"], row["top_cell_age"], row["top_cell_share"]) == ("male", "18-24", 0.35)
    assert (row["age_40_plus_share_low"], row["age_40_plus_share_high"], row["reach"]) == (0.2, 0.65, None)


def test_a_tie_is_a_tie_whatever_floats_make_of_it():
    row = skew_of(
        ("18-24", "female", 0.1),
        ("25-34", "female", 0.2),
        ("35-44", "female", 0.15),
        ("45-54", "male", 0.3),
        ("55-64", "male", 0.15),
        ("25-34", "unknown", 0.1),
    )
    assert (row["top_gender"], row["top_age"], row["top_cell_gender"]) == ("tie", "tie", "male")


@pytest.mark.parametrize(
    ("women", "men", "expected"),
    [
        (7, 0, ("female", "female", "female")),
        (1, 99, ("male", None, "male")),
        (989, 11, ("female", None, None)),
        (400_000_000, 1, ("female", None, "female")),
        (200_000_001, 200_000_000, ("female", None, None)),
    ],
)
def test_one_gender_only_is_exact(women, men, expected):
    skew = one_class([counted(1, women, men)]).read("ad_skew")
    assert skew.select("top_gender", "only_gender", "nearly_only_gender").row(0) == expected


def test_countries_are_added_before_the_largest_cell_is_found():
    both = counts("NL", b25_34=(3, 4)) + counts("BE", b25_34=(3, 0))
    skew = one_class([ad(1, age_country_gender_reach_breakdown=both)]).read("ad_skew")
    assert skew.select("top_cell_gender", "top_cell_share", "reach", "cells").row(0) == ("female", 0.6, 10, 3)


def test_three_means_answer_three_questions():
    ads = [
        counted(1, 10, 90),
        counted(2, 30, 70),
        counted(3, 640_000, 160_000, page_id="78"),
        ad(4, women=1, page_id="0"),
        ad(5, demographic_distribution=None, page_id="0"),
    ]
    row = class_row(ads)
    assert (row["ads"], row["ads_with_demographics"], row["ads_with_reach"]) == (5, 4, 3)
    assert (row["advertisers"], row["ads_without_advertiser"], row["female_only_ads"]) == (2, 2, 1)
    assert row["female_share"] == pytest.approx((0.1 + 0.3 + 0.8 + 1) / 4)
    assert row["female_share_by_advertiser"] == pytest.approx((0.2 + 0.8) / 2)
    assert row["female_share_by_reach"] == pytest.approx(640_040 / 800_200)
    cells = groups.group_demographics(one_class(ads), CLASS)
    assert cells.height == 24
    assert cells.filter(gender="male", age="55-64")["share"].item() == pytest.approx((0.9 + 0.7 + 0.2 + 0) / 4)
    women = cells.filter(gender="female").select(pl.col("share_by_advertiser", "share_by_reach").sum()).row(0)
    assert women == pytest.approx((row["female_share_by_advertiser"], row["female_share_by_reach"]))


def test_without_demographics_there_is_a_reason_and_no_zero():
    row = class_row([{"id": "1"}])
    assert (row["ads"], row["female_share"], row["exposures"], row["note"]) == (
        1,
        None,
        None,
        "No ad has usable demographics.",
    )


@pytest.mark.parametrize(("known", "has_interval"), [(9, False), (10, True)])
def test_an_interval_needs_ten_known_advertisers(known, has_interval):
    row = class_row([ad(n + 1, women=n / 20, page_id=str(n + 1 if n < known else 0)) for n in range(14)])
    assert (row["female_share_low"] is not None, row["note"] is None) == (has_interval, has_interval)


def test_with_one_ad_per_advertiser_the_interval_is_students_unless_few_make_the_variance():
    def students(values):
        return stats.t.interval(0.95, 11, np.mean(values), stats.sem(values))

    even, one_outlier = [0.3, 0.6] * 6, [0.5] * 11 + [0.6]
    assert mean_share_interval(even, [1] * 12) == pytest.approx(students(even))
    assert np.ptp(mean_share_interval(one_outlier, [1] * 12)) > 2 * np.ptp(students(one_outlier))


def test_repeating_an_advertisers_ad_adds_no_certainty():
    values = np.linspace(0.3, 0.6, 12)
    assert mean_share_interval(values * 50, [50] * 12) == pytest.approx(mean_share_interval(values, [1] * 12))


def test_the_interval_covers_with_unequal_advertisers():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(1000):
        sizes = np.ceil(rng.lognormal(1.5, 1.4, 15))
        low, high = mean_share_interval(rng.normal(0.45, 0.1, 15) * sizes, sizes)
        covered += low <= 0.45 <= high
    assert covered >= 930


@settings(max_examples=3)
@given(st.lists(st.tuples(st.integers(0, 10**7), st.integers(1, 10**7)), min_size=1, max_size=12), st.integers(0, 99))
def test_means_match_plain_arithmetic_in_any_row_order(audiences, seed):
    ads = [counted(n + 1, *people, page_id=str(n % 3 + 1)) for n, people in enumerate(audiences)]
    tables, shuffled = one_class(ads), one_class(ads, seed + 1)
    found, cells = groups.group_skew(tables, CLASS), groups.BY_CLASS.demographics
    assert found["female_share"].item() == pytest.approx(np.mean([women / (women + men) for women, men in audiences]))
    assert found.equals(groups.group_skew(shuffled, CLASS))
    assert AD_SKEW.arrange(ad_skew(tables)).equals(AD_SKEW.arrange(ad_skew(shuffled)))
    one, other = (cells.arrange(groups.group_demographics(each, CLASS)) for each in (tables, shuffled))
    assert one.equals(other)


def test_an_ad_counts_in_each_of_its_subclasses():
    found = groups.group_skew(one_class([ad(1), ad(2)]), SUBCLASS)
    assert sorted(found.select("subclass", "ads", "share_of_ads").rows()) == [
        (name, 1, pytest.approx(1 / 2)) for name in ("lofts", "rent", "sale")
    ]


def test_only_none_or_all_is_printed_as_such():
    assert [percent(share) for share in (None, 0, 0.0001, 0.5, 0.9999, 1)] == [
        "–",
        "0.0%",
        "<0.1%",
        "50.0%",
        ">99.9%",
        "100.0%",
    ]


def test_delivery_in_no_group_counts_against_a_claim_of_one_gender():
    app = "All (Automated App Ads)"
    row = skew_of(("25-34", "male", 0.001), (app, app, 0.999))
    assert (row["male_share"], row["only_gender"], row["nearly_only_gender"]) == (1, None, None)
