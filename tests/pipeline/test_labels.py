"""Labels in a study: modes, corrections and retraining."""

import json

import polars as pl

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.runs import run_build
from audit_pipeline.enrich import details
from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.enrich.corrections import Correction, record_corrections
from audit_pipeline.enrich.retraining import trained_on
from audit_pipeline.enrich.training import Training
from audit_pipeline.enrich.training_ads import read_corpus
from audit_pipeline.gate.build import Build
from audit_pipeline.storage.ledger import read_ledger
from tests.manual import example_arguments
from tests.records import JOB, PIZZA, ad, as_lines, as_page
from tests.support import SHARED, adaudit, needs_shared, query, saved

JARGON = "Zorblat quillows for every frimble in the valley. Ask us about quillows."


def correction(text, label, subclasses=(), **fields):
    return Correction("1", label, subclasses, text, None, None, "Example Café", **fields)


def test_the_corpus_and_its_scores_are_tables(built):
    assert [split for (split,) in query(built, "select distinct split from training_ads order by 1")] == [
        "development",
        "test",
        "train",
    ]
    ((scored,),) = query(built, "select sum(ads) from classifier_scores where split = 'test' and language = 'all'")
    assert scored == read_corpus().filter(split="test").height
    assert query(built, "select count(distinct language) from classifier_confusion") == [(25,)]


def test_training_gives_the_shipped_models(monkeypatch, tmp_path):
    test = read_corpus().filter(split="test")
    shipped = Classifier(Training().run()).classify(test)
    monkeypatch.setattr("audit_pipeline.enrich.training.SHIPPED", tmp_path)
    fresh = Classifier(Training().run()).classify(test)
    # Another build of the solver may stop at slightly other weights.
    assert (shipped["audited_probability"] - fresh["audited_probability"]).abs().max() < 0.02, "run `make models`"
    assert (shipped["subclasses"] == fresh["subclasses"]).mean() > 0.99


def test_new_ads_bring_their_details_and_no_old_text_is_classified_again(study, tmp_path, monkeypatch):
    text = f"{JOB} €14,50 per hour. We want young professionals."
    link = "https://example.com/?ad_type=HOUSING_ADS&search_terms=drivers"
    classify, seen = Classifier.classify, []
    monkeypatch.setattr(Classifier, "classify", lambda self, batch: seen.extend(batch["text"]) or classify(self, batch))
    read = []
    for name in ("stated_pay", "exclusionary_wording"):
        reader = getattr(details, name)
        monkeypatch.setattr(details, name, lambda words, *rest, f=reader: read.append(words) or f(words, *rest))
    page = as_page([ad(6, text), ad(7, text), ad(8, PIZZA, categories=["UNKNOWN", "CREDIT"])], paging={"next": link})
    adaudit(study, "run", saved(tmp_path / "more.json", page))
    assert (seen, read) == ([text], [text, text])
    labels = "select label, declared_categories from ad_labels where ad_id in ('1', '6', '8') order by ad_id"
    assert query(study, labels) == [("employment", []), ("employment", ["housing"]), ("other", ["credit", "housing"])]
    job = "select occupation, soc_code, isco_code, pay_lower, pay_currency, pay_period from ad_jobs where ad_id = '6'"
    assert query(study, job) == [("truck_driver", "53-0000", "83", 14.5, "EUR", "hour")]
    assert query(study, "select ground, kind, phrase from ad_wording where ad_id = '6'") == [
        ("age", "proxy", "young professionals")
    ]


def test_a_correction_overrides_every_identical_text_and_trains_nothing(study):
    model = query(study, "select model_id from classifier")
    record_corrections(
        study, [correction(JOB, "credit"), correction(PIZZA, "employment", ("sales",))], "first reviewer", "person"
    )
    record_corrections(study, [correction(JOB, "other")], "First Reviewer", "person")
    assert "the inputs of corrections have changed" in adaudit(study, "sql", "from class_skew").stderr
    assert "a person has checked 3 of them" in adaudit(study, "run").stdout
    assert query(
        study, "select ad_id, label, subclasses, model_label, reviewer from ad_labels where reviewer is not null"
    ) == [
        ("1", "other", [], "employment", "First Reviewer"),
        ("4", "employment", ["sales"], "other", "first reviewer"),
        ("5", "other", [], "employment", "First Reviewer"),
    ]
    assert query(study, "select ad_id from employment_ads") == [("4",)]
    assert query(study, "select is_current from corrections") == [(False,), (True,), (True,)]
    assert query(study, "select model_id from classifier") == model


