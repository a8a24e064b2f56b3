"""Which occupation a job ad offers. Precision comes first: an ad that leaves doubt gets none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from audit_pipeline.enrich.occupations.catalogue import OCCUPATIONS, SUB_MAJOR_GROUPS
from audit_pipeline.enrich.occupations.lexicon import Lexicon, Match, languages, lexicon, plain

_GROUP_OF = {
    **{code: code for code in SUB_MAJOR_GROUPS},
    **{name: occupation.sub_major for name, occupation in OCCUPATIONS.items()},
    "driver": "83",
    "other": None,
}
_ALSO_READ_AS = {"cs": ("sk",), "sk": ("cs",)}
"""Short texts in these languages are often taken for each other."""

_CHARACTERS_READ = 1500
_HEADLINE_WORDS = 8
_OPENING_WORDS = 12
_HIRING_BEFORE, _HIRING_AFTER = 6, 2

_LETTERS = r"(?:[^\W\d_]|[\u0300-\u036f])+"
_OTHER_GENDER = (
    "in|innen|r|n|e|es|a|as|o|os|ė|ę|ės|ą|ų|ka|ku|ky|čka|čku|ice|ici|ica|ico|ce|ci|yně|yni|kyně|kyni|ă|"
    "se|euse|ne|ère|trice|rice|ess|ster|nő|ка|ки|τρια|ρια|α|η"
)
_WORD = re.compile(
    rf"(?:https?://|www\.|[#@])\S+|(?P<word>{_LETTERS}|\d+)"
    rf"(?P<both>(?:(?: ?[/(] ?[-–]? ?|[*:·_.-])(?:{_OTHER_GENDER})(?!\w)\)?)+"
    r"| ?[(\[]? ?\b[mwfhvkž] ?[/|] ?[mwfhvkžzn](?: ?[/|] ?[dx])?\b[)\]]?)?",
    re.IGNORECASE,
)
"""A word, with what opens it to both genders, as in "řidič/ka" or "Koch (m/w/d)". Links and tags are passed over."""
_SENTENCE_END = re.compile(r"[.!?]\s|(?<![:\s])\s*\n")


@dataclass(frozen=True)
class Coding:
    occupation: str | None = None
    isco_sub_major: str | None = None
    occupation_phrase: str | None = None


@dataclass(frozen=True)
class _Title:
    kind: str
    phrase: str
    is_offered: bool
    """Whether the words around it, or its place in a headline, show that it is the job on offer."""
    is_in_opening: bool


def code_ad(text: str | None, title: str | None, language: str | None) -> Coding:
    """From the body and the link title alone. Where the language is unknown, every language's titles are tried."""
    codes = (language, *_ALSO_READ_AS.get(language, ()), "en") if language in languages() else languages()
    lexicons = [lexicon(code) for code in dict.fromkeys(codes)]
    found = [each for part in (title, text) if part for each in _titles(part[:_CHARACTERS_READ], lexicons)]
    return _common([each for each in found if each.is_offered] or [each for each in found if each.is_in_opening])


def code_title(title: str) -> Coding:
    """From a job's title in English, or the catalogue's own name for it."""
    name = "_".join(title.lower().split())
    if name in OCCUPATIONS:
        return Coding(name, OCCUPATIONS[name].sub_major, title)
    return _common(list(_titles(title, [lexicon("en")])))


def _common(titles: Sequence[_Title]) -> Coding:
    """What all the titles share: an occupation, only a group, or nothing."""
    groups = {_GROUP_OF[title.kind] for title in titles}
    if len(groups) != 1 or None in groups:
        return Coding()
    first, *others = [title for title in titles if title.kind != "driver"] or titles
    is_named = first.kind in OCCUPATIONS and all(title.kind == first.kind for title in others)
    return Coding(first.kind if is_named else None, groups.pop(), first.phrase)


def _titles(text: str, lexicons: Sequence[Lexicon]) -> Iterator[_Title]:
    words_before = 0
    for sentence in _SENTENCE_END.split(text):
        tokens = [token for token in _WORD.finditer(sentence) if token["word"]]
        words = [plain(token["word"]) for token in tokens]
        for match, language in _longest(words, lexicons):
            before, after = words[: match.start], words[match.end :]
            is_marked = any(token["both"] for token in tokens[match.start : match.end])
            is_mentioned = not is_marked and any(map(language.is_mentioning, before[-1:]))
            if match.kind == "no_job" or is_mentioned:
                continue
            near = [*before[-_HIRING_BEFORE:], *after[:_HIRING_AFTER]]
            is_hiring = any(each.is_hiring(word) for each in lexicons for word in near)
            is_headline = words_before == 0 and len(words) <= _HEADLINE_WORDS
            phrase = sentence[tokens[match.start].start() : tokens[match.end - 1].end()]
            is_in_opening = words_before + match.start < _OPENING_WORDS
            yield _Title(match.kind, phrase, is_marked or is_hiring or is_headline, is_in_opening)
        words_before += len(words)


def _longest(words: Sequence[str], lexicons: Sequence[Lexicon]) -> list[tuple[Match, Lexicon]]:
    """The titles that no longer one overlaps, in the text's order. In a tie the ad's own language wins."""
    found = [(match, language) for language in lexicons for match in language.matches(words)]
    kept: list[tuple[Match, Lexicon]] = []
    for match, language in sorted(found, key=lambda each: (each[0].start - each[0].end, -each[0].letters)):
        if all(match.end <= other.start or other.end <= match.start for other, _ in kept):
            kept.append((match, language))
    return sorted(kept, key=lambda each: each[0].start)
