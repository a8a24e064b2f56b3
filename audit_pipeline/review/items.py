"""What a person is asked to label: an ad's text, read from the database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from audit_pipeline.enrich.corrections import Correction
from audit_pipeline.enrich.reasons import in_whole_words
from audit_pipeline.publish.query import open_database
from audit_pipeline.storage.study import Study

Selection = Literal["lead", "possible_lead", "left_over", "sought", "earlier_selection"]


@dataclass(frozen=True, slots=True)
class Hints:
    """All that could sway a person, and that a blind sample therefore leaves out."""

    label: str
    subclasses: list[str]
    suggested_label: str | None
    is_doubtful: bool
    confidence: float | None
    reason: str
    declared_categories: list[str]
    library_url: str | None
    """The Ad Library's page shows the declared category and the audience."""


@dataclass(frozen=True, slots=True)
class Item:
    ad_id: str
    text_sha256: str
    ads: int
    """How many ads have this text."""
    page_name: str | None
    text: str | None
    link_title: str | None
    link_description: str | None
    is_synthetic: bool
    gloss: str | None
    """What a language model says that it means in English."""
    hints: Hints | None
    selection: Selection | None = "sought"
    """Why it is read. None only where no audience, targeting or lead can have had a part in that."""

    def corrected(self, label: str, subclasses: Iterable[str], sample_id: str | None) -> Correction:
        kinds = tuple(sorted(set(subclasses)))
        return Correction(
            self.ad_id, label, kinds, self.text, self.link_title, self.link_description, self.page_name, sample_id
        )


_ITEM_COLUMNS = [field.name for field in fields(Item) if field.name not in ("hints", "selection")]
_HINT_COLUMNS = [field.name for field in fields(Hints)]

_ADS_WITH_TEXT = """
    SELECT ad_labels.*, page_id, page_name, text, link_title, link_description, is_synthetic, library_url, ads, gloss
    FROM ad_labels JOIN ads USING (ad_id)
    JOIN (SELECT text_sha256, count(*) AS ads FROM ad_labels GROUP BY ALL) USING (text_sha256)
    LEFT JOIN (SELECT text_sha256, arg_max(gloss, correction_number) AS gloss FROM corrections GROUP BY ALL)
        USING (text_sha256)
"""


def select_ads(study: Study, columns: Sequence[str], clauses: str, *values: object) -> list[tuple[Any, ...]]:
    """Rows for the ads that have text. The database is closed again on return."""
    with open_database(study) as database:
        return database.execute(f"SELECT {', '.join(columns)} FROM ({_ADS_WITH_TEXT}) {clauses}", values).fetchall()


def select_items(study: Study, clauses: str, *values: object) -> list[Item]:
    items = []
    for row in select_ads(study, [*_ITEM_COLUMNS, *_HINT_COLUMNS], clauses, *values):
        ad, hints = dict(zip(_ITEM_COLUMNS, row, strict=False)), Hints(*row[len(_ITEM_COLUMNS) :])
        reason = in_whole_words(hints.reason, ad["text"], ad["link_title"], ad["link_description"])
        items.append(Item(**ad, hints=replace(hints, reason=reason)))
    return items


def items_of_ads(study: Study, ad_ids: Sequence[str]) -> list[Item]:
    """In that order, but for those that the study lacks."""
    found = {item.ad_id: item for item in select_items(study, "WHERE ad_id IN (SELECT unnest($1::TEXT[]))", ad_ids)}
    return [found[ad_id] for ad_id in ad_ids if ad_id in found]


def items_of_texts(study: Study, texts: Sequence[str], preferred: Sequence[str] = ()) -> list[Item]:
    """In that order, but for those that the study lacks. A text is shown through a `preferred` ad if one has it."""
    items = select_items(
        study,
        "WHERE text_sha256 IN (SELECT unnest($1::TEXT[])) QUALIFY row_number() "
        "OVER (PARTITION BY text_sha256 ORDER BY ad_id IN (SELECT unnest($2::TEXT[])) DESC, ad_id) = 1",
        list(texts),
        list(preferred),
    )
    found = {item.text_sha256: item for item in items}
    return [found[text] for text in texts if text in found]
