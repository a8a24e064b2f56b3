"""The `sources` table: the ledger's files, each checked against its hash and parsed."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import polars as pl

from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.raw.parsed import discard_other_versions, file_row, parse_once
from audit_pipeline.raw.readers.columnar import PARSED_SCHEMA
from audit_pipeline.raw.register import Source, registered_sources
from audit_pipeline.raw.store import read_raw
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.raw import SOURCES


def list_sources(study: Study, ledger: list[Entry], progress: Progress = no_progress) -> pl.DataFrame:
    discard_other_versions(study)
    sources = list(registered_sources(ledger).values())
    rows = []
    for done, source in enumerate(sources, 1):
        rows.append(source_row(study, source))
        progress("Checking stored files", done, len(sources))
    return pl.DataFrame(rows, schema=SOURCES.schema)


def source_row(study: Study, source: Source) -> dict[str, Any]:
    """A source that is left out is not opened, so withdrawing a damaged one unblocks the study."""
    parsed = is_intact = None
    if source.status == "active":
        data = read_raw(study, source.sha256)
        is_intact = data is not None
        try:
            parsed = None if data is None else parse_once(study, source.sha256, data, source.date_order)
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
        "file_names": source.file_names,
        "status": source.status,
        "country": source.country,
        "is_synthetic": source.is_synthetic,
        "is_intact": is_intact,
    }


def scan_records(study: Study, parsed_paths: Iterable[str]) -> pl.LazyFrame:
    """Every record of these parsed files. `reason` is set on the rejected ones."""
    paths = [study.root / path for path in parsed_paths]
    return pl.scan_parquet(paths, glob=False) if paths else PARSED_SCHEMA.to_frame().lazy()
