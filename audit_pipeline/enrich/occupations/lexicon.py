"""The job titles of titles/<language>.toml, and how they are found among a text's words.

A file holds:

- `endings`: what may follow a stem, for either gender, number and the usual cases.
- `fillers`: small words that may stand within a title, as "de" does in "chauffeur de bus".
- `hiring`: words that show a nearby title to be on offer.
- `mentioning`: words, such as "our", which show that the title after them is not.
- `employer`: words, such as "is hiring" or "Ltd", which show that the title before them names the employer.
- `titles`: under each named occupation or sub-major group, its titles. Those under `driver` are of group 83, and give
  way to a more exact title. Those under `other` are jobs of no certain group, and `no_job` are phrases that only look
  like a title.

A title is a row of stems, matched without regard to case or accents. `a|b` is either stem, `*a` may be the end of a
compound, `a*` takes any ending and `a.` takes none. Where titles overlap, the longest wins.
"""

import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from audit_pipeline.enrich.vocabulary import folded

_FOLDER = Path(__file__).parent / "titles"
_WORDS_CACHED = 2**16


@lru_cache(maxsize=_WORDS_CACHED)
def plain(word: str) -> str:
    """Also reads the bold and italic letters of Unicode, in which ads often set their headline."""
    return folded(unicodedata.normalize("NFKC", word)).replace("ß", "ss")


@dataclass(frozen=True)
class Match:
    """A title that takes the words from `start` up to `end`."""

    kind: str
    start: int
    end: int
    letters: int


class Lexicon:
    def __init__(self, path: Path) -> None:
        data = tomllib.loads(path.read_text(encoding="utf-8"))
        self.endings = frozenset(["", *plain(data["endings"]).split()])
        self.fillers = frozenset(plain(data["fillers"]).split())
        self._hiring, self._mentioning = (_word_list(data[name]) for name in ("hiring", "mentioning"))
        self._employer = [plain(phrase).split() for phrase in data["employer"]]
        self.kinds = frozenset(data["titles"])
        self._stems: set[str] = set()
        self._by_first_stem: dict[str, list[tuple[str, list[frozenset[str]]]]] = defaultdict(list)
        for kind, titles in data["titles"].items():
            for title in titles:
                first, *rest = words = [frozenset(word.split("|")) for word in plain(title).split()]
                self._stems.update(*words)
                for stem in sorted(first):
                    self._by_first_stem[stem].append((kind, rest))
        self._beginnings = tuple(stem[:-1] for stem in sorted(self._stems) if stem[0] != "*" and stem[-1] == "*")
        self._ends = tuple(stem[1:] for stem in sorted(self._stems) if stem[0] == "*" and stem[-1] != "*")
        self._middles = tuple(stem[1:-1] for stem in sorted(self._stems) if stem[0] == stem[-1] == "*")
        self._longest_ending = max(map(len, self.endings))

    def is_hiring(self, word: str) -> bool:
        return word in self._hiring[0] or word.startswith(self._hiring[1])

    def is_mentioning(self, word: str) -> bool:
        return word in self._mentioning[0] or word.startswith(self._mentioning[1])

    def follows_employer(self, words: list[str]) -> bool:
        return any(words[: len(phrase)] == phrase for phrase in self._employer)

    def stems(self, word: str) -> Iterator[str]:
        """The stems that a word is a form of."""
        forms = [f"{word}.", *(f"*{middle}*" for middle in self._middles if middle in word)]
        if word.startswith(self._beginnings):
            forms += [f"{beginning}*" for beginning in self._beginnings if word.startswith(beginning)]
        for cut in range(max(len(word) - self._longest_ending, 1), len(word) + 1):
            if word[cut:] in self.endings:
                forms.append(stem := word[:cut])
                if stem.endswith(self._ends):
                    forms += [f"*{end}" for end in self._ends if stem.endswith(end)]
        return filter(self._stems.__contains__, forms)

    def may_have_title(self, words: Sequence[str]) -> bool:
        return any(stem in self._by_first_stem for word in words for stem in _stems(self, word))

    def matches(self, words: Sequence[str]) -> Iterator[Match]:
        """Every title among these plain words, overlapping or not."""
        stems = [_stems(self, word) for word in words]
        for start, first_stems in enumerate(stems):
            for stem in first_stems:
                for kind, rest in self._by_first_stem.get(stem, ()):
                    end, letters = start + 1, len(stem.strip("*."))
                    for wanted in rest:
                        while end < len(words) and words[end] in self.fillers and wanted.isdisjoint(stems[end]):
                            end += 1
                        if end == len(words) or wanted.isdisjoint(stems[end]):
                            break
                        end, letters = end + 1, letters + len(words[end])
                    else:
                        yield Match(kind, start, end, letters)


@lru_cache(maxsize=4 * _WORDS_CACHED)
def _stems(language: Lexicon, word: str) -> tuple[str, ...]:
    return tuple(language.stems(word))


def _word_list(words: list[str]) -> tuple[frozenset[str], tuple[str, ...]]:
    """Whole words, and beginnings of words."""
    words = [plain(word) for word in words]
    return frozenset(words), tuple(word[:-1] for word in words if word.endswith("*"))


@cache
def languages() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in _FOLDER.glob("*.toml")))


@cache
def lexicon(language: str) -> Lexicon:
    return Lexicon(_FOLDER / f"{language}.toml")
