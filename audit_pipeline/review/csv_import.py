"""Turns a CSV file's rows into corrections. One bad row stops them all."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from audit_pipeline.enrich.corrections import (
    Correction,
    all_corrections,
    disputed_texts,
    record_corrections,
    reviewer_key,
)
from audit_pipeline.errors import AuditError
from audit_pipeline.raw.values.ids import has_lost_digits
from audit_pipeline.raw.values.single import RecordError, identifier
from audit_pipeline.review.csv_rows import Row, bad_row, read_rows
from audit_pipeline.review.items import Item, select_items
from audit_pipeline.review.keys import HASH_LENGTH, parse_key
from audit_pipeline.storage.files import sha256_file
from audit_pipeline.storage.ledger import Entry, read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.enrich import CORRECTION_SOURCES
from audit_pipeline.wording import quoted

_PADDED_WITH_ZEROS = re.compile(r"\d{15}0+")  # Spreadsheets keep 15 digits.
_ROUNDED = "a spreadsheet has rounded it. Format the column as text, or use the `key` column of an export"


@dataclass(frozen=True)
class Imported:
    recorded: int
    already_recorded: int


def import_csv(study: Study, path: Path, reviewer: str, label_source: str = "imported") -> Imported:
    """`reviewer` is named for the rows that name nobody."""
    ledger = read_ledger(study)
    rows = [replace(row, reviewer=row.reviewer or reviewer) for row in read_rows(path)]
    labelled = _read_corrections(study, ledger, path, rows, label_source)
    new = _unrecorded(ledger, labelled, label_source)
    disputed, by_reviewer = disputed_texts(all_corrections(ledger)), defaultdict(list)
    for row, correction in new:
        by_reviewer[row.reviewer, correction.text_sha256 in disputed].append(correction)
    file = {"sha256": sha256_file(path), "imported_as": reviewer}
    for (name, is_informed), corrections in by_reviewer.items():
        record_corrections(study, corrections, name, label_source, is_informed=is_informed, file=file)
    return Imported(len(new), len(labelled) - len(new))


def earlier_importer(study: Study, path: Path) -> str | None:
    """Under any other name, the same file would pass for a second reviewer who agrees on every text."""
    try:
        sha256 = sha256_file(path)
    except OSError:  # The import itself names the fault.
        return None
    files = (entry["file"] for entry in read_ledger(study) if entry["kind"] == "correction" and "file" in entry)
    return next((file["imported_as"] for file in files if file["sha256"] == sha256), None)


def is_safe_to_replace(study: Study, path: Path) -> bool:
    """Whether the file is absent, empty, or a review file with no label that the ledger lacks."""
    if not path.exists() or (path.is_file() and path.stat().st_size == 0):
        return True
    ledger = read_ledger(study)
    try:
        labelled = _read_corrections(study, ledger, path, read_rows(path), "person") if path.is_file() else None
    except AuditError:
        return False
    return labelled is not None and any(not _unrecorded(ledger, labelled, source) for source in CORRECTION_SOURCES)


def _read_corrections(
    study: Study, ledger: list[Entry], path: Path, rows: list[Row], label_source: str
) -> list[tuple[Row, Correction]]:
    """One per text and sample, and for people's labels one per reviewer."""
    finder = _Finder(study, ledger, rows)
    first: dict[tuple[str, str], Row] = {}
    first_with_subclasses: dict[tuple[str, str], Row] = {}
    found: dict[tuple[tuple[str, str], str | None], tuple[Row, Correction]] = {}
    for row in rows:
        try:
            item, sample_id = finder.find(row)
            correction = item.corrected(row.label, row.subclasses, sample_id)
        except AuditError as error:
            raise bad_row(path, row.line, str(error)) from None
        text = item.text_sha256, _whose(row.reviewer, label_source)
        other = first.setdefault(text, row)
        if other.label != row.label:
            raise bad_row(path, row.line, f"it says {row.label}, but line {other.line} calls that text {other.label}")
        other = first_with_subclasses.setdefault(text, row) if row.subclasses else row
        if set(other.subclasses) != set(row.subclasses):
            raise bad_row(path, row.line, f"line {other.line} gives that text other subclasses")
        if row.subclasses or (text, sample_id) not in found:
            found[text, sample_id] = (row, correction)
    return list(found.values())


def _unrecorded(
    ledger: list[Entry], labelled: list[tuple[Row, Correction]], label_source: str
) -> list[tuple[Row, Correction]]:
    """A row that names nobody is compared with anybody's latest label."""
    latest = {
        (item["text_sha256"], sample_id, name): item
        for item in all_corrections(ledger)
        if item["label_source"] == label_source
        for sample_id in (None, item["sample_id"])
        for name in ("", _whose(item["reviewer"], label_source))
    }

    def is_recorded(row: Row, new: Correction) -> bool:
        old = latest.get((new.text_sha256, new.sample_id, _whose(row.reviewer, label_source)))
        return old is not None and old["label"] == new.label and new.subclasses in ((), (*sorted(old["subclasses"]),))

    return [(row, correction) for row, correction in labelled if not is_recorded(row, correction)]


def _whose(reviewer: str, label_source: str) -> str:
    """Each person has a label of their own for a text. Any other source has one in all."""
    return reviewer_key(reviewer) if label_source == "person" else ""


class _Finder:
    """Finds a row's ad by its key or, where it has none, by its id."""

    def __init__(self, study: Study, ledger: list[Entry], rows: list[Row]) -> None:
        items = select_items(
            study,
            f"WHERE left(text_sha256, {HASH_LENGTH}) IN (SELECT unnest($1::VARCHAR[])) "
            "OR ad_id IN (SELECT unnest($2::VARCHAR[])) ORDER BY ad_id DESC",
            [key[0] for row in rows if (key := parse_key(row.key))],
            [_ad_id(row) for row in rows],
        )
        self._by_id = {item.ad_id: item for item in items}
        self._by_text = {item.text_sha256[:HASH_LENGTH]: item for item in items}
        self._sampled = {
            (entry["sample_id"], item["text_sha256"])
            for entry in ledger
            if entry["kind"] == "sample"
            for item in entry["items"]
        }

    def find(self, row: Row) -> tuple[Item, str | None]:
        """The ad, and the sample that it was labelled in."""
        named = self._by_id.get(_ad_id(row))
        if not row.key:
            if named is None:
                raise AuditError(_why_unknown(row.ad_id))
            return named, None
        if (key := parse_key(row.key)) is None:
            raise AuditError(f"{quoted(row.key)} is not a key from `adaudit review --export`")
        text, sample_id = key
        item = named if named and named.text_sha256.startswith(text) else self._by_text.get(text)
        if item is None:
            raise AuditError(f"no ad in this study has the text with the key {quoted(row.key)}")
        if sample_id and (sample_id, item.text_sha256) not in self._sampled:
            raise AuditError(f"this study has no sample {sample_id} with that text")
        return item, sample_id


def _ad_id(row: Row) -> str:
    try:
        return identifier(row.ad_id) or ""
    except RecordError:  # Another platform's id; or a damaged one, which is no ad's.
        return row.ad_id


def _why_unknown(ad_id: str) -> str:
    if not ad_id:
        return "it has a label but no key or ad_id"
    if has_lost_digits(ad_id):
        return f"the id {quoted(ad_id)} has lost digits: {_ROUNDED}"
    unknown = f"this study has no ad {quoted(ad_id)} with a text to label"
    return f"{unknown}; perhaps {_ROUNDED}" if _PADDED_WITH_ZEROS.fullmatch(ad_id) else unknown
