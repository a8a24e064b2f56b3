"""Parsing by workers, some files each. Only the process that asked for it writes to the ledger."""

from collections.abc import Sequence
from functools import partial

from audit_pipeline.deployment import Workers
from audit_pipeline.raw.parsed import parsed_before
from audit_pipeline.raw.register import Source, registered_sources
from audit_pipeline.raw.sources import source_row
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study


def parse_on_workers(workers: Workers, study: Study, ledger: list[Entry]) -> None:
    """Parses the stored sources that need it again, as all do after an upgrade or a restore."""
    active = (source for source in registered_sources(ledger).values() if source.status == "active")
    unparsed = [source for source in active if not parsed_before(study, source.sha256, source.reading)]
    workers.spread("Parsing stored files", partial(_parse, study), unparsed)


def _parse(study: Study, sources: Sequence[Source]) -> None:
    for source in sources:
        source_row(study, source)
