"""Columns of one name, such as `adArchiveID` and `adArchiveId`, are one column wherever they agree."""

from collections.abc import Iterable

from audit_pipeline.raw.fields.paths import IDS, path_of
from audit_pipeline.raw.tables.sheets import Row
from audit_pipeline.raw.values.ids import has_lost_digits
from audit_pipeline.raw.values.single import NOT_A_VALUE, is_missing
from audit_pipeline.wording import listed, quoted


def twins_of(columns: Iterable[int], header: list[str]) -> list[list[int]]:
    """Each set of columns that share a name with one of these."""
    named: dict[object, list[int]] = {}
    for column, name in enumerate(header):
        path = path_of(name)
        named.setdefault(path if path[-1] in (*IDS, "page_id") else name.lower() or column, []).append(column)
    wanted = set(columns)
    return [twins for twins in named.values() if len(twins) > 1 and wanted.intersection(twins)]


def merged(row: Row, twins: list[list[int]], header: list[str]) -> Row:
    """An empty cell, a mark such as NA, or an id that has lost digits, gives way to its twin."""
    for columns in twins:
        filled = {cell.strip() for cell in map(row.cells.__getitem__, columns)} - {""}
        known = {cell for cell in filled if cell not in NOT_A_VALUE and not is_missing(cell)}
        values = sorted({cell for cell in known if not has_lost_digits(cell)} or known) or sorted(filled)[:1]
        if len(values) > 1:
            names = listed([quoted(header[column]) for column in columns])
            return row._replace(fault=row.fault or f"the columns {names} have one name but differ; keep one")
        for column in columns if values else ():
            row.cells[column] = values[0]
    return row
