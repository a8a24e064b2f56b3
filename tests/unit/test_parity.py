import pytest

from audit_pipeline.skew.parity import Confusion, impact_ratios

# The worked example of New York City's Local Law 144 rule, as applicants and selected.
BY_ORIGIN = {
    "Hispanic": (408, 204),
    "White": (797, 412),
    "Black": (390, 170),
    "Pacific Islander": (119, 52),
    "Asian": (616, 302),
    "Native American": (41, 18),
    "Two or more": (213, 96),
}


def test_local_law_144s_example():
    by_sex = impact_ratios({"men": (1390, 667), "women": (1181, 555)})
    assert [round(impact.ratio, 3) for impact in by_sex.values()] == [1, 0.979]
    ratios = [round(impact.ratio, 2) for impact in impact_ratios(BY_ORIGIN).values()]
    assert ratios == [0.97, 1, 0.84, 0.85, 0.95, 0.85, 0.87]


def test_a_group_under_two_percent_may_be_left_out_and_is_still_reported():
    small = impact_ratios(BY_ORIGIN, leave_out_small=True)["Native American"]
    assert (small.applicants, small.rate, small.ratio) == (41, 18 / 41, None)
    assert "under 2%" in small.reason
    assert impact_ratios({"few": (1, 1), "many": (99, 33)}, leave_out_small=True)["many"].ratio == 1
    assert impact_ratios({"few": (2, 2), "many": (98, 49)}, leave_out_small=True)["many"].ratio == 0.5


def test_no_ratio_comes_without_a_reason():
    found = impact_ratios({"absent": (0, 0), "refused": (10, 0)})
    assert [(impact.ratio, impact.reason[:9]) for impact in found.values()] == [
        (None, "The group"),
        (None, "Nobody in"),
    ]
    with pytest.raises(ValueError, match="men: 3 cannot"):
        impact_ratios({"men": (2, 3)})


@pytest.mark.parametrize(
    ("table", "rates"), [((990, 805, 532, 1369), (0.4485, 0.2799)), ((1139, 349, 461, 505), (0.2345, 0.4772))]
)
def test_propublicas_compas_tables(table, rates):
    confusion = Confusion(*table)
    assert (confusion.false_positive_rate, confusion.false_negative_rate) == pytest.approx(rates, abs=5e-5)


def test_a_rate_with_no_cases_is_unknown():
    confusion = Confusion(3, 1, 0, 0)
    assert (confusion.precision, confusion.recall, confusion.false_negative_rate) == (0, None, None)
