"""An import: store and parse the files given, then, once they have passed the gate, enter them in the ledger."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from audit_pipeline.errors import AuditError, EmptyFileError, NoAdsError, UnrelatedFileError
from audit_pipeline.parallel import in_order
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.raw.countries import country_notes
from audit_pipeline.raw.formats.mapped.suggestion import HOW_TO_USE
from audit_pipeline.raw.intake import Stored, store_members
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.raw.own_folders import own_parts_of
from audit_pipeline.raw.parsed import study_mappings
from audit_pipeline.raw.refusals import Refusal, described, record_refusals, refusal
from audit_pipeline.raw.register import Source, folder_id, registered_sources
from audit_pipeline.raw.sources import source_row
from audit_pipeline.raw.tokens import without_tokens
from audit_pipeline.storage.files import is_hidden
from audit_pipeline.storage.ledger import append_entry, read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.raw import IMPORTED_FILES
from audit_pipeline.wording import counted

_WORTH_SPREADING = 40 * 2**20
_READABLE = (
    "adaudit reads Ad Library data as JSON, CSV, .xlsx or parquet, also in a zip or gzip archive, "
    "and any other table of ads whose columns are named under [mappings] in study.toml"
)
_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet", ".zip", ".gz")


class NothingImportedError(AuditError):
    """Every file was refused or skipped."""


@dataclass
class Staged:
    """Files that are stored and parsed, but not yet in the ledger."""

    options: ImportOptions
    rows: list[dict[str, Any]] = field(default_factory=list)
    files: list[dict[str, Any]] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unread: list[Refusal] = field(default_factory=list)
    """What the ledger will say of the refused files, and of skipped ones that may hold ads."""

    @property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(self.rows, schema=IMPORTED_FILES.schema).unique(IMPORTED_FILES.key, maintain_order=True)


def stage_files(
    study: Study, paths: Sequence[Path], options: ImportOptions, progress: Progress = no_progress
) -> Staged:
    """A bad file is refused and the others go on. What merely lies in a folder and is no export is skipped."""
    staged = Staged(options)
    known = registered_sources(read_ledger(study))
    files = list(dict.fromkeys(file for path in paths for file in _files_under(path, staged)))
    size = sum(path.stat().st_size for path in files if path.is_file())
    readings = {sha256: source.reading for sha256, source in known.items() if any(source.reading)}
    study_mappings(study)  # A mistake in them is told once, and not for each file.
    tasks = [(study, path, options.reading, readings) for path in files]
    results = in_order(store_members, tasks, spread=size > _WORTH_SPREADING)
    for done, (path, outcomes) in enumerate(zip(files, results, strict=True), 1):
        for inner_name, outcome in outcomes:
            if isinstance(outcome, Exception):
                _set_aside(path, outcome, path in paths and not inner_name, staged, inner_name)
            else:
                outcome.entry["folder_id"] = folder_id(path)
                _take(outcome, known, staged)
                parsed, earlier = study.root / outcome.row["parsed_path"], known.get(outcome.entry["sha256"])
                staged.notes += country_notes(outcome.entry["name"], parsed, options.country, earlier)
        progress("Importing files", done, len(files))
    if not staged.files:
        record_refusals(study, staged.unread)
        told = [*staged.refused, *staged.skipped, f"Nothing was imported. {_READABLE}."]
        raise NothingImportedError("\n".join(told))
    return staged


def admit(study: Study, import_id: str, staged: Staged, run_id: str | None = None, checks: Sequence[str] = ()) -> None:
    options = {"country": staged.options.country, "date_order": staged.options.date_order}
    options |= {"unit": staged.options.unit} if staged.options.unit else {}
    gate = {"run_id": run_id, "checks": list(checks)} if run_id else {}
    record_refusals(study, staged.unread, import_id)  # First, so that no kill leaves an import that looks whole.
    append_entry(study, "import", {"import_id": import_id, **options, **gate, "files": staged.files})


def turn_away(study: Study, staged: Staged, failed_checks: Sequence[str]) -> None:
    """Enters every file of an import that did not pass the gate as refused."""
    cause = f"the import that it came in failed its checks: {', '.join(failed_checks)}"
    read = [described(file["name"], file["original_sha256"], cause) for file in staged.files]
    record_refusals(study, [*staged.unread, *read])


def recheck_import(study: Study, import_id: str) -> pl.DataFrame:
    """The files of an earlier import, read again from the raw store."""
    ledger = read_ledger(study)
    sources = registered_sources(ledger)
    files = {
        (file["name"], file["sha256"])
        for entry in ledger
        if entry.get("import_id") == import_id
        for file in entry["files"]
    }
    if not files:
        raise AuditError(f"The ledger has no import {import_id}. To make it, give `paths` in the run's config.")
    rows = [{**source_row(study, sources[sha256]), "file_name": name} for name, sha256 in sorted(files)]
    return pl.DataFrame(rows, schema=IMPORTED_FILES.schema)


def _files_under(path: Path, staged: Staged) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    is_empty = True
    for folder, subfolders, names in os.walk(
        path, onerror=lambda error: _set_aside(Path(error.filename), error, True, staged)
    ):
        here = Path(folder)
        left_out: set[str] = set()
        if own := own_parts_of(here, [*subfolders, *names]):
            _set_aside(here, own.error, False, staged)
            left_out, is_empty = own.names, False
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name not in left_out)
        for name in sorted(names):
            if not is_hidden(name) and (here / name).is_file() and name not in left_out:
                is_empty = False
                yield here / name
    if is_empty:
        staged.refused.append(without_tokens(f"{path}: the folder holds no files."))


def _set_aside(path: Path, error: Exception, was_named: bool, staged: Staged, inner_name: str = "") -> None:
    cause = f"it cannot be read or stored ({error.strerror})" if isinstance(error, OSError) else str(error)
    is_data = f"{path}{inner_name}".lower().endswith(_DATA_SUFFIXES)
    is_bystander = isinstance(error, UnrelatedFileError) or (isinstance(error, EmptyFileError) and not is_data)
    is_skipped = isinstance(error, NoAdsError) or (is_bystander and not was_named)
    told = " ".join((f"{path}{inner_name}: {cause}.", *getattr(error, "__notes__", ())))
    (staged.skipped if is_skipped else staged.refused).append(without_tokens(told))
    if not is_skipped or (is_data and isinstance(error, UnrelatedFileError)):
        staged.unread.append(refusal(path, inner_name, cause, is_skipped=is_skipped))


def _take(stored: Stored, known: dict[str, Source], staged: Staged) -> None:
    staged.rows.append(stored.row)
    staged.files.append(stored.entry)
    name, sha256, parse = stored.entry["name"], stored.entry["sha256"], stored.parse
    if parse.rejected:
        staged.notes.append(
            f"{name}: {counted(parse.rejected, 'record')} set aside. The first is {parse.first_rejection}."
        )
    if parse.mapping and not any(parse.mapping in note for note in staged.notes):
        staged.notes.append(f"{name}: to read more of it, {HOW_TO_USE}:\n\n{parse.mapping}\n")
    if parse.lost_page_ids:
        staged.notes.append(
            f"{name}: a spreadsheet destroyed the page id of {counted(parse.lost_page_ids, 'record')}, "
            "so their advertiser is unknown. Export the ads again, and keep ids as text."
        )
    if parse.encoding.startswith("windows-"):
        read_as = parse.encoding.capitalize()
        staged.notes.append(f"{name}: not UTF-8, so read as {read_as}. If accents look wrong, save it as UTF-8.")
    if sha256 in known and known[sha256].status == "withdrawn":
        staged.notes.append(f"{name}: stays withdrawn. `adaudit withdraw --undo {sha256[:12]}` brings it back.")
