"""Imports files, and says what each held."""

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
    notes = []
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
