"""The columns that a table's layout gives no meaning: each is searched for fields, or named as not read."""

from audit_pipeline.raw.fields.forms import is_empty
from audit_pipeline.raw.fields.paths import FIELDS, PARTS, path_of
from audit_pipeline.raw.fields.search import Search
from audit_pipeline.raw.tables.layout import Layout
from audit_pipeline.raw.tables.sheets import Row
from audit_pipeline.raw.tables.twin_columns import twins_of
from audit_pipeline.raw.values.literals import Written

_LEADS = {*FIELDS, *PARTS}


class OtherColumns:
    def __init__(self, header: list[str], layout: Layout, unread: dict[str, None]) -> None:
        self._labels = [name or f"column {column + 1}" for column, name in enumerate(header)]
        self._unread = unread
        read = layout.ad_columns | layout.group_columns
        read = read.union(*twins_of(read, header))
        searched = [column for column in layout.searched if column not in read]
        self.named = {column for column in searched if _may_be_a_field(header[column])}
        """Those whose names may lead to a field."""
        # With a row per group, a cell under any other name may be the group's.
        self._searched = sorted(self.named) if layout.by else searched
        self._ids = layout.fields.get("id", ())
        self._not_yet_filled = sorted({*range(len(header))} - read - {*self._searched})

    def note_unread(self, row: Row) -> None:
        if not row.fault and (filled := [n for n in self._not_yet_filled if not is_empty(row.cells[n])]):
            self._unread.update(dict.fromkeys(self._labels[n] for n in filled))
            self._not_yet_filled = sorted({*self._not_yet_filled} - {*filled})

    def completed(self, fields: dict[str, Written], cells: list[str]) -> dict[str, Written]:
        written = {}
        for column in self._searched:
            if column in self.named or cells[column].startswith(("{", "[")):
                written[self._labels[column]] = cells[column]
            elif self._labels[column] not in self._unread and not is_empty(cells[column]):
                self._unread[self._labels[column]] = None
        if not written:
            return fields
        ids = {self._labels[column]: cells[column] for column in self._ids}
        found, unread = Search(written | ids, fields).fields()
        self._unread.update(dict.fromkeys(label for label in unread if label not in ids))
        if ids:  # No other column stands in where that of the id is empty: it may only number the rows.
            found.pop("id", None)
            found.update({name: fields[name] for name in fields.keys() & {"id"}})
        return found


def _may_be_a_field(name: str) -> bool:
    path = path_of(name)
    return not _LEADS.isdisjoint(path) or path[-2:] == ("page", "name")
