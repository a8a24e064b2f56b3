"""The `sources` table: the ledger's files, each checked against its hash and parsed."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from audit_pipeline.errors import AuditError, OwnOutputError, SourceError
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.raw import store
from audit_pipeline.raw.parsed import (
    Parsed,
    discard_other_versions,
    file_row,
    parse_once,
    parsed_before,
    parsing_version,
)
from audit_pipeline.raw.readers.columnar import PARSED_SCHEMA
from audit_pipeline.raw.register import Source, registered_sources
from audit_pipeline.raw.values.targeting import declared_categories
from audit_pipeline.storage.files import sha256_file, sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.stamps import Stamps
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.raw import SOURCES


def list_sources(study: Study, ledger: list[Entry], progress: Progress = no_progress) -> pl.DataFrame:
    """A file that has kept its size and times since the last build is not read again."""
    discard_other_versions(study)
    hash_of = Stamps(study).sha256
    sources = list(registered_sources(ledger).values())
    rows = []
    for done, source in enumerate(sources, 1):
        rows.append(source_row(study, source, hash_of))
        progress("Checking stored files", done, len(sources))
    return pl.DataFrame(rows, schema=SOURCES.schema)


def sources_version(study: Study, ledger: list[Entry]) -> str:
    """Changes with the sources or the mappings that read them, and not when the same files are imported again."""
    return sha256_json([list(map(vars, registered_sources(ledger).values())), parsing_version(study)])


def source_row(study: Study, source: Source, hash_of: store.HashOf = sha256_file) -> dict[str, Any]:
    """A source that is left out is not opened, so withdrawing a damaged one unblocks the study."""
    parsed = is_intact = None
    status = source.status
    if source.status == "active":
        is_intact = store.is_intact(study, source.sha256, hash_of)
        try:
            parsed = _parsed(study, source, hash_of) if is_intact else None
        except OwnOutputError:  # An earlier release took some of its own exports in.
            status = "own_output"
        except SourceError as error:
            raise AuditError(
                f"{source.file_names[0]} cannot be read: {error}. "
                f"`adaudit withdraw {source.sha256[:12]}` leaves it out."
            ) from None
    row = file_row(study, source.sha256, parsed)
    return {
        **row,
        "search_terms": source.search_terms or row.get("search_terms"),
        "requested_at": source.requested_at and datetime.fromisoformat(source.requested_at).replace(tzinfo=None),
        "declared_categories": declared_categories(*source.ad_types),
        "file_names": source.file_names,
        "status": status,
        "country": source.country,
        "is_synthetic": source.is_synthetic,
        "is_intact": is_intact,
    }


def _parsed(study: Study, source: Source, hash_of: store.HashOf) -> Parsed | None:
    if parsed := parsed_before(study, source.sha256, source.reading, hash_of):
        return parsed
    data = store.raw_content(study, source.sha256)
    return None if data is None else parse_once(study, source.sha256, data, source.reading)


def parsed_files(study: Study, parsed_paths: Iterable[str]) -> list[Path] | pl.DataFrame:
    """These parsed files as one table for a query, even if there are none."""
    return [study.root / path for path in parsed_paths] or PARSED_SCHEMA.to_frame()


def scan_records(study: Study, parsed_paths: Iterable[str]) -> pl.LazyFrame:
    """Every record of these parsed files. `reason` is set on the rejected ones."""
    paths = [study.root / path for path in parsed_paths]
    return pl.scan_parquet(paths, glob=False) if paths else PARSED_SCHEMA.to_frame().lazy()
