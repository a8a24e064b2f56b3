"""`[topics.NAME]` in study.toml: sets of ads of the user's own, each found by its terms."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

import polars as pl
from pydantic import field_validator

from audit_pipeline.errors import AuditError
from audit_pipeline.storage.settings import Each, Section, Text, validated
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AD_ID, SUBCLASSES
from audit_pipeline.tables.enrich import WORDS
from audit_pipeline.tables.schema import Column, Table
from audit_pipeline.wording import quoted

AD_TOPICS = Table(
    "ad_topics",
    "enrich",
    "The ads that have a term of one of the study's own topics. One row per ad and topic.",
    ("ad_id", "topic"),
    (AD_ID, Column("topic", "text", "Its name in `[topics.NAME]`.", required=True)),
    lineage={"topic": "WORDS"},
)

_NAME = re.compile(r"\w[\w -]*")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
"""Scripts that put no space between words, so that a term may start or end anywhere in them."""
# What lower case alone leaves unequal: Greek capitals drop their accents, and Turkish has two letters i.
_ALIKE = {"ß": "ss", "i\u0307": "i", "\u00ad": "", **dict(zip("ıςάέήίόύώ\u2019\u2010", "iσαεηιουω'-", strict=True))}


class Topic(Section):
    terms: Each[Text]

    @field_validator("terms")
    @classmethod
    def _words(cls, terms: tuple[str, ...]) -> tuple[str, ...]:
        if not terms:
            raise ValueError('needs at least one, such as ["truck driver"].')
        for term in terms:
            if not any(map(str.isalnum, term)):
                raise ValueError(f"{quoted(term)} has no letter or digit.")
        return terms


def study_topics(study: Study) -> dict[str, tuple[str, ...]]:
    """Each topic's terms, by its name as written."""
    written = study.settings().get("topics", {}) if study.config.exists() else {}
    if not isinstance(written, dict) or not all(isinstance(topic, dict) for topic in written.values()):
        raise AuditError(f"{study.config}: each topic must be headed [topics.NAME], with its terms = [...] below.")
    topics: dict[str, tuple[str, ...]] = {}
    for name, topic in sorted(written.items()):
        place = f"{study.config}: [topics.{name}]"
        if not _NAME.fullmatch(name):
            raise AuditError(f"{place} needs a name of letters, digits, spaces, _ and -.")
        if _plain(name) in chain(*SUBCLASSES.values()):
            raise AuditError(f"{place} has the name of a built-in subclass. Choose another, such as my_{_plain(name)}.")
        if _plain(name) in map(_plain, topics):
            raise AuditError(f"{place} has the same name as another topic.")
        topics[name] = validated(Topic, topic, place).terms
    return topics


def ad_topics(ads: pl.DataFrame, topics: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """A term must stand whole within the text, the link title or the link description."""
    texts = ads.select("ad_id", _folded(pl.col(WORDS)))
    found = (
        texts.filter(pl.any_horizontal(pl.col(WORDS).str.contains(_pattern(terms)))).select("ad_id", topic=pl.lit(name))
        for name, terms in topics.items()
    )
    return pl.concat([AD_TOPICS.schema.to_frame(), *found])


def _plain(name: str) -> str:
    return re.sub(r"[ -]", "_", name.lower())


def _folded(text: pl.Expr) -> pl.Expr:
    return text.str.normalize("NFKC").str.to_lowercase().str.replace_many(_ALIKE).str.replace_all(r"\s+", " ")


def _pattern(terms: Sequence[str]) -> str:
    """Matches any of the terms where it is no part of a longer word, but for an added s. A * stands for any letters."""
    term, spaced = _folded(pl.col("term")), rf"[\w--[{_UNSPACED}]]"
    edges = pl.DataFrame({"term": terms}).select(
        literal=term.str.escape_regex().str.replace_all(r"\*", "[^ ]*", literal=True),
        starts=term.str.contains(f"^{spaced}"),
        ends=term.str.contains(f"{spaced}$"),
    )
    # Terms share their boundaries, since each class of letters adds much to the compiled pattern.
    alike, gap = defaultdict(list), rf"[\W_{_UNSPACED}]"
    for literal, starts, ends in edges.iter_rows():
        alike[f"(?:^|{gap})" * starts, f"s?(?:$|{gap})" * ends].append(literal)
    return "|".join(f"{before}(?:{'|'.join(literals)}){after}" for (before, after), literals in alike.items())
