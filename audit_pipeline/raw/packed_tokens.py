"""Removes tokens from a workbook or a parquet file, whose text is compressed. One with no token is left as it is."""

import io
import re
import zipfile
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.containers.binary_tables import (
    PARQUET_START,
    ROWS_AT_ONCE,
    ZIP_START,
    damage_named,
    open_parquet,
    open_workbook,
)
from audit_pipeline.raw.tokens import may_hold_token, remove_text_tokens

_BETWEEN_RUNS = re.compile(rb"</t>\s*</r>\s*<r>\s*(?:<rPr>(?:<[^<>]*/>|\s)*</rPr>\s*|<rPr/>)?<t(?: [^<>]*)?>")


def remove_packed_tokens(data: bytes) -> tuple[bytes, int]:
    if data.startswith(PARQUET_START):
        with damage_named("parquet file"):
            return _from_parquet(data)
    with damage_named("zip archive or workbook"):
        return _from_workbook(data)


def _from_workbook(data: bytes, is_embedded: bool = False) -> tuple[bytes, int]:
    parts, removed = {}, 0
    with open_workbook(data) as archive:
        for member in archive.infolist():
            part = archive.read(member)
            if not part.startswith(ZIP_START):
                # A change of font within a cell can cut a token in two.
                cleaned, found = remove_text_tokens(_BETWEEN_RUNS.sub(b"", part))
            elif is_embedded:
                raise SourceError("it has a document within a document; copy the sheet of ads to a new workbook")
            else:
                cleaned, found = _from_workbook(part, is_embedded=True)
            parts[member.filename], removed = cleaned if found else part, removed + found
    if not removed:
        return data, 0
    written = io.BytesIO()
    with zipfile.ZipFile(written, "w") as archive:
        for name, part in parts.items():
            member = zipfile.ZipInfo(name)  # Undated, so that the same workbook gives the same bytes.
            member.create_system = 0
            archive.writestr(member, part, zipfile.ZIP_DEFLATED)
    return written.getvalue(), removed


def _from_parquet(data: bytes) -> tuple[bytes, int]:
    removed = 0

    def cleaned(value: Any) -> Any:
        nonlocal removed
        if isinstance(value, dict):
            return {key: _by_name(key, item, cleaned) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(cleaned, value))
        if not isinstance(value, str | bytes):
            return value
        result, found = remove_text_tokens(value.encode() if isinstance(value, str) else value)
        removed += found
        return value if not found else result.decode() if isinstance(value, str) else result

    file = open_parquet(data)
    schema = file.schema_arrow.with_metadata(cleaned(file.schema_arrow.metadata or {}))
    written = pa.BufferOutputStream()
    with pq.ParquetWriter(written, schema) as writer:
        for batch in file.iter_batches(ROWS_AT_ONCE, use_threads=False):
            columns = [
                pa.array(_by_name(field.name, column.to_pylist(), cleaned), field.type)
                if _may_hold_token(field, column)
                else column
                for field, column in zip(schema, batch.columns, strict=True)
            ]
            writer.write_batch(pa.record_batch(columns, schema=schema))
    return (written.getvalue().to_pybytes(), removed) if removed else (data, 0)


def _may_hold_token(field: pa.Field, column: pa.Array) -> bool:
    """Text lies whole in a column's buffers, which are far quicker to search than its values."""
    if "dictionary" in str(field.type):
        return True
    places = (f"{field.name} {field.type}".encode(), *(buffer.to_pybytes() for buffer in column.buffers() if buffer))
    return any(map(may_hold_token, places))


def _by_name(name: Any, value: Any, cleaned: Callable[[Any], Any]) -> Any:
    """In a column that is named for them, tokens of any form are known."""
    if name not in ("access_token", "client_secret"):
        return cleaned(value)
    if isinstance(value, list):
        return [_by_name(name, item, cleaned) for item in value]
    return cleaned(f"{name}={value}").partition("=")[2] if isinstance(value, str) else cleaned(value)
