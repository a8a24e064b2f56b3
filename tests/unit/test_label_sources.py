"""How the text, the declared category and corrections come to one label."""

import polars as pl
import pytest

from audit_pipeline.enrich.corrections import Correction, corrections_table, record_corrections
from audit_pipeline.enrich.labels import label_ads
from audit_pipeline.enrich.retraining import checked_and_learnt, request_retraining, trainable_corrections, trained_on
from audit_pipeline.enrich.training_ads import known_languages, read_corpus, training_examples
from audit_pipeline.storage.ledger import append_entry, read_ledger
from audit_pipeline.tables.snapshots import ADS
from tests.records import FLAT, JOB, LOAN, PIZZA
from tests.unit.test_classifier import classifier

OBLIQUE = "Every morning starts with a smile here. See what a day with us looks like."
SAVINGS = "Earn 3% interest on a savings account. Open a deposit in minutes and watch your money grow."
JAPANESE = "一緒に働きませんか。詳しくはこちらをご覧ください。"


def labelled(*ads, ledger=(), mode="default"):
    rows = [
        {"ad_id": str(n), "page_id": str(n), "text": text, "declared_categories": declared}
        for n, (text, *declared) in enumerate(ads)
    ]
    model = classifier(mode)
    return label_ads(pl.DataFrame(rows, ADS.schema), model, model, corrections_table(list(ledger)))


@pytest.mark.parametrize(
    ("ad", "label", "source", "text_label"),
    [
        ((JOB,), "employment", "model", "employment"),
        ((JOB, "employment"), "employment", "model", "employment"),
        ((OBLIQUE,), "other", "model", "other"),
        ((OBLIQUE, "employment"), "employment", "declared", "other"),
        ((PIZZA, "credit", "employment", "housing"), "other", "model", "other"),
        ((SAVINGS, "financial"), "other", "model", "other"),
        ((LOAN, "housing"), "credit", "model", "credit"),
        ((JAPANESE, "employment"), "employment", "declared", "unclear"),
        ((JAPANESE, "credit"), "unclear", "model", "unclear"),
        ((None, "employment"), "unclear", "model", "unclear"),
    ],
)
def test_what_a_declared_category_is_worth(ad, label, source, text_label):
    assert labelled((FLAT,), ad).select("label", "label_source", "text_label").rows() == [
        ("housing", "model", "housing"),
        (label, source, text_label),
    ]


def test_a_declared_job_that_the_text_denies_is_doubtful_and_the_papers_modes_ignore_declarations():
    assert labelled((PIZZA, "employment")).select("label", "is_doubtful").row(0) == ("employment", True)
    assert labelled((PIZZA, "employment"), mode="naive_bayes")["label"].item() == "other"


def correct(study, text, label, source, is_selected=True, reviewer="ana"):
    record_corrections(study, [Correction("1", label, (), text, None, None, None)], reviewer, source, is_selected)


def test_a_source_outranks_those_below_it_whichever_came_last(new_study):
    study, found = new_study.create(), []
    given = [
        ("llm", "other"),
        ("imported", "credit"),
        ("llm", "housing"),
        ("person", "political"),
        ("imported", "other"),
    ]
    for source, label in given:
        correct(study, JOB, label, source)
        row = labelled((JOB, "employment"), ledger=read_ledger(study))
        assert row.select("model_label", "text_label", "unselected_label").row(0) == ("employment",) * 3
        found += row.select("label", "label_source", "reviewer", "confidence").rows()
    assert found == [
        ("other", "llm", None, None),
        *[("credit", "imported", None, None)] * 2,
        *[("political", "person", "ana", 1)] * 2,
    ]


def test_a_label_given_for_no_reason_of_audience_counts_as_unselected(new_study):
    correct(new_study.create(), JOB, "other", "person", is_selected=False)
    assert labelled((JOB,), ledger=read_ledger(new_study))["unselected_label"].item() == "other"


def test_a_label_in_dispute_is_doubtful_and_teaches_nothing_until_most_reviewers_agree(new_study):
    study, found = new_study.create(), []
    for reviewer, label in [("ana", "other"), ("ben", "credit"), ("Ben", "housing"), ("eve", "other")]:
        correct(study, JOB, label, "person", reviewer == "ana", reviewer)
        ledger = read_ledger(study)
        row = labelled((JOB,), ledger=ledger).select("label", "is_doubtful", "reviewer", "unselected_label").row(0)
        found.append((*row, len(trainable_corrections(ledger))))
    # Ana's label is selected, so it neither gives the unselected one nor puts it in dispute.
    assert found == [
        ("other", False, "ana", "employment", 1),
        ("credit", True, None, "credit", 0),
        ("housing", True, None, "housing", 0),
        ("other", False, "eve", "unclear", 1),
    ]


def test_entries_of_the_first_release_mean_what_they_meant(new_study):
    item = Correction("1", "credit", (), PIZZA, None, None, None)
    stored = {"reviewer": "ana", "corrections": [{"text_sha256": item.text_sha256, **vars(item)}]}
    overruled = {"reviewer": "ben", "corrections": [stored["corrections"][0] | {"label": "other"}]}
    append_entry(new_study.create(), "correction", overruled)
    append_entry(new_study, "correction", stored)
    append_entry(new_study, "retraining", {"corrections_used": 1})
    ledger = read_ledger(new_study)
    assert labelled((PIZZA,), ledger=ledger).select("label_source", "reviewer").row(0) == ("person", "ana")
    assert [(item["text"], item["label"]) for item in trained_on(ledger)] == [(PIZZA, "credit")]


def test_retraining_takes_corrections_declarations_and_sure_labels_but_no_sampled_text(new_study):
    study = new_study.create()
    correct(study, PIZZA, "political", "person")
    labels = labelled(
        (JOB,), (f"{OBLIQUE} Join us.", "employment"), (PIZZA,), (FLAT,), ("Hmm.",), ledger=read_ledger(study)
    )
    append_entry(study, "sample", {"items": labels.filter(text=FLAT).select("text_sha256").to_dicts()})
    examples = request_retraining(study, labels)
    assert [(item["label_source"], item["label"]) for item in examples] == [
        ("person", "political"),
        ("declared", "employment"),
        ("model", "employment"),
    ]
    ledger = read_ledger(study)
    assert (trained_on(ledger), checked_and_learnt(ledger)) == (examples, {examples[0]["text_sha256"]})
    request_retraining(study, labels)
    assert read_ledger(study) == ledger


def test_a_study_can_teach_a_language():
    taught = [
        {"text_sha256": str(n), "label": label, "label_source": "person", "subclasses": [], "text": f"{JAPANESE}{n}"}
        | dict.fromkeys(("link_title", "link_description"))
        for n, label in enumerate(["employment", "other"] * 25)
    ]
    assert "ja" in known_languages(training_examples(read_corpus(), taught))
    assert "ja" not in known_languages(training_examples(read_corpus(), taught[::2]))
