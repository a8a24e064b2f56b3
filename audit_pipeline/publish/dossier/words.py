"""The study's own sentences, made fit for a reader who does not have the tool, and for a page of fixed size."""

import math
import re
from collections.abc import Iterable
from unicodedata import east_asian_width

from markupsafe import Markup, escape

from audit_pipeline.publish.report.cell_references import Cells
from audit_pipeline.publish.report.headline import headline

_LONGEST_NAME = 60
_OPERATING = re.compile(r"`|(?<!\w)--[a-z]|study\.toml|\b[Ss]ee the table\b")
_ORDER = re.compile(r"(?:Draw|Give|Import|Label|Name|Run|See|Set|Use)\b")
_BETWEEN_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z\d])")
_COLUMN = re.compile(r" \(\w+\.\w+\)")
_LONGEST_SENTENCE, _FULL_PAGES = 760, 5_500
_LINE_WIDTH, _EXCERPT_LINES = 40, 11


def for_reader(note: str | None) -> str:
    """Without the sentences and closing clauses that tell a user what to run. `note` must quote no ad."""
    kept = []
    for sentence in _BETWEEN_SENTENCES.split(_COLUMN.sub("", note or "")):
        if advice := _OPERATING.search(sentence):
            fact = re.match(r"(.*)[:,;] ", sentence[: advice.start()])
            kept += [f"{fact[1]}."] if fact and not _ORDER.match(sentence) else []
        elif sentence:
            kept.append(sentence[0].upper() + sentence[1:].removesuffix(".") + ".")
    return " ".join(kept)


def distinct_notes(rows: Iterable[Cells]) -> str:
    sentences = (sentence for row in rows for sentence in _BETWEEN_SENTENCES.split(for_reader(row["note"])))
    return " ".join(dict.fromkeys(sentences)).strip()


def caveat(finding: Cells) -> str:
    """Without its rules and its dismissal, each of which has a place of its own."""
    text = finding["caveat"].removeprefix(_dismissal(finding))
    rules = "; and on ".join(finding["rules"])
    return for_reader(text.replace(f" It claims no breach, and bears on {rules}.", " It claims no breach."))


def _dismissal(finding: Cells) -> str:
    if finding["dismissed_at"] is None:
        return ""
    before, note, _ = finding["caveat"].partition(f", with the note “{finding['dismissal_note']}”. ")
    return str(before + note)


def short_headline(finding: Cells) -> str:
    return headline(finding | {"page_name": finding["page_name"] and clipped(finding["page_name"])})


def short_sentence(finding: Cells) -> str:
    """With long names cut. One that is still too long is left to the annex, since its end may hold a proviso."""
    sentence = re.sub("(?<=“)[^”]+", lambda name: clipped(name[0]), finding["sentence"])
    return sentence if _width(sentence) <= _LONGEST_SENTENCE else ""


def excerpt(text: str) -> str:
    """The start of an ad's text, without its blank lines."""
    kept: list[str] = []
    left = _EXCERPT_LINES
    for line in filter(None, map(str.strip, text.splitlines())):
        if left <= 0:
            return "\n".join(kept).removesuffix(" […]") + " […]"
        kept.append(clipped(line, left * _LINE_WIDTH))
        left -= math.ceil(_width(line) / _LINE_WIDTH)
    return "\n".join(kept)


def is_crowded(pages: Markup) -> bool:
    """Whether the first two pages hold so much that they need smaller type."""
    return _width(pages.striptags()) > _FULL_PAGES


def clipped(text: str, width: int = _LONGEST_NAME) -> str:
    """Cut between words where there are any, and marked as cut."""
    if _width(text[: width + 1]) <= width:
        return text
    start = text[:width]
    while _width(start) > width:
        start = start[:-1]
    return re.sub(r"(?<=\S)\s+\S{0,30}$", "", start) + " […]"


def _width(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def isolated(sentence: str) -> Markup:
    """Keeps a right-to-left name in quotation marks from reordering the words and figures around it."""
    return Markup(re.sub("“([^”]*[^”\x00-\u058f][^”]*)”", r"“<bdi>\1</bdi>”", str(escape(sentence))))
