"""Reads the labelled rows of a review file, however a spreadsheet saved it."""

import re
from dataclasses import dataclass
from pathlib import Path

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.saved_table import MissingColumnsError, read_table
from audit_pipeline.raw.values.single import NOT_A_VALUE, text

_COLUMNS = {
    "key": ("key",),
    "ad_id": ("adid", "adarchiveid", "id"),
    "label": ("correctlabel", "label"),
    "subclasses": ("subclasses", "subclass"),
    "reviewer": ("reviewer",),
}
"""The headers of each column, whatever their case and punctuation. The first that the file has is used."""


@dataclass(frozen=True)
class Row:
    line: int
    key: str
    ad_id: str
    label: str
    subclasses: tuple[str, ...]
    reviewer: str


def bad_row(path: Path, line: int, cause: str) -> AuditError:
    return AuditError(f"{path}, line {line}: {cause.removesuffix('.')}. Nothing was recorded.")


def read_rows(path: Path) -> list[Row]:
    """The rows that have a label."""
    try:
        table = read_table(path, _COLUMNS, lambda has: "label" in has and bool(has & {"key", "ad_id"}), pads=True)
    except MissingColumnsError:
        raise AuditError(
            f"{path}: no row names the columns `key` and `correct_label`, or `ad_id` and `label`. Nothing was recorded."
        ) from None
    except AuditError as error:
        raise AuditError(f"{error} Nothing was recorded.") from None
    rows = []
    for row in table:
        found = dict.fromkeys(_COLUMNS, "") | {
            name: cell for name, cell in row.cells.items() if cell not in NOT_A_VALUE
        }
        subclasses = tuple(filter(None, map(_term, re.split(r"[,;|\n]", found["subclasses"]))))
        if found["label"]:
            key, ad_id = _unguarded(found["key"]), _unguarded(found["ad_id"])
            rows.append(Row(row.line, key, ad_id, _term(found["label"]), subclasses, text(found["reviewer"]) or ""))
        elif subclasses:
            raise bad_row(path, row.line, "it has subclasses but no label")
    return rows


def _term(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower()) if any(map(str.isalnum, cell)) else cell.strip()


def _unguarded(cell: str) -> str:
    """Without the marks that make a spreadsheet keep a number as text."""
    return re.sub(r'^="(.*)"$', r"\1", cell).lstrip("'’‘")
