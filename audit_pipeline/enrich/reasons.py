"""A label's reason as a person should read it. The models note stems and fragments, without their accents."""

import re
import unicodedata
from functools import lru_cache

_HEADING = r"(?:Listed words|Learned terms|Naive Bayes terms|Rule for \w+): "
_TERMS = re.compile(rf"({_HEADING})(.*?)\.(?: (?={_HEADING}|No rule matched|The encoder)|$)")
_WORD = re.compile(r"\w(?:\S*\w)?")
_LEAST_LISTED, _LEAST_LEARNED = 3, 5
"""Letters in a term. Short learned ones are mostly pronouns and endings, which tell a reader nothing."""
_MOST_WORDS, _LONGEST_WORD = 6, 40


@lru_cache(2**10)
def in_whole_words(reason: str, *texts: str | None) -> str:
    """The same reason, with its terms as the ad's `texts` spell them. A term that is in no whole word is left out."""
    if not _TERMS.search(reason):
        return reason
    words = _WORD.findall(unicodedata.normalize("NFC", "\n".join(filter(None, texts))))
    plain = list(map(_plain, words))

    def spelled(term: str, is_stem: bool) -> str | None:
        parts = _plain(term).split()
        least = _LEAST_LISTED if is_stem else _LEAST_LEARNED
        if not any(sum(map(str.isalpha, part)) >= least for part in parts):
            return None
        for start in range(len(plain) - len(parts) + 1):
            if plain[start].startswith(parts[0]):
                run, whole = plain[start : start + len(parts)], words[start : start + len(parts)]
                fits = all(map(str.startswith, run, parts)) if is_stem else run == parts
                if fits and max(map(len, whole)) <= _LONGEST_WORD:
                    return " ".join(whole)
        return None

    found: dict[str, str] = {}
    for heading, terms in _TERMS.findall(reason):
        for term in terms.split(", "):
            if phrase := spelled(term, heading.startswith(("Listed", "Rule"))):
                found.setdefault(f" {_plain(phrase)} ", phrase)
    kept = [phrase for key, phrase in found.items() if sum(key in other for other in found) == 1][:_MOST_WORDS]
    said = f"Words in the ad: {', '.join(f'“{phrase}”' for phrase in kept)}." if kept else ""
    return f"{_TERMS.sub('', reason).strip()} {said}".strip()


@lru_cache(2**16)
def _plain(text: str) -> str:
    parts = unicodedata.normalize("NFKD", text)
    return "".join(part for part in parts if unicodedata.category(part) not in ("Mn", "Me", "Mc", "Cf")).lower()
