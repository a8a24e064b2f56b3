"""Takes in one file: removes its tokens, parses it and, if it is fit, stores it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.parsed import discard, file_row, parse_once
from audit_pipeline.raw.readers.parse import Parse
from audit_pipeline.raw.store import read_raw, store_raw
from audit_pipeline.raw.tokens import remove_tokens, without_tokens
from audit_pipeline.storage.files import sha256_bytes
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.raw import MOST_REJECTED
from audit_pipeline.wording import counted

LARGEST_FILE = 2**30


@dataclass(frozen=True)
class Stored:
    row: dict[str, Any]
    """Its line in `imported_files`."""
    entry: dict[str, Any]
    """What the ledger will say of it."""
    parse: Parse


def store_file(
    study: Study, path: Path, date_order: str | None, earlier_orders: dict[str, str]
) -> Stored | SourceError | OSError:
    """The error is returned, and not raised, so that the other files of a parallel import go on."""
    try:
        return _store(study, path, date_order, earlier_orders)
    except (SourceError, OSError) as error:
        return error


def _store(study: Study, path: Path, date_order: str | None, earlier_orders: dict[str, str]) -> Stored:
    if (size := path.stat().st_size) > LARGEST_FILE:
        raise SourceError(f"it has {size:,} bytes, and the limit is {LARGEST_FILE:,}; split it")
    original = path.read_bytes()
    data, tokens = remove_tokens(original)
    sha256 = sha256_bytes(data)
    parsed = parse_once(study, sha256, data, date_order or earlier_orders.get(sha256))
    parse = parsed.parse
    if parse.rejected > MOST_REJECTED * parse.records:
        discard(parsed)
        raise SourceError(
            f"{parse.rejected:,} of its {counted(parse.records, 'record')} cannot be read, "
            f"and the limit is {MOST_REJECTED:.0%}. The first is {parse.first_rejection}"
        )
    store_raw(study, sha256, data)
    name = without_tokens(path.name)
    row = {**file_row(study, sha256, parsed), "file_name": name, "is_intact": read_raw(study, sha256) is not None}
    entry = {
        "name": name,
        "sha256": sha256,
        "bytes": len(data),
        "tokens_removed": tokens,
        "original_sha256": sha256_bytes(original) if tokens else sha256,
        "is_synthetic": parse.is_synthetic,
    }
    return Stored(row, entry, parse)
