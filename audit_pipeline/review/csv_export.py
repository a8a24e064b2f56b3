"""Writes items as a CSV file to fill in with a spreadsheet."""

import csv
from collections.abc import Sequence
from pathlib import Path

from audit_pipeline.review.items import Hints, Item
from audit_pipeline.review.keys import row_key
from audit_pipeline.storage.files import written_aside
from audit_pipeline.wording import spreadsheet_text

_COLUMNS = (
    *("key", "ad_id", "correct_label", "subclasses", "reviewer"),
    *("page_name", "text", "link_title", "link_description", "ads", "is_synthetic"),
)
# None is named `label`, which an import would take for a person's.
_HINT_COLUMNS = (
    *("current_label", "current_subclasses", "suggested_label", "is_doubtful"),
    *("confidence", "reason", "declared_categories", "library_url", "gloss"),
)
_LONGEST_CELL = 32_000  # Excel spills a longer one into the next row.


def write_csv(path: Path, items: Sequence[Item], sample_id: str | None) -> None:
    with written_aside(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(_COLUMNS if sample_id else _COLUMNS + _HINT_COLUMNS)
        writer.writerows(map(_cell, _row(item, sample_id)) for item in items)


def _row(item: Item, sample_id: str | None) -> list[object]:
    hints = _hint_cells(item.hints) if item.hints else [None] * (len(_HINT_COLUMNS) - 1)
    return [
        *(row_key(item.text_sha256, sample_id), f"'{item.ad_id}", None, None, None),
        *(item.page_name, item.text, item.link_title, item.link_description, item.ads, item.is_synthetic),
        *(() if sample_id else (*hints, item.gloss)),
    ]


def _hint_cells(hints: Hints) -> list[object]:
    confidence = None if hints.confidence is None else f"{hints.confidence:.3f}"
    return [
        *(hints.label, ", ".join(hints.subclasses), hints.suggested_label, hints.is_doubtful),
        *(confidence, hints.reason, ", ".join(hints.declared_categories), hints.library_url),
    ]


def _cell(value: object) -> str:
    return "" if value is None else spreadsheet_text(str(value)[:_LONGEST_CELL])
