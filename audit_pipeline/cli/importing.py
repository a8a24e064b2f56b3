"""Imports files, and says what each held."""

from collections.abc import Sequence
from pathlib import Path

from audit_pipeline.cli.terminal import progress_display, say
from audit_pipeline.raw import register
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted


def import_files(study: Study, paths: Sequence[Path], options: ImportOptions) -> list[str]:
    before = register.registered_sources(read_ledger(study))
    with progress_display() as progress:
        progress("Importing files", 0, 1)
        from audit_pipeline.assets.runs import run_import

        staged = run_import(study, paths, options, progress)
    new = {file["sha256"] for file in staged.files} - set(before)
    say(f"Read {counted(len(staged.files), 'file')}; {len(new):,} new to the study.")
    for message in (*(f"Skipped {message}" for message in staged.skipped), *staged.notes):
        say(message)
    return staged.refused
