"""What makes a finding confirmed, and what leaves it a lead."""

import pytest

from tests.analysis import Analysis, advertisers, eu_ad

DECLARED = {"categories": ["EMPLOYMENT"]}
CHECKED = {"reviewer": "ana"}


def men_only(ad_id, label="employment", **fields):
    return eu_ad(ad_id, label, 0, page=7, target_gender="Men", **fields)


@pytest.mark.parametrize(
    ("second", "status"),
    [
        ({}, "lead"),
        ({"is_doubtful": True}, "lead"),
        (CHECKED, "confirmed"),
        (DECLARED, "confirmed"),
        (DECLARED | {"is_doubtful": True}, "lead"),
        (DECLARED | {"label_source": "declared", "text_label": "other"}, "lead"),
        (DECLARED | {"text_label": "unclear"}, "lead"),
        ({"categories": ["HOUSING"]}, "lead"),
        ({"label_source": "llm"}, "lead"),
        ({"label_source": "imported"}, "lead"),
        (DECLARED | {"label_source": "llm", "text_label": "other"}, "lead"),
    ],
)
def test_every_ad_of_one_advertiser_must_be_confirmed(new_study, second, status):
    (found,) = Analysis([men_only(1, **CHECKED), men_only(2, **second)], new_study).findings("gender_targeted")
    assert (found["status"], found["ad_ids"]) == (status, ["1", "2"])
    assert found["unconfirmed_ad_ids"] == ["2"] * (status == "lead")
    assert found["sentence"].startswith("Unconfirmed lead: ") == (status == "lead")
    assert ("adaudit review --leads" in found["caveat"]) == (status == "lead")


@pytest.mark.parametrize(("confidence", "status"), [(0.7, "lead"), (0.9, "confirmed")])
def test_a_declared_credit_ad_needs_a_sure_text(new_study, confidence, status):
    ad = men_only(1, "credit", categories=["FINANCIAL_PRODUCTS_SERVICES"], text_confidence=confidence)
    assert Analysis([ad], new_study).findings("gender_targeted")[0]["status"] == status


def test_a_doubtful_label_makes_a_lead_on_delivery(new_study):
    ads = [*advertisers(100, "other", 0.5, 60), eu_ad(1, "employment", 0.02, is_doubtful=True)]
    assert [row["status"] for row in Analysis(ads, new_study).findings("delivery_skew")] == ["lead"]


def across(study, jobs, ledger=()):
    (found,) = Analysis([*jobs, *advertisers(500, "other", 0.5, 30)], study, ledger).findings("platform_skew")
    return found["status"], found["status_note"]


def jobs(count=30, first=100, **fields):
    return advertisers(first, "employment", 0.3, count, **fields)


def test_a_result_across_advertisers_needs_a_bound_on_its_precision(new_study):
    assert across(new_study, jobs()) == (
        "lead",
        "Its labels are unchecked. Label a blind sample: `adaudit review --sample 200`.",
    )
    # Clopper and Pearson: 0.025 ** (1 / 30) is 0.884, and 0.025 ** (1 / 12) is 0.735.
    status, note = across(new_study, jobs(**DECLARED))
    assert status == "confirmed" and "88% or more" in note
    status, note = across(new_study, jobs(12, **DECLARED))
    assert status == "lead" and "73% or more" in note
    assert across(new_study, [*jobs(24, **DECLARED), *jobs(6, 200)])[0] == "lead"
    assert across(new_study, jobs(label_source="llm"))[0] == "lead"
    assert across(new_study, jobs(12, **CHECKED))[0] == "confirmed"


def sample_of(ads, wrong=0, source="person", skipped=0):
    """A ledger in which these job ads were drawn from a study that also has 30 ordinary ones."""
    drawn = [{"ad_id": ad["id"], "text_sha256": f"Text {ad['id']}", "stratum": "employment"} for ad in ads]
    labels = [
        {**item, "label": "other" if n < wrong else "employment", "sample_id": "s"} for n, item in enumerate(drawn)
    ]
    made = {"at": "2026-01-01T00:00:00", "reviewer": "ana", "label_source": source}
    return [
        {"kind": "sample", "sample_id": "s", "strata": {"employment": {"population": 90}}, "items": drawn},
        {"kind": "correction", "corrections": labels[skipped:], **made},
    ]


