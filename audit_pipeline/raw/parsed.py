"""Each source's records as parquet, keyed by its hash and the readers' version, so that nothing is parsed twice."""

import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pyarrow.parquet as pq

from audit_pipeline.raw.containers.content import Content
from audit_pipeline.raw.formats.mapped.mapping import Mappings, read_mappings
from audit_pipeline.raw.options import UNITS, ImportOptions, Reading
from audit_pipeline.raw.readers.parse import Parse, parse_to_parquet
from audit_pipeline.raw.store import HashOf, raw_path
from audit_pipeline.storage.files import sha256_file, sha256_json, write_atomically, written_aside
from audit_pipeline.storage.study import Study
from audit_pipeline.storage.versions import module_version


class Parsed(NamedTuple):
    path: Path
    parse: Parse
    accepted: int
    rejected: int
    """Both are counted in the parquet, apart from the reader's own count."""


class _Receipt(msgspec.Struct):
    parquet_sha256: str | None
    parse: Parse
    accepted: int
    rejected: int


def reader_version() -> str:
    return module_version("audit_pipeline.raw.readers.parse")


def study_mappings(study: Study) -> Mappings:
    return _mappings(study, study.config.read_bytes()) if study.config.exists() else {}


@lru_cache(maxsize=1)
def _mappings(study: Study, config: bytes) -> Mappings:
    """Every file asks for them, so they are checked once for each content of study.toml."""
    return read_mappings(study.section("mappings"), study.config)


def parsing_version(study: Study) -> str:
    """The study's mappings decide how a table is parsed as much as the readers do."""
    mappings = [[name, mapping.model_dump_json()] for name, mapping in study_mappings(study).items()]
    return f"{reader_version()}-{sha256_json(mappings)[:12]}" if mappings else reader_version()


def parsed_before(study: Study, sha256: str, reading: Reading, hash_of: HashOf = sha256_file) -> Parsed | None:
    path = _parsed_path(study, sha256, reading)
    try:
        receipt = msgspec.json.decode(path.with_suffix(".json").read_bytes(), type=_Receipt)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    is_sound = receipt.parquet_sha256 == hash_of(path)
    return Parsed(path, receipt.parse, receipt.accepted, receipt.rejected) if is_sound else None


def parse_once(study: Study, sha256: str, data: Content, reading: Reading) -> Parsed:
    if parsed := parsed_before(study, sha256, reading):
        return parsed
    path = _parsed_path(study, sha256, reading)
    # A crash can only cost a second parse, since the receipt's hash is checked, so neither file is flushed.
    with written_aside(path, flush=False) as temporary:
        parse = parse_to_parquet(
            data, sha256, temporary, reading.date_order, study_mappings(study), UNITS.get(reading.unit or "")
        )
    with pq.ParquetFile(path) as file:
        reasons = file.read(["reason"], use_threads=False)["reason"]
    counts = reasons.null_count, len(reasons) - reasons.null_count
    receipt = msgspec.json.encode(_Receipt(sha256_file(path), parse, *counts))
    write_atomically(path.with_suffix(".json"), receipt, flush=False)
    return Parsed(path, parse, *counts)


def _parsed_path(study: Study, sha256: str, reading: Reading) -> Path:
    """The ledger may be a stranger's, so what goes from it into the path is checked."""
    name = "-".join(filter(None, (raw_path(study, sha256).stem, *ImportOptions(None, *reading).reading)))
    return study.derived / "parsed" / parsing_version(study) / f"{name}.parquet"


def discard(parsed: Parsed) -> None:
    parsed.path.with_suffix(".json").unlink(missing_ok=True)
    parsed.path.unlink(missing_ok=True)


def discard_other_versions(study: Study) -> None:
    current = parsing_version(study)
    for folder in (study.derived / "parsed").glob("*"):
        if folder.name != current:
            shutil.rmtree(folder, ignore_errors=True)


def file_row(study: Study, sha256: str, parsed: Parsed | None) -> dict[str, Any]:
    """A source's line in a table."""
    row: dict[str, Any] = {
        "source_sha256": sha256,
        "raw_path": raw_path(study, sha256).relative_to(study.root).as_posix(),
    }
    if parsed:
        row.update(
            shape=parsed.parse.format,
            encoding=parsed.parse.encoding,
            search_terms=parsed.parse.search_terms,
            records=parsed.parse.records,
            accepted=parsed.accepted,
            rejected=parsed.rejected,
            ads=parsed.parse.ads,
            duplicates=parsed.parse.duplicates,
            ads_without_demographics=parsed.parse.ads_without_demographics,
            unread_columns=parsed.parse.unread_columns,
            parsed_path=parsed.path.relative_to(study.root).as_posix(),
        )
    return row
