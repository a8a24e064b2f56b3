"""A table's rows as records, given what its columns mean."""

import re
import sys
from collections.abc import Iterator
from itertools import chain, islice

import msgspec

from audit_pipeline.raw.audience.groups import Audience, Group, Unit
from audit_pipeline.raw.audience.units import Figures, unit_by_sums
from audit_pipeline.raw.fields.paths import FIELDS, path_of
from audit_pipeline.raw.readers.export import Export, Query, Record
from audit_pipeline.raw.tables.layout import Layout
from audit_pipeline.raw.tables.other_columns import OtherColumns
from audit_pipeline.raw.tables.repeats import Entry, counted_once, shared_once, sightings
from audit_pipeline.raw.tables.sheets import Row, Sheet
from audit_pipeline.raw.tables.twin_columns import merged, twins_of
from audit_pipeline.raw.values import ids
from audit_pipeline.raw.values.literals import Written, as_json
from audit_pipeline.raw.values.numerals import decimal_marks, with_plain_decimals
from audit_pipeline.raw.values.single import NOT_A_VALUE, TOTALS, RecordError, is_missing, text

_SAMPLE = 5000
_WORDING = re.compile(r"ad_creative_|bylines")
_PLAIN = frozenset({"id", "_id", "page_id", "page_name", "search_terms", "ad_snapshot_url"})
_ID_FIELDS = ("id", "_id", "ad_snapshot_url")
_COUNTED = ("spend", "impressions", "eu_total_reach")
_MOST_RUNS_NAMED = 5


def table_export(sheet: Sheet, layout: Layout) -> Export:
    unread: dict[str, None] = {}
    return Export(layout.format, lambda: _Table(sheet, layout, unread).records(), sheet, unread)


