import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from py3langid.langid import MODEL_FILE, LanguageIdentifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from audit_pipeline.cli.main import main
from audit_pipeline.enrich import evaluation
from audit_pipeline.enrich.classifier import INPUT, OUTPUT, Classifier
from audit_pipeline.enrich.details import FAMILY_CODES
from audit_pipeline.enrich.language import CORPUS_LANGUAGES, language_chances
from audit_pipeline.enrich.loose_ads import read_loose_ads
from audit_pipeline.enrich.models import calibration
from audit_pipeline.enrich.models.terms import Vocabulary, folded, tokens, with_pairs
from audit_pipeline.enrich.models.weights import load_weights
from audit_pipeline.enrich.models.word_lists import Matcher, read_word_lists
from audit_pipeline.enrich.predictions import classify_once
from audit_pipeline.enrich.settings import ClassifierSettings, classifier_settings
from audit_pipeline.enrich.training import Training
from audit_pipeline.enrich.training_ads import read_corpus, training_examples
from audit_pipeline.errors import AuditError
from audit_pipeline.tables.common import CLASSES, JOB_FAMILIES
from tests.records import FLAT, JOB, LOAN, PIZZA, as_lines
from tests.support import saved


@cache
def classifier(mode="default"):
    training = Training(ClassifierSettings(mode=mode), progress=lambda task, *_: trained.append((mode, task)))
    return Classifier(training.run())


trained = []


def ads(*texts, **fields):
    return pl.DataFrame([{"text": text, **fields} for text in texts], schema=INPUT)


def said(text, mode="default", **fields):
    return classifier(mode).classify(ads(text, **fields)).to_dicts()[0]


def test_the_shipped_models_are_those_of_the_shipped_corpus():
    for mode in ("default", "strict"):
        classifier(mode)
    assert trained == [], "run `make models`"


def test_the_corpus_is_broad_and_no_test_ad_is_trained_on():
    corpus = read_corpus()
    assert dict(corpus["language"].value_counts().iter_rows()).keys() == set(CORPUS_LANGUAGES)
    assert corpus["language"].value_counts()["count"].min() >= 350
    assert corpus.group_by("split", "language", "label").len().filter(split="test").height == len(
        CORPUS_LANGUAGES
    ) * len(CLASSES)
    assert set(training_examples(corpus)["corpus_id"]) == set(corpus.filter(split="train")["corpus_id"])


@pytest.mark.parametrize(
    ("text", "label", "subclasses", "language"),
    [
        (JOB, "employment", ["transportation_and_material_moving"], "en"),
        (
            "Wir suchen ab sofort eine Pflegefachkraft (m/w/d) in Vollzeit. Jetzt bewerben!",
            "employment",
            ["healthcare_practitioners"],
            "de",
        ),
        (FLAT, "housing", ["rent"], "en"),
        ("Prodej bytu 3+kk v Brně, 78 m², balkon a sklep. Domluvte si prohlídku.", "housing", ["sale"], "cs"),
        (LOAN, "credit", ["personal_loan"], "en"),
        ("Compara tu seguro de coche y ahorra en tu póliza a todo riesgo.", "credit", ["insurance"], "es"),
        ("Rents are out of control and jobs are vanishing. Vote for our party on Tuesday.", "political", [], "en"),
        ("Learn to code in our twelve-week online course. Enrol today and get a certificate.", "other", [], "en"),
        (PIZZA, "other", [], "en"),
    ],
)
def test_plain_cases(text, label, subclasses, language):
    row = said(text)
    assert (row["label"], row["subclasses"], row["language"], row["is_doubtful"]) == (
        label,
        subclasses,
        language,
        False,
    )


def test_the_reason_quotes_the_ads_own_words():
    assert "we are hiring" in said(JOB)["reason"]


def test_decorative_letters_and_invisible_marks_change_nothing():
    disguised = JOB.replace("hiring", "𝗵𝗶𝗿𝗶𝗻𝗴").replace("drivers", "dri\u200bvers").upper()
    assert said(disguised) == said(JOB)


def test_only_the_default_mode_reads_the_title():
    assert said(None, title=JOB)["label"] == "employment"
    for mode in ("naive_bayes", "rules", "strict"):
        assert said(None, mode, title=JOB)["label"] == "unclear"
        assert said(PIZZA, mode, title=JOB, page_name="Jobs")["label"] == "other"


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("İstanbul mağazamız için deneyimli satış danışmanı arıyoruz.", "tr"),
        ("駅から徒歩五分の賃貸マンション、入居者募集中です。", "ja"),
    ],
)
def test_an_unsupported_language_is_said_to_be_so(text, language):
    row = said(text)
    assert (row["label"], row["confidence"], row["is_language_supported"]) == ("unclear", None, False)
    assert (row["reason"], row["is_doubtful"]) == (f"Unsupported language ({language}).", True)


