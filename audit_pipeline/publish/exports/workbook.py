"""The database's tables as one Excel workbook, in which text is only ever text."""

import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
from xlsxwriter import Workbook

from audit_pipeline.errors import AuditError
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.publish.exports.files import EXPORTING, Exported
from audit_pipeline.storage.files import written_aside
from audit_pipeline.wording import counted

SHEET_ROWS = 1_048_575
"""Excel's limit, less the header."""
CELL_CHARACTERS = 32_767

_NAME_CHARACTERS = 31
_EXACT_DIGITS = 15
_FIRST_YEAR = 1900
_STYLES = {
    "header": {"bold": True, "bottom": 1},
    # With the quote prefix, text stays text even after someone edits its cell.
    "text": {"quote_prefix": True},
    "id": {"quote_prefix": True, "num_format": "@"},
    "time": {"num_format": "yyyy-mm-dd hh:mm:ss"},
}


def write_workbook(
    tables: dict[str, Exported],
    note: Sequence[str],
    target: Path,
    progress: Progress = no_progress,
    *,
    skip_long: bool = False,
) -> list[str]:
    """A cover sheet, and a sheet for each table. Returns what Excel's limits left out, which the cover says too."""
    rows = {name: len(table.rows) for name, table in tables.items()}
    fitting = [name for name in tables if rows[name] <= SHEET_ROWS]
    too_long = [f"{name} has {rows[name]:,} rows, more than a sheet holds" for name in tables if name not in fitting]
    if too_long and not skip_long:
        raise AuditError(f"{too_long[0]}. Export it as csv or parquet.")
    losses = [f"{reason}, and is left out. Export it as csv or parquet." for reason in too_long]
    with (
        written_aside(target) as written,
        written.open("wb") as file,
        Workbook(file, {"constant_memory": True, "use_zip64": True}) as book,
    ):
        styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        cover, contents = book.add_worksheet("About"), []
        for done, name in enumerate(fitting):
            progress(EXPORTING, done, len(fitting))
            title = name if len(name) <= _NAME_CHARACTERS else f"{name[: _NAME_CHARACTERS - 4]}~{done}"
            if cut := _fill(book.add_worksheet(title), tables[name].flattened().pl(), styles):
                losses.append(f"{name} has {counted(cut, 'text')} cut to Excel's {CELL_CHARACTERS:,} characters.")
            contents.append((title, tables[name].description))
        cover.set_column(0, 0, _NAME_CHARACTERS + 2)
        lines = [*note, *losses, ""]
        for number, line in enumerate(lines):
            cover.write_string(number, 0, line)
        cover.write_row(len(lines), 0, ("Sheet", "Holds"), styles["header"])
        for number, (title, description) in enumerate(contents, len(lines) + 1):
            cover.write_url(number, 0, f"internal:'{title}'!A1", string=title)
            cover.write_string(number, 1, description)
    return losses


def _fill(sheet: Any, frame: pl.DataFrame, styles: dict[str, Any]) -> int:
    """Write a table to its sheet, and return the number of texts that had to be cut."""
    for place, name in enumerate(frame.columns):
        sheet.set_column(place, place, 60 if name in ("text", "sentence", "description") else max(len(name) + 3, 19))
    sheet.write_row(0, 0, frame.columns, styles["header"])
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, frame.height, frame.width - 1)
    text_styles = [styles["id" if name.endswith(("_id", "_sha256")) else "text"] for name in frame.columns]
    cut = 0
    for number, row in enumerate(frame.iter_rows(), 1):
        for place, value in enumerate(row):
            if value is None:
                continue
            if isinstance(value, bool):
                sheet.write_boolean(number, place, value)
            elif _is_exact_in_excel(value):
                sheet.write_number(number, place, value)
            elif isinstance(value, datetime) and value.year > _FIRST_YEAR:
                sheet.write_datetime(number, place, value, styles["time"])
            else:
                cut += _write_text(sheet, number, place, str(value), text_styles[place])
    return cut


def _is_exact_in_excel(value: object) -> bool:
    if isinstance(value, int):
        return bool(abs(value) < 10**_EXACT_DIGITS)
    return isinstance(value, float) and math.isfinite(value)


def _write_text(sheet: Any, row: int, column: int, whole: str, style: Any) -> bool:
    """Whether the text had to be cut."""
    text = whole
    if len(whole) > CELL_CHARACTERS // 2:
        # Excel counts an emoji as two characters.
        text = whole.encode("utf-16-le")[: 2 * CELL_CHARACTERS].decode("utf-16-le", "ignore")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy such a string into the sheet as XML. In pieces, it is escaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)
    return text != whole
