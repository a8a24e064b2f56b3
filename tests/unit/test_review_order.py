"""The order of consequence, and what it may not feed."""

import polars as pl
import pytest

from audit_pipeline.enrich.corrections import corrections_table
from audit_pipeline.enrich.labels import label_ads
from audit_pipeline.errors import AuditError
from audit_pipeline.review.leads import dismiss, find_lead, undo_dismissal
from audit_pipeline.review.queue import advertiser_queue, consequence_queue, doubt_queue, finding_queue
from audit_pipeline.review.session import Session
from audit_pipeline.skew.findings.dismissals import latest_dismissals
from audit_pipeline.storage.ledger import append_entry, read_ledger
from audit_pipeline.tables.snapshots import ADS
from tests.records import JOB, PIZZA
from tests.unit.test_classifier import classifier
from tests.unit.test_review import doubtful_ad, ids, labelled_ad, recorded, with_ads

YOUNG = {"target_age_min": 18, "target_age_max": 26, "reach": 2_000, "audited_probability": 0.01}
ADS_IN_ORDER = [
    labelled_ad(9, "Driver wanted", "employment", confidence=0.99, page_id="7"),
    labelled_ad(8, "Cook wanted", "employment"),
    labelled_ad(7, "A paid internship in parliament", "political", confidence=0.99, **YOUNG),
    labelled_ad(6, PIZZA, **YOUNG | {"reach": 900_000}),
    labelled_ad(5, "Lipstick", reach=5_000, female_share=0.99, audited_probability=0.01, page_id="7"),
    labelled_ad(4, "Trainers", **YOUNG | {"target_age_max": 64}),
    doubtful_ad(3, JOB, 0.5),
    labelled_ad(2, "Flat", "housing"),
]
NEVER_SHOWN = [
    labelled_ad(11, "Open to all", reach=9_000, female_share=0.6, target_age_min=13, target_age_max=65),
    labelled_ad(12, "Too small to be one-sided", reach=20, female_share=1.0),
]


@pytest.fixture
def study(new_study):
    return with_ads(new_study, [*NEVER_SHOWN, *ADS_IN_ORDER], [["9"], ["8", "9"]])


def test_leads_come_first_then_what_could_be_one_then_the_rest(study):
    queue = consequence_queue(study)
    assert ids(queue) == [ad["ad_id"] for ad in ADS_IN_ORDER]
    assert [item.selection for item in queue] == ["lead"] * 2 + ["possible_lead"] * 4 + ["left_over"] * 2
    assert (ids(finding_queue(study, "F-2")), ids(advertiser_queue(study, "7"))) == (["8", "9"], ["9", "5"])


def test_a_label_that_the_order_or_a_search_brought_is_kept_from_results_across_advertisers(study):
    session = Session(study, consequence_queue(study), "ana", "Queue")
    for place in (0, 3, 7, session.open("11")):
        session.save(place, "credit", ())
    by_doubt = Session(study, doubt_queue(study), "ana", "One class")
    for place in (0, by_doubt.open("8")):
        by_doubt.save(place, "credit", ())
    selected = [("9", True), ("6", True), ("2", True), ("11", True), ("3", False), ("8", True)]
    assert recorded(study, "ad_id is_selected") == selected
    assert ids(consequence_queue(study)) == ["7", "5", "4"]
    ads, model = pl.DataFrame([ADS_IN_ORDER[3], ADS_IN_ORDER[6]], ADS.schema), classifier("default")
    labels = label_ads(ads, model, model, corrections_table(read_ledger(study)))
    assert labels.select("label", "unselected_label").rows() == [("credit", "other"), ("credit", "credit")]


def test_a_lead_that_loses_some_of_its_ads_waits_for_the_build(study):
    session = Session(study, finding_queue(study, "F-2"), "ana", "Queue")
    session.save(0, "employment", ())
    session.save(1, "other", ())
    assert [lead["state"] for lead in session.overview()["leads"]] == ["gone", "reduced"]


def test_a_lead_is_found_by_the_id_that_another_of_its_pages_had(study):
    assert find_lead(study, " f-2B").finding_id == "F-2"


def test_a_dismissal_needs_a_note_and_only_a_dismissal_can_be_undone(study):
    with pytest.raises(AuditError, match="needs a note"):
        dismiss(study, find_lead(study, "F-1"), "ana", " \n")
    with pytest.raises(AuditError, match="'F-1' is not dismissed"):
        undo_dismissal(study, "F-1", "ana")
    assert read_ledger(study) == []


def test_a_dismissal_is_made_and_undone_under_every_id_of_its_lead(study):
    dismiss(study, find_lead(study, "F-1"), "ana", "A role for an actor")
    assert list(latest_dismissals(read_ledger(study))) == ["F-1", "F-1b"]
    append_entry(study, "dismissal", {"finding_id": "F-2b", "ad_ids": []})
    append_entry(study, "dismissal", {"finding_id": "F-gone", "other_ids": ["F-too"], "ad_ids": []})
    for finding_id in ("F-1b", "F-2", "f-TOO"):
        undo_dismissal(study, finding_id, "ana")
    assert latest_dismissals(read_ledger(study)) == {}
