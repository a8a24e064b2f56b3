"""Headlines, from the findings that the real kinds make of model-written ads."""

import pytest

from audit_pipeline.publish.report.headline import _HEADLINES, headline, unnamed_headline
from audit_pipeline.skew.findings.kinds import KINDS
from audit_pipeline.storage.study import Study
from tests.analysis import Analysis, eu_ad

YOUNG = (1, 1, 0, 0, 0, 0)
ADS = [
    eu_ad(1, "employment", 0, 1, target_gender="Men", reviewer="A"),
    eu_ad(2, "employment", 0, 2, target_gender="Men"),
    eu_ad(3, "employment", 1, 2, target_gender="Women"),
    eu_ad(4, "housing", 0.5, 4, ages=YOUNG, target_ages=["18", "34"], reviewer="A"),
    eu_ad(5, "housing", 0.5, 5, ages=YOUNG, target_ages=["18", "34"], reviewer="A"),
    eu_ad(6, "housing", 0.5, 5, ages=(0, 0, 1, 1, 1, 1), target_ages=["35", "65"], reviewer="A"),
    eu_ad(7, "housing", 1, 7, reviewer="A"),
    eu_ad(8, "housing", 0.995, 8, reviewer="A"),
    eu_ad(9, "employment", 0.5, 9, ages=YOUNG, reviewer="A"),
    eu_ad(10, "employment", 0.4, 10, target_gender="Men", reviewer="A"),
]


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    found = Analysis(ADS, Study.at(tmp_path_factory.mktemp("headlines") / "study")).read("findings")
    return {row["ad_ids"][0]: row for row in found.to_dicts()}


@pytest.mark.parametrize(
    ("ad_id", "said"),
    [
        ("1", "A job ad from “Example 1” was set to be shown only to men."),
        (
            "2",
            "Unconfirmed: A job ad from “Example 2” was set to be shown only to men, "
            "though the advertiser’s other ads included women.",
        ),
        ("4", "A housing ad from “Example 4” was set to be shown only to people aged 18 to 34."),
        (
            "5",
            "2 housing ads from “Example 5” were each set to be shown only to some adult ages, "
            "though together they covered all.",
        ),
        ("7", "A housing ad from “Example 7” reached no men."),
        ("8", "A housing ad from “Example 8” reached almost no men."),
        ("9", "A job ad from “Example 9” reached no people aged 35 or over."),
        (
            "10",
            "A job ad from “Example 10” was set to be shown only to men, "
            "though the record shows that others were reached too.",
        ),
    ],
)
def test_a_headline_says_no_more_than_its_finding(findings, ad_id, said):
    assert headline(findings[ad_id]) == said
    assert "Example" not in unnamed_headline(findings[ad_id])


def test_every_kind_has_words_of_its_own_and_a_share_is_never_rounded_to_nothing(findings):
    assert _HEADLINES.keys() == KINDS.keys()
    gap = findings["1"] | {"kind": "audience_gap", "share": 0.004, "baseline_share": 0.52, "is_dismissed": True}
    assert headline(gap) == (
        "Dismissed: Women were under 1% of the audience for a job ad from “Example 1”, "
        "against 52% for ordinary ads; the cause is unknown."
    )
