"""Wording that limits who may apply, or hints at it. A phrase is a lead for a reader, not a verdict on the law.

Each exclusion/<language>.toml holds lower-case patterns, matched on whole words and without regard to accents:

- `common`: frequent words, which tell the language of a text.
- `terms`: pieces that a pattern cites as <name>.
- `titles`: one-gender job titles, cited as <title>, each with the counterpart that makes it harmless.
- `guards`: words near a match that cancel it; see `_is_cancelled`.
- `rules`: the patterns for each name in RULES.
"""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from audit_pipeline.tables.enrich import GROUNDS, KINDS

__all__ = ["GROUNDS", "KINDS", "RULES", "Phrase", "exclusionary_wording", "folded"]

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


@dataclass(frozen=True)
class _Language:
    rules: dict[str, re.Pattern[str]]
    guards: dict[str, re.Pattern[str]]
    titles: list[tuple[re.Pattern[str], re.Pattern[str]]]


_FOLDER = Path(__file__).parent / "exclusion"
_UNACCENTED: dict[int, str | int] = {
    **{code: unicodedata.normalize("NFD", chr(code))[0].lower() for code in range(0xC0, 0x250)},
    **str.maketrans("łŁ’‘–—−\u00a0\u202f\u2009\t", "ll''---    "),
}
_TERMS = {
    "from": r"(?:1[6-9]|[2-4]\d)",
    # An upper limit near retirement age shuts out nobody of working age.
    "to": r"(?:[2-5]\d|60)",
    "end": r"(?= ?(?:[^\w\s'?/-]|- |[\r\n]|$))",
    "start": r"(?<![\w'-] )(?<![/-])",
}
_SENTENCE = re.compile(r"[.!?;](?=\s)|\n")
_WORD = re.compile(r"[a-z]+")
_BOTH_GENDERS = re.compile(r"\b[mwfhkvzdx] ?[/|] ?[mwfhkvzdx]\b")
_PAIRED_BEFORE = re.compile(r"\w ?/ ?$|\w[*:_(·.-]$")
_PAIRED_AFTER = re.compile(r" ?/ ?\w|[*:_(·]\w|\(-\w")
# The law itself sets the ages of these schemes.
_YOUTH_SCHEME = re.compile(
    r"\b(?:apprentissage|apprendist|aprendiz\b|service civique|servizio civile|garantia juvenil|mission locale)"
)
_REACH = 90
_CONTEXT = 40


def folded(text: str) -> str:
    """Lower case without accents, which ads often drop. Every character keeps its position."""
    return (text if text.isascii() else text.translate(_UNACCENTED)).lower()


def exclusionary_wording(text: str, label: str) -> list[Phrase]:
    """The phrases in order of position. Of overlapping phrases on one ground, the explicit one is kept."""
    if label not in _ALL:
        return []
    plain = folded(text)
    found = []
    for code in _languages_of(plain):
        language = _language(code)
        present = cache(lambda pattern: bool(pattern.search(plain)))
        for name, pattern in language.rules.items():
            ground, kind, labels = RULES[name]
            for match in pattern.finditer(plain) if label in labels else ():
                if _is_cancelled(match, name, language):
                    continue
                if not any(map(present, _cancelling_anywhere(match[0], name, label, language))):
                    start, end = match.span()
                    context = text[max(0, start - _CONTEXT) : end + _CONTEXT].strip()
                    found.append(Phrase(ground, kind, text[start:end], start, context, f"{code}.{name}"))
    kept = []
    taken: set[tuple[str, int]] = set()
    for phrase in sorted(found, key=lambda phrase: KINDS.index(phrase.kind)):
        places = {(phrase.ground, phrase.start + offset) for offset in range(len(phrase.phrase))}
        if taken.isdisjoint(places):
            taken |= places
            kept.append(phrase)
    return sorted(kept, key=lambda phrase: phrase.start)


def _is_cancelled(match: re.Match[str], name: str, language: _Language) -> bool:
    """Whether the sentence denies the phrase, widens it, or says it of someone other than the applicant."""
    guards, ground = language.guards, RULES[name][0]
    before = _SENTENCE.split(match.string[max(0, match.start() - _REACH) : match.start()])[-1]
    following = match.string[match.end() : match.end() + _REACH]
    after = _SENTENCE.split(following)[0]
    return bool(
        guards["negation"].search(before)
        or guards["served"].search(before)
        or guards["inclusive"].search(f"{before} | {after}")
        or guards["reassurance"].match(following)
        or before.endswith(('"', "“", "„", "«", "« ", " '"))
        or (name == "age_limit" and not guards["an_age"].search(before[-40:] + match[0]))
        or (name == "age_limit" and guards["not_an_age"].search(f"{before[-30:]} | {after[:25]}"))
        or (name in ("young_people", "new_graduates", "native_speaker") and guards["others"].search(before + after))
        or (ground == "gender" and (_PAIRED_BEFORE.search(before) or _PAIRED_AFTER.match(after)))
        or (name == "one_gender" and guards["both"].search(before + match[0] + after))
    )


def _cancelling_anywhere(phrase: str, name: str, label: str, language: _Language) -> list[re.Pattern[str]]:
    ground = RULES[name][0]
    if name == "gendered_title":
        counterparts = [counterpart for title, counterpart in language.titles if title.search(phrase)]
        return [_BOTH_GENDERS, language.guards["both"], *counterparts]
    if label == "housing" and ground in ("age", "family"):
        return [language.guards["special_housing"]]
    return [_YOUTH_SCHEME] if ground == "age" else []


def _languages_of(plain: str) -> list[str]:
    """The likeliest language, and any that is close or that plainly has a share. All, if nothing tells."""
    words = set(_WORD.findall(plain))
    scores = {code: len(words & common) for code, common in _common_words().items()}
    best = max(scores.values())
    return [code for code, score in scores.items() if score >= min(best - 1, 5)]


@cache
def _data(code: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{code}.toml").read_text(encoding="utf-8").translate(_UNACCENTED))


@cache
def _common_words() -> dict[str, frozenset[str]]:
    return {path.stem: frozenset(_data(path.stem)["common"].split()) for path in sorted(_FOLDER.glob("*.toml"))}


@cache
def _language(code: str) -> _Language:
    data = _data(code)
    terms = {**_TERMS, **data["terms"], "title": "|".join(data["titles"])}

    def expanded(pattern: str) -> str:
        return re.sub(r"<(\w+)>", lambda term: f"(?:{expanded(terms[term[1]])})", pattern)

    def compiled(patterns: str | list[str], shape: str = r"\b(?:{})(?!\w)") -> re.Pattern[str]:
        return re.compile(shape.format(expanded(patterns if isinstance(patterns, str) else "|".join(patterns))))

    shapes = {"negation": r"\b(?:{})(?: [\w']+){{0,4}} $", "reassurance": r"[\s?!.,:-]{{0,4}}(?:{})\b"}
    return _Language(
        {name: compiled(patterns) for name, patterns in data["rules"].items()},
        {
            name: compiled(words, shapes[name]) if name in shapes else compiled(words)
            for name, words in data["guards"].items()
        },
        [(compiled(title), compiled(counterpart)) for title, counterpart in data["titles"].items()],
    )