@pytest.mark.parametrize("text", [None, "", "🔥 100% 🔥"])
def test_a_page_name_alone_labels_nothing(text):
    row = said(text, page_name="Example Mortgage Loans")
    assert (row["label"], row["is_doubtful"], row["reason"]) == ("unclear", False, "The ad has no words.")


def test_doubt_marks_a_label_or_withholds_it():
    chances = np.array([[0.9, 0, 0, 0, 0.1], [0, 0, 0.7, 0, 0.3], [0, 0.45, 0, 0, 0.55], [0, 0, 0.1, 0.6, 0.3]])
    rows = calibration.cautious_verdicts(chances).select("label", "suggested_label", "is_doubtful").rows()
    assert rows == [
        ("housing", "housing", False),
        ("credit", "credit", True),
        ("unclear", "employment", True),
        ("political", "political", False),
    ]


def test_naive_bayes_is_scikit_learns_on_unigrams_and_bigrams():
    corpus = read_corpus()
    train, test = corpus.filter(split="train"), corpus.filter(split="test")
    reference = make_pipeline(CountVectorizer(ngram_range=(1, 2)), MultinomialNB(alpha=0.1)).fit(
        train["text"], train["label"].to_list()
    )
    ours = (
        classifier("naive_bayes")
        .classify(test)
        .with_columns(expected=reference.predict(test["text"]))
        .drop_nulls("suggested_label")
    )
    assert ours.height > 0.95 * test.height
    assert ours["suggested_label"].to_list() == ours["expected"].to_list()


def test_rules_are_multi_label():
    row = said(f"{JOB} {FLAT}", "rules")
    assert row["rule_labels"] == ["housing", "employment"]
    assert "Rule for housing" in row["reason"]
    assert said(PIZZA, "rules")["reason"] == "No rule matched."


def test_strict_is_where_both_agree():
    test = read_corpus().filter(split="test")
    bayes, rules, strict = (classifier(mode).classify(test) for mode in ("naive_bayes", "rules", "strict"))
    for label, matched, found in zip(bayes["label"], rules["rule_labels"], strict["label"], strict=True):
        assert found == (label if label in (matched.to_list() or ["other"]) else "unclear")


@settings(max_examples=15)
@given(st.lists(st.text(st.characters(exclude_categories=["Cs"]), max_size=40), min_size=1, max_size=4))
def test_an_answer_depends_on_its_own_text_alone(texts):
    together = classifier().classify(ads(*texts, JOB))
    assert together.schema == OUTPUT
    assert together["reason"].null_count() == 0
    assert together.row(0) == classifier().classify(ads(texts[0])).row(0)


def test_each_distinct_text_is_classified_once(tmp_path, monkeypatch):
    model, seen = classifier(), []
    classify = model.classify
    monkeypatch.setattr(model, "classify", lambda batch: seen.extend(batch["text"]) or classify(batch))
    first = classify_once(ads(JOB, FLAT, JOB), model, tmp_path)
    assert classify_once(ads(LOAN, JOB), model, tmp_path)["label"].to_list() == ["credit", "employment"]
    assert seen == [JOB, FLAT, LOAN]
    for path in tmp_path.rglob("*.parquet"):
        path.write_bytes(b"damaged")
    assert classify_once(ads(JOB, FLAT, JOB), model, tmp_path).equals(first)


def test_a_model_file_with_a_pickle_in_it_is_refused(tmp_path):
    np.savez(tmp_path / "model.npz", slopes=np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="allow_pickle"):
        load_weights(tmp_path / "model.npz")


def test_language_chances_are_py3langids():
    reference = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    texts = [text.lower() for text in (JOB, "te huur", "Hľadáme kolegu", "ζητείται πωλητής")]
    chances, names = language_chances([text.encode() for text in texts])
    for text, row in zip(texts, chances, strict=True):
        assert (names[row.argmax()], pytest.approx(row.max(), abs=0.01)) == reference.classify(text)


