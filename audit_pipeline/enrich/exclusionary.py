"""Wording that limits who may apply, or hints at it. A phrase is a lead for a reader, not a verdict on the law.

The patterns are in exclusion/<language>.toml, whose format vocabulary.py describes.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from audit_pipeline.enrich.age_limits import age_phrases, age_words, is_another_age, limits_applicant, speaks_of_age
from audit_pipeline.enrich.vocabulary import Vocabulary, folded, language_scores
from audit_pipeline.tables.enrich import KINDS

_JOBS = ("employment",)
_JOBS_AND_HOMES = ("employment", "housing")
_ALL = ("employment", "housing", "credit")
# Ground, kind and labels. Lenders' age limits are routine terms of eligibility, so no age rule covers credit.
RULES = {
    "age_limit": ("age", "explicit", _JOBS_AND_HOMES),
    "young_people": ("age", "proxy", _JOBS_AND_HOMES),
    "young_team": ("age", "proxy", _JOBS),
    "new_graduates": ("age", "proxy", _JOBS),
    "one_gender": ("gender", "explicit", _ALL),
    "gendered_title": ("gender", "proxy", _JOBS),
    "no_disability": ("disability", "explicit", _ALL),
    "able_bodied": ("disability", "proxy", _JOBS),
    "nationality": ("origin", "explicit", _ALL),
    "race": ("origin", "explicit", _ALL),
    "native_speaker": ("origin", "proxy", _JOBS_AND_HOMES),
    "no_children": ("family", "explicit", _JOBS_AND_HOMES),
    "adults_only": ("family", "explicit", ("housing",)),
    "marital_status": ("family", "explicit", _ALL),
}


@dataclass(frozen=True)
class Phrase:
    ground: str
    kind: str
    phrase: str
    start: int
    context: str
    rule: str


_SENTENCE = re.compile(r"[.!?;](?=\s)|\n")
_BOTH_GENDERS = re.compile(r"\b[mwfhkvzdxnмжαγ] ?[/|] ?[mwfhkvzdxnмжαγ]\b")
_PAIRED_BEFORE = re.compile(r"\w ?/ ?$|\w[*:_(·.-]$")
_PAIRED_AFTER = re.compile(r" ?/ ?-?\w|[*:_(·]\w| ?\(-\w| \(\w{1,3}\)")
# The law itself sets the ages of these schemes.
_YOUTH_SCHEME = re.compile(
    r"\b(?:apprentissage|apprendist|aprendiz\b|service civique|servizio civile|garantia juvenil|mission locale"
    r"|youth guarantee|garanzia giovani|garantia jovem|solidarity corps|freiwillige\w* \w+ jahr|fsj\b)"
)
_REACH = 90
_CONTEXT = 40
# A text of this length has some common word of its language.
_LONG = 1000


def exclusionary_wording(text: str, label: str) -> list[Phrase]:
    """The phrases in order of position. Of overlapping phrases on one ground, the explicit one is kept."""
    if label not in _ALL:
        return []
    plain = folded(text)
    scores = language_scores(plain)
    likeliest = next(iter(scores))
    present = cache(lambda pattern: bool(pattern.search(plain)))
    found = []
    # Related languages share phrases but not guards, so the likelier language's refusal stands.
    refused: dict[tuple[str, int], int] = {}
    for language, name, match in _matches(text, plain, label, scores):
        judges = [language, likeliest] if name == "age_limit" and scores[likeliest] > scores[language] else [language]
        if any(_is_cancelled(match, name, label, judge, present) for judge in judges):
            for place in range(*match.span()):
                refused.setdefault((name, place), scores[language])
        elif name != "age_limit" or limits_applicant(match, label, language):
            found.append((language, name, *match.span()))
    kept = []
    taken: set[tuple[str, int]] = set()
    for language, name, start, end in sorted(found, key=lambda hit: KINDS.index(RULES[hit[1]][1])):
        ground, kind, _ = RULES[name]
        places = {(ground, place) for place in range(start, end)}
        overruled = any(refused.get((name, place), -1) >= scores[language] for place in range(start, end))
        if taken.isdisjoint(places) and not overruled:
            taken |= places
            context = text[max(0, start - _CONTEXT) : end + _CONTEXT].strip()
            kept.append(Phrase(ground, kind, text[start:end], start, context, f"{language.code}.{name}"))
    return sorted(kept, key=lambda phrase: phrase.start)


def _matches(
    text: str, plain: str, label: str, scores: dict[Vocabulary, int]
) -> Iterator[tuple[Vocabulary, str, re.Match[str]]]:
    """In the likeliest language, and any that is close or that plainly has a share. In all, if nothing tells."""
    enough = min(max(scores.values()) - 1, 5)
    if len(plain) > _LONG:
        enough = max(enough, 1)
    near = age_words(plain) if label in RULES["age_limit"][2] else ""
    for language, score in scores.items():
        likely = score >= enough or bool(language.script)
        if near and (likely or speaks_of_age(near, language)):
            yield from ((language, "age_limit", match) for match in age_phrases(text, plain, language))
        for name in language.rules if likely else ():
            if label in RULES[name][2]:
                yield from ((language, name, match) for match in language.find(plain, name))


def _is_cancelled(
    match: re.Match[str], name: str, label: str, language: Vocabulary, present: Callable[[re.Pattern[str]], bool]
) -> bool:
    """Whether the ad denies the phrase, widens it, or says it of someone other than the applicant."""
    ground = RULES[name][0]
    before = _SENTENCE.split(match.string[max(0, match.start() - _REACH) : match.start()])[-1]
    following = match.string[match.end() : match.end() + _REACH]
    after = _SENTENCE.split(following)[0]
    return bool(
        language.pattern(r"\b<negation>(?: [\w']+){0,4} $").search(before)
        or (is_another_age(match, language) if name == "age_limit" else language.has(before, "served"))
        or language.has(f"{before} | {after}", "inclusive")
        or language.pattern(r"[\s?!.,:-]{0,4}<reassurance>\b").match(following)
        or before.endswith(('"', "“", "„", "«", "« ", " '"))
        or (name in ("young_people", "new_graduates", "native_speaker") and language.has(before + after, "others"))
        or (ground == "gender" and (_PAIRED_BEFORE.search(before) or _PAIRED_AFTER.match(after)))
        or (name == "one_gender" and language.has(before + match[0] + after, "both"))
        or any(map(present, _cancelling_anywhere(match[0], name, label, language)))
    )


def _cancelling_anywhere(phrase: str, name: str, label: str, language: Vocabulary) -> list[re.Pattern[str]]:
    ground = RULES[name][0]
    if name == "gendered_title":
        pairs = language.titles.items()
        counterparts = [language.words(other) for title, other in pairs if language.words(title).search(phrase)]
        return [_BOTH_GENDERS, language.words("<both>"), *counterparts]
    if label == "housing" and ground in ("age", "family"):
        return [language.words("<special_housing>")]
    return [_YOUTH_SCHEME] if ground == "age" else []
