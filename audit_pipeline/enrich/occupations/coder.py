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

_CHARACTERS_READ = 1200
_HEADLINE_WORDS = 10
_LIST_ITEM_WORDS = 6
_OPENING_WORDS = 12
_HIRING_BEFORE, _HIRING_AFTER = 5, 2
_LIST_GAP = 3
_SHARED_LETTERS = 5

_BARE_WORD = re.compile(r"[^\W_]+(?:[\u0300-\u036f]+[^\W_]*)*")
_OTHER_GENDER = (
    "in|innen|r|n|e|es|a|á|as|o|ou|os|ė|ę|ės|ą|ų|ka|ku|ky|čka|čku|ice|ici|ica|ico|ce|ci|yně|yni|kyně|kyni|ă|"
    "se|euse|ne|ère|trice|rice|ess|ster|nő|ка|ки|τρια|ρια|α|η"
)
_WORD = re.compile(
    rf"(?:https?://|www\.|[#@])\S+|(?P<word>{_BARE_WORD.pattern})"
    rf"(?P<both>(?:(?: ?/ ?|[*:·_.-])(?:{_OTHER_GENDER})(?!\w)| ?\((?:{_OTHER_GENDER})\)"
    r"| ?/ ?[-–]\w{1,7}\b| ?\([-–] ?\w{1,7}\))*"
    r"(?: ?[(\[]? ?\b[mwfhvkž] ?[/|] ?[mwfhvkžzn](?: ?[/|] ?[dx])?\b[)\]]?)?)",
    re.IGNORECASE,
)
"""A word, with what opens it to both genders, as in "řidič/ka" or "Koch (m/w/d)". Links and tags are passed over."""
_SENTENCE_END = re.compile(r"[.!?]\s|(?<![:\s])[^\S\n]*\n")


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
    codes = (language, "en") if language and language in languages() else ("en", *languages())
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
        words = [plain(word) for word in _BARE_WORD.findall(sentence)]
        if not any(language.may_have_title(words) for language in lexicons):
            words_before += len(words)
            continue
        tokens = [token for token in _WORD.finditer(sentence) if token["word"]]
        words = [plain(token["word"]) for token in tokens]
        listed_until = -1
        for match, language in _longest(words, lexicons):
            before, after = words[: match.start], words[match.end :]
            is_marked = any(token["both"] for token in tokens[match.start : match.end])
            is_employer = any(each.follows_employer(after) for each in lexicons)
            is_mentioned = not is_marked and (is_employer or any(map(language.is_mentioning, before[-1:])))
            if match.kind == "no_job" or is_mentioned or _is_first_of_pair(match, words):
                continue
            near = [*before[-_HIRING_BEFORE:], *after[:_HIRING_AFTER]]
            is_hiring = any(each.is_hiring(word) for each in lexicons for word in near)
            is_headline = words_before == 0 and len(words) <= _HEADLINE_WORDS
            is_listed = match.start <= listed_until or (not before and len(words) <= _LIST_ITEM_WORDS)
            is_offered = is_marked or is_hiring or is_headline or is_listed
            if is_offered:
                listed_until = match.end + _LIST_GAP
            phrase = sentence[tokens[match.start].start() : tokens[match.end - 1].end()]
            yield _Title(match.kind, phrase, is_offered, words_before + match.start < _OPENING_WORDS)
        words_before += len(words)


def _is_first_of_pair(match: Match, words: Sequence[str]) -> bool:
    """As in "operátor/operátorka výroby", where only the second form has the rest of the title."""
    following = "".join(words[match.end : match.end + 1])
    return match.kind == "other" and following[:_SHARED_LETTERS] == words[match.start][:_SHARED_LETTERS]


def _longest(words: Sequence[str], lexicons: Sequence[Lexicon]) -> list[tuple[Match, Lexicon]]:
    """The titles that no longer one overlaps, in the text's order. In a tie the ad's own language wins."""
    found = [(match, language) for language in lexicons for match in language.matches(words)]
    kept: list[tuple[Match, Lexicon]] = []
    for match, language in sorted(found, key=lambda each: (each[0].start - each[0].end, -each[0].letters)):
        if all(match.end <= other.start or other.end <= match.start for other, _ in kept):
            kept.append((match, language))
    return sorted(kept, key=lambda each: each[0].start)