class _Table:
    def __init__(self, sheet: Sheet, layout: Layout, unread: dict[str, None]) -> None:
        self.sheet, self.layout = sheet, layout
        self.others = OtherColumns(sheet.header, layout, unread)
        self.twins = twins_of(layout.ad_columns | layout.group_columns | self.others.named, sheet.header)
        rows = (merged(row, self.twins, sheet.header) for row in sheet.rows())
        first = list(islice(rows, _SAMPLE))
        self.merged_rows = chain(first, rows)  # Reading the sample's rows twice would double a workbook's time.
        sample = [row.cells for row in first if not row.fault]
        id_columns = (column for name in ("id", "_id", "page_id") for column in layout.fields.get(name, ()))
        found = {column: ids.rounding_among(cells[column] for cells in sample) for column in id_columns}
        self.roundings = {column: rounding for column, rounding in found.items() if rounding}
        self.unit = layout.unit or self._unit_by_sums(sample)
        self.counts = {n for name in _COUNTED for n in layout.fields.get(name, ())[:1]}
        self.counts |= {n for ends in layout.bounds.values() for n in ends.values()}
        self.counts |= {amount.column for amount in layout.amounts if self.unit != "share"}
        self.marks = decimal_marks(cells[n] for cells in sample for n in self.counts)

    def records(self) -> Iterator[Record]:
        if not self.layout.by:
            for row in self._rows():
                yield self._record([Entry(row.line, row.cells, self._groups(row.cells), row.fault)])
            return
        for entries in self._entries_by_ad():
            if self.unit == "share" and not self.layout.adds_repeats:
                # Two regions may have one name, and rows that name only a gender may differ in age.
                names_groups = {"age", "gender"} <= self.layout.by.keys()
                yield from (self._record(shared_once(part) if names_groups else part) for part in sightings(entries))
            else:
                yield self._record(entries if self.layout.adds_repeats else counted_once(entries))

    def _rows(self) -> Iterator[Row]:
        for row in self.merged_rows:
            self.others.note_unread(row)
            for column, rounding in self.roundings.items():
                row.cells[column] = ids.marked_if_rounded(row.cells[column], rounding)
            for column in self.counts if self.marks else ():
                row.cells[column] = with_plain_decimals(row.cells[column], self.marks)
            yield row

    def _entries_by_ad(self) -> Iterator[list[Entry]]:
        """An ad's rows may lie anywhere. Adjacent rows with the same unusable id are set aside as one record."""
        layout = self.layout
        own = layout.ad_columns | self.others.named
        ads: dict[str | int, list[Entry]] = {}
        last: list[str] = []
        entries: list[Entry] = []
        for row in self._rows():
            cells = [cell if column in own else "" for column, cell in enumerate(row.cells)]
            groups = self._groups(row.cells)
            if entries and cells != last and self._may_continue(entries, cells, groups):
                fault = f"{self.sheet.unit} {row.line} lacks its id, and may be part of the ad above; fill in every row"
                entries.append(Entry(row.line, last, groups, fault))
                continue
            if cells != last:  # Otherwise the rows share one copy of the ad's text.
                last = cells
                try:
                    entries = ads.setdefault(ids.ad_id(self._fields(cells, _ID_FIELDS), layout.platform), [])
                except RecordError:
                    entries = ads.setdefault(row.line, [])
                if entries and entries[-1].cells == cells:
                    last = entries[-1].cells
            entries.append(Entry(row.line, last, groups, row.fault))
        while ads:
            batch = list(islice(ads, _SAMPLE))
            yield from map(ads.pop, batch)

    def _may_continue(self, above: list[Entry], cells: list[str], groups: tuple[Group, ...]) -> bool:
        """Merged cells and pivot tables give an id only once. Counts have no sum that would show the ad cut short."""
        columns = self.layout.fields.get("id", ())
        changed = [cells[n] for n in columns if cells[n] != above[0].cells[n]]
        if not changed or any(map(str.strip, changed)) or not _is_group(groups[0]):
            return False
        linked = self._fields(cells, _ID_FIELDS[1:])
        return not linked and (self.unit != "share" or len(changed) < len(columns))

    def _record(self, entries: list[Entry]) -> Record:
        lines = tuple(entry.line for entry in entries)
        place = _place(self.sheet.unit, lines)
        fault = next((entry.fault for entry in entries if entry.fault), None)
        if not fault and self.layout.needs_every_amount and (blank := _lone_blank(entries)):
            fault = f"{self.sheet.unit} {blank.line} has no count; write 0 only if the ad reached nobody in that group"
        if fault:
            return Record(place, {}, fault, platform=self.layout.platform, origin=lines)
        cells = entries[0].cells
        fields = self._fields(cells, tuple(self.layout.fields))
        for name, ends in self.layout.bounds.items():
            if written := {end: cells[n] for end, n in ends.items() if cells[n].strip() not in NOT_A_VALUE}:
                fields[name] = msgspec.json.encode(written)
        try:
            fields = self.others.completed(fields, cells)
        except RecordError as error:
            return Record(place, {}, str(error), origin=lines)
        for name in ("spend", "impressions"):
            # What differs from row to row is a group's figure, and not the ad's.
            if len({entry.cells[n] for entry in entries for n in self.layout.fields.get(name, ())[:1]}) > 1:
                fields.pop(name, None)
        groups = [self._relabelled(group) for entry in entries for group in entry.groups]
        audience = (
            Audience(self.unit, groups, self.layout.unit is not None, self.layout.has_own_bands) if groups else None
        )
        if "region" in self.layout.by:
            audience = None
            regions = [{"region": group.place, "percentage": group.amount} for group in groups]
            fields["delivery_by_region"] = msgspec.json.encode(regions)
        query = Query(text(fields.get("search_terms")))
        return Record(place, fields, None, query, audience, self.layout.platform, lines)

    def _fields(self, cells: list[str], names: tuple[str, ...]) -> dict[str, Written]:
        fields: dict[str, Written] = {}
        for name in names:
            written = [cells[n] for n in self.layout.fields.get(name, ()) if cells[n].strip() not in NOT_A_VALUE]
            if name == "ad_snapshot_url":  # A landing page's `?id=` is not the ad's.
                written = [link for link in written if ids.META_LINK.search(link)]
            if written:
                fields[name] = ids.joined_id(written) if name == "id" else _value(name, written[0])
        return fields

    def _groups(self, cells: list[str]) -> tuple[Group, ...]:
        if not self.layout.amounts:
            return ()
        named = {name: sys.intern(cells[column].strip()) for name, column in self.layout.by.items()}
        place = named.get("region") or named.get("country")
        return tuple(
            Group(country or place, age or named.get("age"), gender or named.get("gender"), cells[column])
            for column, country, age, gender in self.layout.amounts
        )

    def _relabelled(self, group: Group) -> Group:
        if not self.layout.labels:
            return group
        place, age, gender = (label and self.layout.labels.get(label.lower(), label) for label in group[:3])
        return Group(place, age, gender, group.amount)

    def _unit_by_sums(self, sample: list[list[str]]) -> Unit | None:
        names = (FIELDS.get(path_of(name)[-1]) for name in self.sheet.header)
        total = next((column for column, name in enumerate(names) if name == "eu_total_reach"), None)
        return unit_by_sums(
            [
                Figures([group.amount for group in self._groups(cells)], None if total is None else cells[total])
                for cells in sample
            ]
        )


def _is_group(group: Group) -> bool:
    """As against a row of totals."""
    labels = [label.lower() for label in (group.age, group.gender) if label]
    return bool(labels) and TOTALS.isdisjoint(labels)


def _lone_blank(entries: list[Entry]) -> Entry | None:
    """A row with no amount, in an ad whose other rows have one."""
    listed = [entry for entry in entries if entry.groups]
    blank = [entry for entry in listed if is_missing(entry.groups[0].amount)]
    return blank[0] if 0 < len(blank) < len(listed) else None


def _value(name: str, cell: str) -> Written:
    return cell if name in _PLAIN or _WORDING.match(name) else as_json(cell) or cell


def _place(unit: str, lines: tuple[int, ...]) -> str:
    if len(lines) == 1:
        return f"{unit} {lines[0]}"
    starts = [line for n, line in enumerate(lines) if n == 0 or lines[n - 1] != line - 1]
    ends = [line for n, line in enumerate(lines, 1) if n == len(lines) or lines[n] != line + 1]
    runs = [f"{start}-{end}" if start < end else str(start) for start, end in zip(starts, ends, strict=True)]
    if len(runs) > _MOST_RUNS_NAMED:
        return f"{len(lines)} {unit.rpartition(' ')[2]}s from {unit} {lines[0]} to {lines[-1]}"
    return f"{unit}s {', '.join(runs)}"