def test_retraining_learns_from_corrections_but_never_from_a_sample(study, tmp_path):
    def classified():
        file = saved(tmp_path / "new.jsonl", as_lines([{"id": 1, "text": f"New this week! {JARGON}"}]))
        return json.loads(adaudit(study, "classify", file).stdout)

    before = classified()
    taught = [correction(f"{JARGON} Offer {number}.", "credit") for number in range(4)]
    record_corrections(study, [*taught, correction(PIZZA, "other", sample_id="blind")], "reviewer", "person")
    assert "4 corrected texts" in adaudit(study, *example_arguments("adaudit retrain")).stderr
    ((model_id, corrections),) = query(study, "select model_id, corrections from classifier")
    assert (corrections, model_id == before["model_id"]) == (4, False)
    assert before["suggested_label"] != "credit"

    assert query(study, "select study_ads from classifier") == [(3,)]
    learnt = trained_on(read_ledger(study))
    assert PIZZA not in [item["text"] for item in learnt]

    record_corrections(study, [correction(JOB, "other")], "reviewer", "person")
    new = [ad(6, f"New this week! {JARGON}", categories=["CREDIT"], women=0)]
    adaudit(study, "run", saved(tmp_path / "more.json", as_page(new)))
    assert (trained_on(read_ledger(study)), query(study, "select model_id from classifier")) == (learnt, [(model_id,)])
    # What the study taught its model cannot confirm a label.
    assert query(study, "select label, text_label = 'credit' from ad_labels where ad_id = '6'") == [("credit", False)]
    assert query(study, "select status from findings where list_contains(ad_ids, '6')") == [("lead",)]
    after = classified()
    assert (after["suggested_label"], after["model_id"]) == ("credit", model_id)
    assert "VERIFIED: " in adaudit(study, "verify").stdout


def test_the_mode_and_word_lists_are_the_studys(study):
    study.config.write_text(study.config.read_text().replace('"default"', '"rules"'))
    saved(study.word_lists / "credit.txt", b"free dessert\n")
    assert {"classifier", "ad_labels", "report"} <= set(Build(study, STEPS).out_of_date())
    run_build(study, ["classifier", "ad_labels"])
    labels = Build(study, STEPS).read("ad_labels").filter(ad_id="4")
    assert labels.select("mode", "label").rows() == [("rules", "credit")]
    assert labels["reason"].item().endswith("Rule for credit: free dessert.")


@needs_shared
def test_real_ads_are_labelled_with_high_precision(new_study):
    """A floor against regressions. The measured figures are in the model card."""
    path = SHARED / "labelled/ads.jsonl"
    said = [json.loads(line)["label"] for line in adaudit(new_study, "classify", path).stdout.split("\n") if line]
    pairs = pl.read_ndjson(path, infer_schema_length=None).with_columns(said=pl.Series(said))
    audited = ["housing", "employment", "credit"]
    right = pairs.filter(pl.col("label") == pl.col("said"), pl.col("label").is_in(audited)).height
    assert right / pairs["said"].is_in(audited).sum() >= 0.85
    assert right / pairs["label"].is_in(audited).sum() >= 0.55


def test_classify_prints_exact_values_and_no_control_code(new_study, tmp_path):
    written = "a\x1b[2J\x9b31m\u202e"
    file = saved(tmp_path / "ads.jsonl", json.dumps({"id": written, "text": f"We are hiring {written}"}).encode())
    printed = adaudit(new_study, "classify", file, "--mode", "rules").stdout
    assert json.loads(printed)["id"] == written and printed.rstrip("\n").isprintable()
