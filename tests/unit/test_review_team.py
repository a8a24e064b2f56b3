"""Two reviewers of the same ads."""

import json

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from audit_pipeline.enrich.corrections import all_corrections
from audit_pipeline.review.queue import ad_queue, dispute_queue, lead_queue, second_queue
from audit_pipeline.review.sample import open_sample, unlabelled_items
from audit_pipeline.review.session import Session
from audit_pipeline.skew.robustness.agreement import cohens_kappa, reviewer_agreement
from audit_pipeline.storage.ledger import read_ledger
from tests.unit.test_review import ids, labelled_ad, recorded, with_ads


@pytest.fixture
def study(new_study):
    """Ana has called both ads jobs."""
    study = with_ads(new_study, [labelled_ad(n, f"Job {n}", "employment") for n in (1, 2)], [["1", "2"]])
    session = Session(study, lead_queue(study), "ana", "Leads")
    for place in (0, 1):
        session.save(place, "employment", ())
    return study


def agreement(study):
    return [
        (pair.reviewers, pair.agreed, pair.texts) for pair in reviewer_agreement(all_corrections(read_ledger(study)))
    ]


def test_a_second_reviewer_is_blind_and_a_disagreement_is_queued_until_it_is_settled(study):
    assert second_queue(study, "Ana") == []
    second = Session(study, second_queue(study, "ben"), "ben", "Second", is_blind=True)
    sent = json.dumps([second.view(0), second.view(1), second.search("job"), second.overview()["leads"]])
    assert "employment" not in sent and "F-1" not in sent
    second.save(second.open("1"), "employment", ())
    second.save(second.open("2"), "other", ())
    assert agreement(study) == [(("ana", "ben"), 1, 2)]
    assert ids(dispute_queue(study)) == ids(lead_queue(study)) == ["2"]

    again = Session(study, dispute_queue(study), "ana", "Disputes")
    assert again.view(0)["dispute"] == [{"reviewer": "ben", "label": "other"}]
    again.save(0, "employment", ())  # To insist settles nothing.
    assert (again.overview()["leads"][0]["checks_left"], ids(dispute_queue(study))) == (1, ["2"])
    Session(study, dispute_queue(study), "ben", "Disputes").save(0, "employment", ())
    assert (dispute_queue(study), agreement(study)) == ([], [(("ana", "ben"), 1, 2)])
    assert set(recorded(study, "is_selected")) == {(True,)}


def test_an_ad_that_is_opened_directly_hides_the_others_label_too(study):
    session = Session(study, ad_queue(study, ["1"]), "ben", "Chosen")
    for place in (0, session.open("2")):
        assert "employment" not in json.dumps(session.view(place)) and session.view(place)["leads"] == []
    session.save(0, "employment", ())
    assert agreement(study) == [(("ana", "ben"), 1, 1)]


def test_two_reviewers_can_each_label_a_whole_sample(study):
    sample = open_sample(study, 2, 0)
    Session(study, unlabelled_items(study, sample), "ana", "Sample", sample["sample_id"]).save(0, "other", ())
    assert [len(unlabelled_items(study, sample, by)) for by in (None, "ana", "ben")] == [1, 1, 2]


def test_kappa_is_cohens_and_perfect_agreement_on_a_few_texts_proves_little():
    labels = [("a", "a")] * 20 + [("a", "b")] * 5 + [("b", "a")] * 10 + [("b", "b")] * 15 + [("c", "a")]
    assert cohens_kappa(labels)[0] == pytest.approx(cohen_kappa_score(*zip(*labels, strict=True)))
    kappa, low, high = cohens_kappa([("a", "a"), ("b", "b")] * 3)
    assert (kappa, high) == (1, 1) and low < 0.1
    assert cohens_kappa([("a", "a")] * 3) is None


@pytest.mark.parametrize(("texts", "kappa", "shares"), [(30, 0.8, [0.7, 0.2, 0.1]), (200, 0.4, [1 / 3] * 3)])
def test_kappas_interval_covers(texts, kappa, shares):
    """The second reviewer repeats the first with the chance `kappa`, and otherwise draws afresh."""
    random = np.random.default_rng(0)
    first, fresh = random.choice(3, (2, 500, texts), p=shares)
    second = np.where(random.random(first.shape) < kappa, first, fresh)
    found = [cohens_kappa(list(zip(a, b, strict=True))) for a, b in zip(first.tolist(), second.tolist(), strict=True)]
    assert np.mean([low <= kappa <= high for _, low, high in found]) >= 0.93
