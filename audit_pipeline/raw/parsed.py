"""Each source's records as parquet, keyed by its hash and the readers' version, so that nothing is parsed twice."""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import pyarrow.parquet as pq

from audit_pipeline.raw.containers.content import Content
from audit_pipeline.raw.formats.mapped.mapping import Mappings, read_mappings
from audit_pipeline.raw.options import UNITS, ImportOptions, Reading
from audit_pipeline.raw.readers.parse import Parse, parse_to_parquet
from audit_pipeline.raw.store import raw_path
from audit_pipeline.storage.files import code_version, sha256_bytes, sha256_file, write_atomically, written_aside
from audit_pipeline.storage.study import Study

_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Parsed:
    path: Path
    parse: Parse


class _Receipt(msgspec.Struct):
    parquet_sha256: str | None
    parse: Parse


@cache
def reader_version() -> str:
    readers = ("audience", "containers", "fields", "formats", "readers", "tables", "values", "limits.py")
    parts = (*(f"raw/{part}" for part in readers), "storage/text.py", "tables/common.py", "tables/snapshots.py")
    return code_version(*(_PACKAGE / part for part in parts))


def study_mappings(study: Study) -> Mappings:
    return read_mappings(study.section("mappings"), study.config) if study.config.exists() else {}


def parsing_version(study: Study) -> str:
    """The study's mappings decide how a table is parsed as much as the readers do."""
    mappings = {name: mapping.model_dump() for name, mapping in study_mappings(study).items()}
    return f"{reader_version()}-{sha256_bytes(msgspec.json.encode(mappings))[:12]}" if mappings else reader_version()


def parsed_before(study: Study, sha256: str, reading: Reading) -> Parsed | None:
    path = _parsed_path(study, sha256, reading)
    try:
        receipt = msgspec.json.decode(path.with_suffix(".json").read_bytes(), type=_Receipt)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    return Parsed(path, receipt.parse) if receipt.parquet_sha256 == sha256_file(path) else None


def parse_once(study: Study, sha256: str, data: Content, reading: Reading) -> Parsed:
    if parsed := parsed_before(study, sha256, reading):
        return parsed
    path = _parsed_path(study, sha256, reading)
    # A crash can only cost a second parse, since the receipt's hash is checked, so neither file is flushed.
    with written_aside(path, flush=False) as temporary:
        parse = parse_to_parquet(
            data, sha256, temporary, reading.date_order, study_mappings(study), UNITS.get(reading.unit or "")
        )
    write_atomically(path.with_suffix(".json"), msgspec.json.encode(_Receipt(sha256_file(path), parse)), flush=False)
    return Parsed(path, parse)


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
    """A source's line in a table. Accepted and rejected are counted in the parquet, apart from the reader's count."""
    row: dict[str, Any] = {
        "source_sha256": sha256,
        "raw_path": raw_path(study, sha256).relative_to(study.root).as_posix(),
    }
    if parsed:
        with pq.ParquetFile(parsed.path) as file:
            reasons = file.read(["reason"], use_threads=False)["reason"]
        row.update(
            shape=parsed.parse.format,
            encoding=parsed.parse.encoding,
            search_terms=parsed.parse.search_terms,
            records=parsed.parse.records,
            accepted=reasons.null_count,
            rejected=len(reasons) - reasons.null_count,
            ads=parsed.parse.ads,
            duplicates=parsed.parse.duplicates,
            ads_without_demographics=parsed.parse.ads_without_demographics,
            unread_columns=parsed.parse.unread_columns,
            parsed_path=parsed.path.relative_to(study.root).as_posix(),
        )
    return row