def test_word_list_entries_match_whole_words_unless_starred():
    matcher = Matcher.of({"credit": ["loan", "hypothé*", "*versicherung", "no fee"]})
    texts = pl.Series(["Sloane Square loans", "A LOAN, no-fee!", "hypotheek", "Kfz-Autoversicherung"])
    assert matcher.counts(matcher.matches(folded(texts)), 4).ravel().tolist() == [0, 2, 1, 1]


def test_a_study_adds_to_a_word_list_and_takes_from_it(tmp_path):
    saved(tmp_path / "Employment.txt", "# ours\r\nGaffer wanted; -now hiring\r\n".encode("utf-16"))
    shipped, own = read_word_lists()["employment"], read_word_lists(tmp_path)["employment"]
    assert ({*own} - {*shipped}, {*shipped} - {*own}) == ({"gaffer wanted"}, {"now hiring"})
    saved(tmp_path / "housing.txt", b"fine\nto*let\n")
    with pytest.raises(AuditError, match=r"housing\.txt, line 2: 'to\*let'"):
        read_word_lists(tmp_path)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ('mode = "best"', "mode: 'best' is not one of default, "),
        ('model = "rules"', "no setting 'model'"),
        ("mode = 3", "mode: 3 is not text"),
    ],
)
def test_a_wrong_setting_is_named(new_study, section, message):
    saved(new_study.config, f"format = 1\n[classifier]\n{section}\n".encode())
    with pytest.raises(AuditError, match=message):
        classifier_settings(new_study)


def test_scores_count_an_unclear_ad_as_missed():
    rows = [("housing", "housing", 6), ("housing", "unclear", 4), ("other", "housing", 2)]
    confused = pl.DataFrame(rows, schema=["label", "predicted_label", "ads"], orient="row")
    scores = evaluation.scores(confused.with_columns(split=pl.lit("test"), language=pl.lit("en")))
    assert scores.filter(label="housing").select("precision", "recall", "f1").row(0) == (0.75, 0.6, 0.666667)
    assert scores.filter(label="credit").select("precision", "recall", "f1").row(0) == (None, None, None)


def test_every_job_family_has_an_isco_group():
    assert set(FAMILY_CODES) == set(JOB_FAMILIES.values())


def test_the_classify_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [
        {"id": 7, "text": f"{JOB} $25-$30 per hour. Native English speakers only."},
        {"ID": "b", "Text": "This ad ran without a required disclaimer.", "page_name": None},
    ]
    result = CliRunner().invoke(main, ["classify", "-"], input=as_lines(lines))
    job, removed = map(json.loads, result.stdout.splitlines())
    assert (job["id"], job["label"], job["job"]["soc_code"], job["job"]["isco_code"]) == (
        7,
        "employment",
        "53-0000",
        "83",
    )
    assert (job["job"]["occupation"], job["job"]["occupation_phrase"]) == ("truck_driver", "truck drivers")
    assert (job["job"]["pay_lower"], job["job"]["pay_upper"], job["job"]["pay_period"]) == (25, 30, "hour")
    assert [phrase["ground"] for phrase in job["wording"]] == ["origin"]
    assert (removed["id"], removed["label"], removed["subclasses"], removed["confidence"]) == ("b", "unclear", [], None)
    assert list(tmp_path.rglob("*.parquet")) == []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "in.jsonl: it is empty"),
        (b"id,text\n1,x\n", "in.jsonl: it is not JSON lines"),
        (b'{"id": 1, "text": "x"}\n{"id": 2}\n', "in.jsonl, line 2: an ad needs `id` and `text`"),
        (b'{"id": 1, "text": "x"}\n{"id": 2, "text": {}}\n', "in.jsonl, line 2: {} is not text"),
        (b'{"id": 1, "text": "x"}\n{"id": 2, "te', "in.jsonl, line 2: not valid JSON"),
    ],
)
def test_bad_input_to_classify_is_named(data, message):
    with pytest.raises(AuditError) as error:
        read_loose_ads(data, "in.jsonl")
    assert message in str(error.value)


@given(st.lists(st.text("ab c", max_size=14), max_size=4), st.lists(st.text("ab c", max_size=14), max_size=4))
def test_pairs_counted_by_number_equal_those_counted_by_text(learned, texts):
    found = tokens(pl.Series(texts, dtype=pl.String))
    every = Vocabulary.of(with_pairs(tokens(pl.Series(learned, dtype=pl.String)))).terms
    for vocabulary in (Vocabulary(every), Vocabulary(every.gather_every(2, 1))):
        plain = vocabulary.counts(with_pairs(found), len(texts))
        assert (vocabulary.counts_with_pairs(found, len(texts)) != plain).nnz == 0
