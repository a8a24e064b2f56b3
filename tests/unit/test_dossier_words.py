"""What a dossier makes of the study's notes, of long texts, and of a label's reason. The ads are model-written."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.enrich.reasons import in_whole_words
from audit_pipeline.publish.dossier.rules import rules_of
from audit_pipeline.publish.dossier.words import clipped, excerpt, for_reader, isolated
from audit_pipeline.skew.control import NO_COUNTRY
from audit_pipeline.skew.findings.confirmation import of_one_advertiser

AD = "Hledáme: PRODAVAČ/KA do týmu! Pracovní doba 8:00, stravenky. 🚚"


@pytest.mark.parametrize(
    ("reason", "shown"),
    [
        (
            "Listed words: do tymu, pracovn, pracovni, prodavac. Learned terms: ka, 00, 🚚, stravenky, strav.",
            "Words in the ad: “do týmu”, “Pracovní”, “PRODAVAČ/KA”, “stravenky”.",
        ),
        ("Doubtful: may be employment. Learned terms: ka, sk b.", "Doubtful: may be employment."),
        ("Naive Bayes terms: hledáme, ka. No rule matched.", "No rule matched. Words in the ad: “Hledáme”."),
        ("Rule for employment: pracovn, pracovni doba.", "Words in the ad: “Pracovní doba”."),
        ("Listed words: absent. The encoder reads it as other.", "The encoder reads it as other."),
        ("Labelled by ana on 2026-01-05.", "Labelled by ana on 2026-01-05."),
    ],
)
def test_a_reason_gives_whole_words_of_the_ad_or_none(reason, shown):
    assert in_whole_words(reason, AD, None) == shown == in_whole_words(shown, AD)


@given(st.lists(st.text("abcé/", min_size=1, max_size=9), min_size=1), st.integers(0, 3), st.integers(1, 9))
def test_no_piece_of_a_word_is_given_as_a_word(words, start, length):
    pieces = ", ".join(word[start : start + length] for word in words)
    shown = in_whole_words(f"Listed words: {pieces}. Learned terms: {pieces}.", " ".join(words))
    assert set(re.findall("“(.*?)”", shown)) <= {word.strip("/") for word in words}


@pytest.mark.parametrize(
    ("note", "kept"),
    [
        (NO_COUNTRY, "The source names no country, so there is no baseline."),
        (of_one_advertiser([{"is_confirmed": False}]).note, "Its label is not confirmed."),
        (
            "That proves no one owner: see the table `shared_payers`. It is small.",
            "That proves no one owner. It is small.",
        ),
        ("It is unchecked. Label a blind sample: `adaudit review --sample 200`.", "It is unchecked."),
        ("It needs two queries, made with `adaudit collect`.", "It needs two queries."),
        ("Set 3 advertisers beside 2.5 others", "Set 3 advertisers beside 2.5 others."),
        (None, ""),
    ],
)
def test_a_note_keeps_its_facts_and_loses_its_instructions(note, kept):
    assert for_reader(note) == kept


def test_a_cut_is_marked_and_falls_between_words():
    assert (clipped("one two three", 13), clipped("one two three", 12)) == ("one two three", "one two […]")
    assert clipped("招聘卡车司机", 6) == "招聘卡 […]"
    assert excerpt("a\n\n" * 12) == "\n".join("a" * 11) + " […]"


def test_a_right_to_left_name_is_set_apart_and_markup_stays_text():
    assert isolated("“<b>” and “הובלות 24” ran") == "“&lt;b&gt;” and “<bdi>הובלות 24</bdi>” ran"


def test_a_policy_with_a_version_for_each_country_is_one_rule():
    policy = "Meta's special ad category policy"
    (rule,) = rules_of([{"rules": [policy], "country": country} for country in ("US", "NL", "LT", "NL")])
    assert (len(rule.findings), [countries for _, countries in rule.versions]) == (4, [["US"], ["NL", "LT"]])
