import itertools
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_pipeline.skew.rank import pay_rank_exposure, prefix_p_value
from audit_pipeline.tables.enrich import AD_JOBS
from tests.audiences import audiences
from tests.support import Given


@pytest.mark.parametrize(
    ("p", "table"),
    [(0.3, "0 0 0 0 0 0 1 1 1 1 1 2"), (0.5, "0 0 0 1 1 1 2 2 3 3 3 4"), (0.7, "0 1 1 2 2 3 3 4 5 5 6 6")],
)
def test_fa_irs_published_table(p, table):
    def passes(held, size):
        return prefix_p_value([True] * held + [False] * (size - held), p, [size]) > 0.1

    least = [next(held for held in range(size + 1) if passes(held, size)) for size in range(1, 13)]
    assert least == list(map(int, table.split()))


@pytest.mark.parametrize("sizes", [None, (2, 5, 7)])
def test_the_prefix_p_value_is_exact_over_all_rankings(sizes):
    rankings = list(itertools.product([False, True], repeat=7))
    chances = np.array([0.6 ** sum(ranking) * 0.4 ** (7 - sum(ranking)) for ranking in rankings])
    p_values = np.array([prefix_p_value(ranking, 0.6, sizes) for ranking in rankings])
    assert [chances[p_values <= p + 1e-12].sum() for p in p_values] == pytest.approx(p_values)


def ranked(ads):
    usual = {"label": "employment", "pay_currency": "EUR", "pay_period": "month"}
    ads = [{"ad_id": str(number), "page_id": f"p{number}", **usual, **ad} for number, ad in enumerate(ads)]
    return pay_rank_exposure(Given(ad_audiences=audiences(ads), ad_jobs=pl.DataFrame(ads, schema=AD_JOBS.schema)))


def ladder(**fields):
    """The ten best-paid of 40 ads reach 20% women, and the rest 50% to 65%."""
    return [
        {"pay_lower": 4000 - n, "female_share": 0.2 if n < 10 else 0.5 + n * 7 % 30 / 200, **fields} for n in range(40)
    ]


def women(table):
    return table.filter(audience_group="female", top_k=10).row(0, named=True)


@settings(max_examples=4)
@given(st.lists(st.integers(1, 5), min_size=20, max_size=30))
def test_ties_share_their_places(pay):
    pay, shares = [0, *pay], np.linspace(0, 1, len(pay) + 1)
    places = [1 / math.log2(place + 2) * (place < 10) for place in range(len(pay))]
    weights = [np.mean(places[sum(other > own for other in pay) :][: pay.count(own)]) for own in pay]
    row = women(ranked([{"pay_lower": own, "female_share": share} for own, share in zip(pay, shares, strict=True)]))
    assert row["top_share"] == pytest.approx(np.average(shares, weights=weights))


def test_women_missing_from_the_top_are_found():
    table = ranked(ladder())
    row, overall = women(table), np.mean([ad["female_share"] for ad in ladder()])
    assert (row["top_share"], row["overall_share"], row["least_top_pay"]) == pytest.approx((0.2, overall, 3991))
    assert row["difference_high"] < 0
    assert (row["prefix_p_value"], row["passes_prefix_test"]) == (pytest.approx(0.5**10), False)
    assert table.filter(audience_group="male")["passes_prefix_test"].item()
    assert table.filter(audience_group="65+")["note"].item().startswith("No ad reached")


def test_one_advertiser_filling_the_top_proves_nothing():
    row = women(ranked([ad | {"page_id": "big"} if ad["female_share"] == 0.2 else ad for ad in ladder()]))
    assert (row["top_advertisers"], row["difference_low"], row["passes_prefix_test"]) == (1, None, True)
    assert "descriptive only" in row["note"]


def test_other_currencies_periods_countries_and_doubtful_labels_stay_apart():
    others = [{"pay_currency": "CZK"}, {"pay_period": "year"}, {"country": "BE"}, {"is_doubtful": True}]
    others += [{"pay_currency": None}, {"pay_period": None}]
    table = ranked(ladder() + [{"pay_upper": 90_000, "female_share": 1.0, **other} for other in others])
    assert women(table) == women(ranked(ladder()))
    assert sorted(note.split()[2] for note in table.filter(pl.col("top_k").is_null())["note"]) == [
        *("20", "20", "20", "do", "name")
    ]


def test_the_order_within_a_tie_does_not_matter():
    tied = [ad | {"pay_lower": 100 + (n < 15)} for n, ad in enumerate(ladder())]
    assert women(ranked(tied)) == pytest.approx(women(ranked(tied[::-1])))
    assert "tie" in women(ranked(tied))["note"]
    assert "same pay" in ranked(ladder(pay_lower=5))["note"].item()
