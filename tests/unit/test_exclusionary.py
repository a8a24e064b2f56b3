import re
import time
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.enrich.exclusionary import RULES, Phrase, exclusionary_wording
from audit_pipeline.enrich.language import CORPUS_LANGUAGES
from audit_pipeline.enrich.vocabulary import folded, vocabularies
from audit_pipeline.tables.enrich import GROUNDS, KINDS

JOB, HOME, CREDIT = "employment", "housing", "credit"
FLAGGED = [
    (JOB, "Promoters aged 20-35.", "en.age_limit", "aged 20-35"),
    (HOME, "Ideal for young professionals", "en.young_people", "young professionals"),
    (JOB, "We want new graduates", "en.new_graduates", "new graduates"),
    (JOB, "WAITRESS WANTED", "en.gendered_title", "WAITRESS WANTED"),
    (JOB, "Are you quick on your feet?", "en.able_bodied", "quick on your feet"),
    (JOB, "You must be a native speaker", "en.native_speaker", "native speaker"),
    (HOME, "No pets, no children.", "en.no_children", "no children"),
    (CREDIT, "Loans for men only.", "en.one_gender", "men only"),
    (JOB, "Du bist zwischen 20 und 35 Jahre alt.", "de.age_limit", "Du bist zwischen 20 und 35 Jahre alt"),
    (JOB, "Sekretärin gesucht", "de.gendered_title", "Sekretärin gesucht"),
    (HOME, "Keine Ausländer!", "de.nationality", "Keine Ausländer"),
    (JOB, "Nous recherchons une serveuse", "fr.gendered_title", "recherchons une serveuse"),
    (HOME, "Pour couple sans enfants", "fr.no_children", "couple sans enfants"),
    (JOB, "Edad: 20 a 35 años", "es.age_limit", "Edad: 20 a 35 años"),
    (HOME, "Habitación, solo chicas.", "es.one_gender", "solo chicas"),
    (HOME, "Affitto bilocale, no stranieri.", "it.nationality", "no stranieri"),
    (JOB, "Je bent niet ouder dan 30", "nl.age_limit", "Je bent niet ouder dan 30"),
    (JOB, "Zatrudnimy kelnerkę", "pl.gendered_title", "Zatrudnimy kelnerkę"),
    (JOB, "Nabizime mlady kolektiv", "cs.young_team", "mlady kolektiv"),
    (HOME, "Não aceitamos crianças", "pt.no_children", "Não aceitamos crianças"),
    (JOB, "Vârsta maximă 40 de ani", "ro.age_limit", "Vârsta maximă 40 de ani"),
    (JOB, "Du har svenska som modersmål", "sv.native_speaker", "svenska som modersmål"),
]
HARMLESS = {
    JOB: [
        "Must be aged 18+",
        "Drivers aged 21-65",
        "Recent graduates or retirees, regardless of age",
        "You don't need to be a native speaker",
        "Non-native speakers can apply",
        "Native speaker? Not a problem if you aren't.",
        "Hiring a waiter/waitress",
        "Hiring a waitress or waiter",
        "Hiring male and female guards",
        "Care for young adults aged 18-25",
        "Teach at our women-only gym",
        "Not for men only!",
        "Hiring a handyman",
        "You think quick on your feet",
        "New grads welcome",
        "Wir suchen eine Verkäuferin (m/w/d)",
        "Verkäufer/-in gesucht, Kellner*in gesucht",
        "Wir suchen einen Verkäufer",
        "Du betreust Menschen im Alter von 18 bis 30 Jahren",
        "Nous recherchons une vendeuse H/F",
        "Apprentissage. Tu as entre 16 et 29 ans ?",
        "Buscamos camarera/o",
        "Cercasi commessa, ambosessi",
        "Pas afgestudeerd of ervaren, je bent welkom",
        "Zatrudnimy kelnerkę lub kelnera",
        "Hledáme asistentku (m/ž)",
        "Hledáme muže i ženy",
        "Vaga também para recém-formados",
        "Angajăm femei și bărbați",
        "Vi söker servitris eller servitör",
    ],
    HOME: [
        "Children welcome",
        "No kids? No problem",
        "No kids, no problem!",
        "Senior community. Adults only.",
        "Student rooms, ages 18-25",
        "For young professionals and families",
        'An ad that says "no children" breaks the rules',
        "Quick on your feet? View it today",
        "Financia tu piso de 20 a 30 años",
        "Mutuo dai 20 ai 30 anni",
        "Your host: Inga Barn. We are looking for you",
    ],
    CREDIT: ["Borrowers aged 21-60", "Loans for young professionals"],
    "other": ["Women only."],
}
CASES = tomllib.loads(Path(__file__).with_name("exclusionary_cases.toml").read_text(encoding="utf-8"))
PIECES = ["İ", "Σ", "ß", "🙂", " ", "\n", ". ", "no ", "/", *(row[1] for row in FLAGGED)]


