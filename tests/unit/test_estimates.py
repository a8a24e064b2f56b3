"""The statistics, against SciPy, plain loops and published values."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from audit_pipeline.skew import measures
from audit_pipeline.skew.baselines import population_baseline, workforce_baseline
from audit_pipeline.skew.estimates import Estimate, Measured, difference_p_value, estimate, q_values
from audit_pipeline.skew.intervals import mean_share_interval
from audit_pipeline.skew.like_ads import farthest_pair


def estimated(pages, shares, cap=np.inf):
    ads = pl.DataFrame({"advertiser": pl.Series(pages, dtype=pl.String)}).with_columns(all=1, ads=1)
    return estimate(ads, ["all"], np.array(shares, float)[:, None], cap)


def test_the_published_total_variation():
    assert measures.total_variation([0.5, 0.5], [0.25, 0.75]) == 0.25


def test_the_measures_on_a_worked_example():
    share, baseline = Measured.exactly(np.array([0.3, 0.7])), Measured.exactly(np.array([0.4, 0.6]))
    rates = measures.representation_ratio(share, baseline)
    assert rates.value == pytest.approx([0.75, 7 / 6])
    assert measures.impact_ratio(rates).value == pytest.approx([9 / 14, 1])
    assert measures.risk_ratio(share, baseline).value == pytest.approx([9 / 14, 14 / 9])
    assert measures.largest_log_ratio(share.value, baseline.value) == pytest.approx(np.log(4 / 3))
    assert measures.largest_log_ratio([0, 1], [0.5, 0.5]) == np.inf


@given(st.integers(0, 1000), st.sampled_from([1, 5, np.inf]))
def test_the_error_is_a_jackknife_over_advertisers(seed, cap):
    rng = np.random.default_rng(seed)
    pages = [*range(12), *rng.integers(12, size=60)]
    shares = rng.random(len(pages))

    def mean(without=None):
        own = [shares[np.equal(pages, page)] for page in range(12) if page != without]
        return np.average([*map(np.mean, own)], weights=[min(len(ads), cap) for ads in own])

    found = estimated([*map(str, pages)], shares, cap)
    assert found.mean.item() == pytest.approx(mean())
    assert found.standard_error.item() == pytest.approx(
        np.sqrt(11 / 12 * sum((mean(n) - mean()) ** 2 for n in range(12)))
    )
    if cap == np.inf:
        low, high = mean_share_interval(np.bincount(pages, shares), np.bincount(pages))
        assert found.interval().low <= low + 1e-9 < high - 1e-9 <= found.interval().high


def test_more_ads_from_the_same_advertisers_add_no_certainty():
    pages, shares = [*"abcdefghijkl"], np.linspace(0.2, 0.7, 12)
    once, often = estimated(pages, shares).interval(), estimated(pages * 50, np.tile(shares, 50)).interval()
    assert (often.low, often.high) == (pytest.approx(once.low), pytest.approx(once.high))


def test_unknown_advertisers_do_not_count_towards_the_ten():
    assert np.isnan(estimated([*"abcdefghi", None, None], np.linspace(0.2, 0.7, 11)).interval().low)


def test_a_group_that_no_advertiser_reached_is_not_certainly_zero():
    found = estimated([*"abcdefghij"], [0] * 10).interval()
    assert (found.low.item(), found.high.item()) == (0, pytest.approx(stats.binomtest(0, 10).proportion_ci().high))


def test_cells_that_add_up_to_a_hair_under_everyone_are_not_certainly_everyone():
    found = estimated([*"abcdefghij"], [1 - 1e-12] * 10).interval()
    assert (found.low.item(), found.high.item()) == (pytest.approx(stats.binomtest(10, 10).proportion_ci().low), 1)


def test_p_values_agree_with_scipy():
    left, right = (Estimate(pl.DataFrame(), *np.array(v)[:, None, None]) for v in ((0.4, 0.03, 11), (0.5, 0.02, 29)))
    welch = stats.ttest_ind_from_stats(0.4, 0.03 * 12**0.5, 12, 0.5, 0.02 * 30**0.5, 30, equal_var=False)
    assert difference_p_value(left, right).item() == pytest.approx(welch.pvalue)
    assert difference_p_value(left, np.array(0.5)).item() == pytest.approx(2 * stats.t.sf(0.1 / 0.03, 11))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_agree_with_scipy(p_values):
    assert q_values(np.array(p_values)) == pytest.approx(stats.false_discovery_control(p_values))


@pytest.mark.parametrize("ads", [2, 40, 320])
def test_the_farthest_pair_is_the_farthest(ads):
    cells = np.random.default_rng(ads).dirichlet(np.ones(12), ads)
    first, second = farthest_pair(cells)
    assert np.abs(cells[first] - cells[second]).sum() == np.abs(cells[:, None] - cells).sum(-1).max()


def test_the_shipped_baselines_are_of_adults_and_name_their_sources():
    population, workforce = population_baseline(), workforce_baseline()
    women, men = 14957 + 22483 + 22028 + 20307 + 21351 + 32467, 15596 + 23059 + 22362 + 20187 + 20504 + 26782
    us = population.filter(country="US", audience_group="female").row(0, named=True)
    assert (us["share"], us["source"][:16]) == (pytest.approx(women / (women + men)), "US Census Bureau")
    assert population["country"].n_unique() == 33
    malta = population.filter(country="MT", audience_group="male").row(0, named=True)
    assert malta["share"] == pytest.approx(239.4 / (239.4 + 221.5))
    assert malta["source"].startswith("United Nations, World Population Prospects 2024")
    assert workforce.filter(subclass="construction_and_extraction", audience_group="female")["share"].item() == 0.042
    assert workforce["country"].unique().to_list() == ["US"]
