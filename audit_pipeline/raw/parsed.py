"""Each source's records as parquet, keyed by its hash and the readers' version, so that nothing is parsed twice."""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import pyarrow.parquet as pq

from audit_pipeline.raw.readers.parse import Parse, parse_to_parquet
from audit_pipeline.raw.store import raw_path
from audit_pipeline.storage.files import code_version, sha256_file, write_atomically, written_aside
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
    return code_version(_PACKAGE / "raw/readers", _PACKAGE / "tables/common.py", _PACKAGE / "tables/snapshots.py")


def parse_once(study: Study, sha256: str, data: bytes, date_order: str | None) -> Parsed:
    path = study.derived / "parsed" / reader_version() / f"{sha256}{f'-{date_order}' if date_order else ''}.parquet"
    receipt_path = path.with_suffix(".json")
    try:
        receipt = msgspec.json.decode(receipt_path.read_bytes(), type=_Receipt)
        if receipt.parquet_sha256 == sha256_file(path):
            return Parsed(path, receipt.parse)
    except (FileNotFoundError, msgspec.DecodeError):
        pass
    # A crash can only cost a second parse, since the receipt's hash is checked, so neither file is flushed.
    with written_aside(path, flush=False) as temporary:
        parse = parse_to_parquet(data, sha256, temporary, date_order)
    write_atomically(receipt_path, msgspec.json.encode(_Receipt(sha256_file(path), parse)), flush=False)
    return Parsed(path, parse)


def discard(parsed: Parsed) -> None:
    parsed.path.with_suffix(".json").unlink(missing_ok=True)
    parsed.path.unlink(missing_ok=True)


def discard_other_versions(study: Study) -> None:
    for folder in (study.derived / "parsed").glob("*"):
        if folder.name != reader_version():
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
            shape=parsed.parse.shape,
            encoding=parsed.parse.encoding,
            search_terms=parsed.parse.search_terms,
            records=parsed.parse.records,
            accepted=reasons.null_count,
            rejected=len(reasons) - reasons.null_count,
            parsed_path=parsed.path.relative_to(study.root).as_posix(),
        )
    return row
