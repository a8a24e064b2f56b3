import polars as pl
import pytest
from scipy.stats import binomtest

from audit_pipeline.skew.robustness.label_errors import weighted_share_interval
from tests.blind_samples import coverage, errors, estimates, labelled_ads, ledger_with_sample

ADS = labelled_ads(0)


def jobs(table, **where):
    return table.filter(label="employment", **where or {"slice": "all"}).row(0, named=True)


@pytest.mark.parametrize(("right", "wrong"), [(0, 12), (7, 5), (40, 0)])
def test_with_equal_weights_the_interval_is_clopper_and_pearsons(right, wrong):
    exact = binomtest(right, right + wrong).proportion_ci()
    assert weighted_share_interval([3] * right, [3] * wrong, 3, 3) == pytest.approx(tuple(exact))


def test_rates_are_weighted_to_the_whole_study():
    """20 of 100 and 20 of 1,000 are drawn. 18 and 1 of them are job ads: 90 found, and 50 missed."""
    ads = ADS.head(1100).with_columns(
        page_id="ad_id",
        model_label=pl.Series(["employment"] * 100 + ["other"] * 1000),
    )
    ledger = ledger_with_sample(ads, 40, 0)
    for number, given in enumerate(ledger[1]["corrections"]):
        given["label"] = "employment" if number < 18 or number == 39 else "other"
    row = jobs(errors(ads, ledger))
    assert (row["precision"], row["recall"], row["false_positive_rate"]) == pytest.approx((0.9, 90 / 140, 10 / 960))
    assert (row["predicted_ads"], row["actual_ads"], row["mean_confidence"]) == pytest.approx((20, 19, 0.9))
    ledger[1]["corrections"][39]["label"] = "other"
    no_miss_seen = jobs(errors(ads, ledger))
    assert no_miss_seen["recall"] == 1 and no_miss_seen["recall_low"] < 0.4


def test_a_classifier_that_misses_mens_ads_is_shown_to():
    table = errors(ADS, ledger_with_sample(ADS, 800, 0))
    men, women = (jobs(table, slice="majority_gender", slice_value=gender) for gender in ("male", "female"))
    assert men["recall"] < 0.7 < women["recall"]
    assert jobs(table, slice_value="nl")["recall"] == jobs(table)["recall"]
    assert jobs(table, slice_value="0.8 to 0.95")["recall"] is None


def test_reviewing_every_ad_gives_the_true_figure():
    row = estimates(ADS, ledger_with_sample(ADS, ADS.height, 0), cap=1000).row(0, named=True)
    jobs, others = (ADS.filter(truth=label)["female_share"].mean() for label in ("employment", "other"))
    assert (row["share"], row["difference"]) == pytest.approx((jobs, jobs - others))
    assert row["model_share"] == pytest.approx(ADS.filter(model_label="employment")["female_share"].mean())


def test_the_correction_removes_a_gap_that_the_classifier_made():
    found = coverage(range(25), 200)
    assert abs(found["corrected_gap"]) < 0.02 < 0.05 < found["model_gap"]
    assert min(found["precision"], found["recall"], found["difference"]) >= 0.88


def test_what_a_sample_cannot_show_gets_a_reason():
    ledger = ledger_with_sample(ADS, 100, 0)
    for table in (errors(ADS, ledger[:1]), estimates(ADS, [])):
        assert "adaudit review --sample" in table["note"].item()
    grown = pl.concat([ADS, ADS.head(1).with_columns(ad_id=pl.lit("new"))])
    assert "have changed since" in estimates(grown, ledger)["note"].item()
    assert "have changed since" in jobs(errors(grown, ledger))["note"]
    half = [ledger[0], ledger[1] | {"corrections": ledger[1]["corrections"][:50]}]
    row = jobs(errors(ADS, half))
    assert row["precision"] and row["recall"] is None and "predicted as other" in row["note"]
    assert "finish the sample" in estimates(ADS, half)["note"].item()


def test_a_label_given_outside_the_sample_is_not_blind():
    ledger = ledger_with_sample(ADS, 100, 0)
    seen = [given | {"label": "housing", "sample_id": None} for given in ledger[1]["corrections"]]
    assert errors(ADS, [*ledger, ledger[1] | {"corrections": seen}]).equals(errors(ADS, ledger))


def test_a_rate_on_two_ads_has_its_own_count_and_interval():
    classes = ["employment"] * 2 + ["housing"] * 2 + ["credit"] * 2 + ["other"] * 9
    truth = ["other"] * 4 + ["credit"] * 2 + ["other"] * 9
    ads = ADS.head(15).with_columns(page_id="ad_id", model_label=pl.Series(classes), truth=pl.Series(truth))
    table = errors(ads, ledger_with_sample(ads, 15, 0))
    row = jobs(table)
    assert (row["correct_ads"], row["predicted_ads"], row["reviewed_ads"]) == (0, 2, 15)
    assert (row["precision_low"], row["precision_high"]) == pytest.approx(tuple(binomtest(0, 2).proportion_ci()))
    # Neither class would fail alone. Together they do, and the class that was right does not.
    assert set(table.filter("is_failed")["label"]) == {"employment", "housing"}
    ads = ads.with_columns(truth=pl.Series(["other"] * 2 + classes[2:]))
    assert not errors(ads, ledger_with_sample(ads, 15, 0))["is_failed"].any()


def test_no_corrected_gap_is_given_where_its_interval_would_hold_every_gap():
    rare = pl.when(pl.int_range(pl.len()) % 80 == 0).then(pl.lit("employment")).otherwise(pl.lit("other"))
    ads = ADS.with_columns(model_label=rare, label=rare, truth=rare)
    small, large = (estimates(ads, ledger_with_sample(ads, size, 0)).row(0, named=True) for size in (6, 900))
    assert (small["difference"], small["difference_low"]) == (None, None) and "too small" in small["note"]
    assert small["model_difference"] == large["model_difference"] and large["difference_high"] < 0.5