@pytest.mark.parametrize(("label", "text", "rule", "phrase"), FLAGGED)
def test_flagged(label, text, rule, phrase):
    assert [(found.rule, found.phrase) for found in exclusionary_wording(text, label)] == [(rule, phrase)]


@pytest.mark.parametrize(("label", "text"), [(label, text) for label, texts in HARMLESS.items() for text in texts])
def test_harmless(label, text):
    assert exclusionary_wording(text, label) == []


@pytest.mark.parametrize("code", CORPUS_LANGUAGES)
def test_hits_and_near_misses_in_each_language(code):
    wrong = []
    for name, cases in CASES[code].items():
        for case in cases.strip().splitlines():
            label = HOME if case.startswith("home: ") else JOB
            marked = case.removeprefix("home: ").replace("¶", "\n")
            found = exclusionary_wording(re.sub(r"[\[\]]", "", marked), label)
            # A phrase that two languages share may be laid to either.
            seen = [(phrase.rule.partition(".")[2], phrase.phrase) for phrase in found]
            if seen != [(name, phrase) for phrase in re.findall(r"\[(.+?)\]", marked)]:
                wrong.append((case, seen))
    assert wrong == []


def test_every_language_has_the_rules_and_their_guards():
    assert [language.code for language in vocabularies()] == sorted(CORPUS_LANGUAGES)
    for language in vocabularies():
        assert {"race", "nationality", "one_gender", "no_children"} <= set(language.rules) <= set(RULES)
        assert {"age_limit", "race", "nationality", "harmless"} <= set(CASES[language.code])


def test_folding_keeps_every_position():
    assert folded("ΈΩΣ Ετών ϊ ς Ħ đ Ø Й İ") == "εωσ ετων ι σ h d o и i"
    letters = "".join(map(chr, range(0x2200)))
    assert len(folded(letters)) == len(letters)


def test_phrases_come_in_order_with_their_place():
    text = "İ Young professionals. No kids."
    assert exclusionary_wording(text, HOME) == [
        Phrase("age", "proxy", "Young professionals", 2, text, "en.young_people"),
        Phrase("family", "explicit", "No kids", 23, text, "en.no_children"),
    ]


@given(st.text() | st.lists(st.sampled_from(PIECES)).map(" ".join), st.sampled_from([JOB, HOME, CREDIT]))
def test_quotes_are_verbatim(text, label):
    for found in exclusionary_wording(text, label):
        assert text[found.start : found.start + len(found.phrase)] == found.phrase
        assert found.phrase in found.context and found.context in text
        assert found.ground in GROUNDS and found.kind in KINDS


@pytest.mark.parametrize("piece", ["a", " ", "the waitress wanted for you ", "we are hiring 20 of them. "])
def test_a_long_text_takes_little_time(piece):
    started = time.process_time()
    exclusionary_wording(piece * (50_000 // len(piece)), JOB)
    assert time.process_time() - started < 2
