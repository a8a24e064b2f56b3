"""Imports files, and says what each held."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from audit_pipeline.cli.terminal import progress_display, say
from audit_pipeline.raw import register
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted

_MOST_FILES_LISTED = 100
_COUNTS = {
    "ads": "Ads",
    "duplicates": "Duplicates",
    "rejected": "Rejects",
    "ads_without_demographics": "No demographics",
}
_JOINED = {"demographic_table", "region_table"}
_MOST_COLUMNS_NAMED = 25
_MOST_LISTS_OF_COLUMNS = 10
_MAY_MATTER = re.compile(
    r"(?<![a-z])(age|m[ae]n\b)|gender|male|women|demograph|reach|impression|location", re.IGNORECASE
)


def import_files(study: Study, paths: Sequence[Path], options: ImportOptions) -> list[str]:
    before = register.registered_sources(read_ledger(study))
    with progress_display() as progress:
        progress("Importing files", 0, 1)
        from audit_pipeline.assets.runs import run_import

        staged = run_import(study, paths, options, progress)
    new = {file["sha256"] for file in staged.files} - set(before)
    say(f"Read {counted(len(staged.files), 'file')}; {len(new):,} new to the study.")
    for message in (*summary(staged.frame), *(f"Skipped {message}" for message in staged.skipped), *staged.notes):
        say(message)
    return staged.refused


def summary(files: pl.DataFrame) -> list[str]:
    """A line per file; or, where those would fill screens, a line per shape."""
    notes = [*_unread_notes(files), *_audience_notes(files)]
    if _JOINED & set(files["shape"]):
        notes.append("Tables of ads, demographics and regions are joined by id, whichever import they came in.")
    if files.height > _MOST_FILES_LISTED:
        sums = files.group_by("shape", maintain_order=True).agg(pl.col(*_COUNTS).sum(), files=pl.len())
        files = sums.with_columns(file_name=pl.Series([counted(number, "file") for number in sums["files"]]))
        notes.append('These are sums over files. `adaudit sql "from sources"` lists each.')
    rows = [
        ("Shape", *_COUNTS.values(), "File"),
        *(
            (shape, *(f"{number:,}" for number in counts), name)
            for shape, *counts, name in files.select("shape", *_COUNTS, "file_name").rows()
        ),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(("", shape.ljust(widths[0]), *map(str.rjust, counts, widths[1:]), name))
        for shape, *counts, name in rows
    ]
    return lines + notes


def _unread_notes(files: pl.DataFrame) -> list[str]:
    """Files with the same unread columns share a line."""
    by_columns: dict[tuple[str, ...], list[str]] = {}
    for name, columns in files.select("file_name", "unread_columns").rows():
        if columns:
            by_columns.setdefault(tuple(columns), []).append(name)
    if len(by_columns) > _MOST_LISTS_OF_COLUMNS:
        every = tuple(sorted({column for columns in by_columns for column in columns}))
        by_columns = {every: [name for names in by_columns.values() for name in names]}
    return [f"Not read in {_some(names)}: {_named(columns)}." for columns, names in by_columns.items()]


def _named(columns: Sequence[str]) -> str:
    """Where there are too many to name, those that may describe the audience come first."""
    if len(columns) <= _MOST_COLUMNS_NAMED:
        return ", ".join(map(repr, columns))
    first = sorted(columns, key=lambda name: (not _MAY_MATTER.search(name), name.count("/")))[:_MOST_COLUMNS_NAMED]
    rest = f'{len(columns) - len(first):,} more, which `adaudit sql "select unread_columns from sources"` lists'
    return f"{_named(first)} and {rest}"


def _audience_notes(files: pl.DataFrame) -> list[str]:
    """Beside a table of demographics, one of ads is not meant to have any."""
    without = files.filter(pl.col("ads_without_demographics") == pl.col("ads"))
    if without.is_empty() or "demographic_table" in set(files["shape"]) - set(without["shape"]):
        return []
    return [
        f"No ad in {_some(without['file_name'].to_list())} came with an audience by age or gender. "
        "Unless another file gives it, nothing can be said about who was shown those ads."
    ]


def _some(names: Sequence[str]) -> str:
    return f"{names[0]} and {counted(len(names) - 1, 'other file')}" if names[1:] else names[0]
