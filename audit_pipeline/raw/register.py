"""What the ledger says about each source, and how a source is withdrawn."""

import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.options import Reading
from audit_pipeline.raw.tokens import without_tokens
from audit_pipeline.storage.files import sha256_bytes
from audit_pipeline.storage.ledger import Entry, append_entry, read_ledger
from audit_pipeline.storage.study import Study

_SHORTEST_PREFIX = 6
_BRINGING = ("import", "pull")


@dataclass
class Source:
    sha256: str
    is_synthetic: bool
    file_names: list[str] = field(default_factory=list)
    country: str | None = None
    date_order: str | None = None
    status: str = "active"
    requested_at: str | None = None
    """For a page pulled from the API: when it was last returned, in ISO 8601 and UTC."""
    search_terms: str | None = None
    ad_types: list[str] = field(default_factory=list)
    """For a page pulled from the API: the `ad_type` of each query that returned it."""
    unit: str | None = None

    @property
    def reading(self) -> Reading:
        return Reading(self.date_order, self.unit)


def registered_sources(ledger: list[Entry]) -> dict[str, Source]:
    """Every source by hash. An option given on a later import replaces the earlier one; leaving it out keeps it."""
    sources: dict[str, Source] = {}
    for entry in ledger:
        if entry["kind"] == "import":
            for file in entry["files"]:
                source = sources.setdefault(file["sha256"], Source(file["sha256"], file["is_synthetic"]))
                source.file_names = sorted({*source.file_names, file["name"]})
                if not (source.requested_at and source.country):  # A pull knows its country.
                    source.country = entry["country"] or source.country
                source.date_order = entry["date_order"] or source.date_order
                source.unit = entry.get("unit") or source.unit
        elif entry["kind"] == "pull":
            _register_pages(entry, sources)
        elif entry["kind"] in ("withdrawal", "reinstatement"):
            sources[entry["sha256"]].status = "withdrawn" if entry["kind"] == "withdrawal" else "active"
    if any(not source.is_synthetic for source in sources.values()):
        for source in sources.values():
            if source.is_synthetic:
                source.status = "superseded"  # Generated ads must never enter figures about real ones.
    return dict(sorted(sources.items()))


def _register_pages(entry: Entry, sources: dict[str, Source]) -> None:
    """Two requests can return the same bytes, which are then one source."""
    query = entry["query"]
    for number, page in enumerate(entry["pages"], entry.get("pages_before", 0) + 1):
        if not page["is_source"]:
            continue
        source = sources.setdefault(page["sha256"], Source(page["sha256"], entry["is_synthetic"]))
        if source.requested_at is None:
            source.file_names = source.file_names or [f"{entry['window']['start']}-{entry['query_id']}-{number}.json"]
            source.country = query["country"]
        elif source.country != query["country"]:
            source.country = None
        source.requested_at = max(filter(None, (source.requested_at, page["requested_at"])), key=datetime.fromisoformat)
        source.search_terms = source.search_terms or query["search_terms"]
        source.ad_types = sorted({*source.ad_types, query["ad_type"]})


def import_batches(ledger: list[Entry]) -> list[list[str]]:
    """Each set of files that came in one import, from one folder, or both."""
    batches: dict[tuple[int | None, str | None], set[str]] = defaultdict(set)
    for number, entry in enumerate(ledger):
        for file in entry["files"] if entry["kind"] == "import" else ():
            folder = file.get("folder_id")
            for key in ((number, None), (number, folder), (None, folder)) if folder else ((number, None),):
                batches[key].add(file["sha256"])
    return sorted(map(sorted, {frozenset(batch) for batch in batches.values() if len(batch) > 1}))


def sources_by_arrival(ledger: list[Entry]) -> list[str]:
    brought = (
        entry["files" if entry["kind"] == "import" else "pages"] for entry in ledger if entry["kind"] in _BRINGING
    )
    return list(dict.fromkeys(file["sha256"] for files in brought for file in files))


def folder_id(path: Path) -> str:
    """Tells a file's folder from others, without putting its name on record."""
    return sha256_bytes(bytes(path.resolve().parent))[:8]


def new_import_id() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d-%H%M%S}-{uuid.uuid4().hex[:4]}"


def import_ids(ledger: list[Entry]) -> list[str]:
    return list(dict.fromkeys(entry["import_id"] for entry in ledger if entry["kind"] == "import"))


def find_source(study: Study, reference: str) -> Source:
    """The source with this hash, start of a hash or file name, or with this file's content."""
    sources = registered_sources(read_ledger(study))
    path = Path(reference)
    shown = without_tokens(reference)
    if path.is_file():
        from audit_pipeline.raw.intake import source_hashes

        found = [sources[sha256] for sha256 in sorted(sources.keys() & set(source_hashes(path)))]
        if not found:
            raise AuditError(f"{shown} was not imported, or has changed since. Name the source by its hash.")
    else:
        found = [
            source
            for source in sources.values()
            if shown in source.file_names
            or (len(reference) >= _SHORTEST_PREFIX and source.sha256.startswith(reference.lower()))
        ]
    if not found:
        raise AuditError(
            f"No source in {study.root} matches {shown}. Give a file name, or {_SHORTEST_PREFIX} or more characters "
            'of a hash: `adaudit sql "select source_sha256, file_names from sources"` lists them.'
        )
    if len(found) > 1:
        hashes = ", ".join(source.sha256[:12] for source in found)
        raise AuditError(f"{shown} matches {len(found)} sources. Name one by its hash: {hashes}.")
    return found[0]


def withdraw(study: Study, source: Source, reason: str | None = None) -> None:
    append_entry(study, "withdrawal", {"sha256": source.sha256, "reason": reason and without_tokens(reason)})


def reinstate(study: Study, source: Source, reason: str | None = None) -> None:
    append_entry(study, "reinstatement", {"sha256": source.sha256, "reason": reason and without_tokens(reason)})
