"""What a person is asked to label: an ad's text, read from the database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from audit_pipeline.enrich.corrections import Correction
from audit_pipeline.publish.query import open_database
from audit_pipeline.storage.study import Study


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
    hints: Hints | None

    def corrected(self, label: str, subclasses: Iterable[str], sample_id: str | None) -> Correction:
        kinds = tuple(sorted(set(subclasses)))
        return Correction(
            self.ad_id, label, kinds, self.text, self.link_title, self.link_description, self.page_name, sample_id
        )


_ITEM_COLUMNS = [field.name for field in fields(Item) if field.name != "hints"]
_HINT_COLUMNS = [field.name for field in fields(Hints)]

_ADS_WITH_TEXT = """
    SELECT ad_labels.*, page_name, text, link_title, link_description, is_synthetic, library_url, ads
    FROM ad_labels JOIN ads USING (ad_id)
    JOIN (SELECT text_sha256, count(*) AS ads FROM ad_labels GROUP BY ALL) USING (text_sha256)
"""


def select_ads(study: Study, columns: Sequence[str], clauses: str, *values: object) -> list[tuple[Any, ...]]:
    """Rows for the ads that have text. The database is closed again on return."""
    with open_database(study) as database:
        return database.execute(f"SELECT {', '.join(columns)} FROM ({_ADS_WITH_TEXT}) {clauses}", values).fetchall()


def select_items(study: Study, clauses: str, *values: object) -> list[Item]:
    return [
        Item(**dict(zip(_ITEM_COLUMNS, row, strict=False)), hints=Hints(*row[len(_ITEM_COLUMNS) :]))
        for row in select_ads(study, [*_ITEM_COLUMNS, *_HINT_COLUMNS], clauses, *values)
    ]