def test_a_blind_sample_confirms_only_if_a_person_finished_it_and_it_went_well(new_study):
    ads = jobs(60)
    status, note = across(new_study, ads, sample_of(ads[:30]))
    assert status == "confirmed" and note.startswith("A blind sample puts its labels' precision at 88%")
    for failing in ({"wrong": 4}, {"source": "imported"}, {"source": "llm"}, {"skipped": 1}):
        assert across(new_study, ads, sample_of(ads[:30], **failing))[0] == "lead", failing


def test_errors_among_doubtful_labels_do_not_count_against_a_result_that_leaves_them_out(new_study):
    ads = [*jobs(10, 300, is_doubtful=True), *jobs(50)]
    assert across(new_study, ads, sample_of(ads[:40], wrong=10))[0] == "confirmed"


def test_a_failed_sample_outweighs_the_declarations(new_study):
    ads = jobs(60, **DECLARED)
    status, note = across(new_study, ads, sample_of(ads[:20], wrong=15))
    assert status == "lead" and "or less" in note


def test_a_gap_that_comes_from_which_ads_were_read_stays_a_lead(new_study):
    even = advertisers(100, "employment", 0.5, 20, **CHECKED)
    sought = advertisers(200, "employment", 0.2, 20, unselected_label="other", **CHECKED)
    status, note = across(new_study, [*even, *sought])
    assert status == "lead" and "which ads were read" in note
    assert across(new_study, [*jobs(**CHECKED), *sought[:2]])[0] == "confirmed"


def test_in_a_class_that_failed_a_blind_sample_only_a_person_confirms(new_study):
    for_men = [eu_ad(n, "employment", 0, target_gender="Men", **how) for n, how in ((1, DECLARED), (2, CHECKED))]
    ads = jobs(6)
    for wrong, expected in ((0, ["confirmed", "confirmed"]), (6, ["lead", "confirmed"])):
        found = Analysis([*for_men, *ads], new_study, sample_of(ads, wrong)).findings("gender_targeted")
        assert [row["status"] for row in sorted(found, key=lambda row: row["ad_ids"])] == expected


def test_a_sampled_label_in_dispute_confirms_nothing(new_study):
    ads = jobs(60)
    drawn, given = sample_of(ads[:30])
    other = given | {"reviewer": "ben", "corrections": [given["corrections"][0] | {"label": "other"}]}
    settled = other | {"corrections": [given["corrections"][0] | {"sample_id": None}]}
    assert across(new_study, ads, [drawn, given, other])[0] == "lead"
    assert across(new_study, ads, [drawn, given, other, settled])[0] == "confirmed"


def test_a_dismissed_lead_comes_last_until_a_new_ad_joins_it(new_study):
    ads = [eu_ad(n, "employment", 0, page=n, reach=60_000 // n, target_gender="Men") for n in (1, 2)]

    def found(ads, *ledger):
        return Analysis(ads, new_study, ledger).findings("gender_targeted")

    top, second = found(ads)
    made = {"finding_id": top["finding_id"], "reviewer": "ana", "at": "2026-01-02T03:04:05+00:00"}
    dismissal = made | {"kind": "dismissal", "note": "A role for an actor", "ad_ids": top["ad_ids"]}
    first, last = found(ads, dismissal)
    assert (first["finding_id"], first["rank"], first["is_dismissed"]) == (second["finding_id"], 1, False)
    assert (last["status"], last["is_dismissed"], last["dismissal_note"]) == ("lead", True, "A role for an actor")
    assert last["sentence"] == f"Dismissed: {top['sentence']}"
    assert last["caveat"].startswith("Dismissed by ana on 2026-01-02")
    assert found(ads, dismissal, made | {"kind": "dismissal_undone"}) == [top, second]
    reopened, _ = found([*ads, eu_ad(3, "employment", 0, page=1, target_gender="Men")], dismissal)
    assert (reopened["finding_id"], reopened["is_dismissed"]) == (top["finding_id"], False)
    assert "open again, because 1 ad joined" in reopened["caveat"]
