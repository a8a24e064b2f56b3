"""The parquet layout of a parsed source: one row per record, accepted or not."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

import polars as pl
import pyarrow as pa

from audit_pipeline.tables.common import AD_ID, PLACE, POSITION, SOURCE
from audit_pipeline.tables.snapshots import (
    DETAIL_COLUMNS,
    EU_TOTAL_REACH,
    TARGET_COLUMNS,
    TEXT_COLUMNS,
    UNGROUPED_SHARE,
)

_FLAT = (
    SOURCE,
    POSITION,
    PLACE,
    AD_ID,
    *DETAIL_COLUMNS,
    *TEXT_COLUMNS,
    EU_TOTAL_REACH,
    *TARGET_COLUMNS,
    UNGROUPED_SHARE,
)
_TEXT, _NUMBER, _INTEGER = pl.String(), pl.Float64(), pl.Int64()

# Each struct's fields are in the order of the tuples that the readers give.
_NESTED: dict[str, dict[str, pl.DataType]] = {
    "cells": {"country": _TEXT, "age": _TEXT, "gender": _TEXT, "share": _NUMBER, "reach": _INTEGER},
    "regions": {"region": _TEXT, "share": _NUMBER},
    "locations": {
        "location": _TEXT,
        "location_type": _TEXT,
        "is_excluded": pl.Boolean(),
        "obfuscated_locations": _INTEGER,
    },
}

PARSED_SCHEMA = pl.Schema(
    {
        **{column.name: column.dtype for column in _FLAT},
        "search_terms": _TEXT,
        "searched_countries": pl.List(_TEXT),
        "declared_categories": pl.List(_TEXT),
        "has_categories": pl.Boolean(),
        "reason": _TEXT,
        "words_hash": _INTEGER,
        **{name: pl.List(pl.Struct(fields)) for name, fields in _NESTED.items()},
    }
)
ARROW_SCHEMA = PARSED_SCHEMA.to_frame().to_arrow(compat_level=pl.CompatLevel.oldest()).schema


def to_arrow(columns: Mapping[str, Sequence[Any]]) -> pa.Table:
    hashes = map(_words_hash, columns["text"], columns["link_title"], columns["link_description"])
    return pa.Table.from_pydict({**columns, "words_hash": list(hashes)}, ARROW_SCHEMA)


def _words_hash(*texts: str | None) -> int | None:
    """Of the first text that there is. With it, a whole study's texts are compared without being read."""
    words = next(filter(None, texts), None)
    return None if words is None else int.from_bytes(blake2b(words.encode(), digest_size=8).digest(), signed=True)
