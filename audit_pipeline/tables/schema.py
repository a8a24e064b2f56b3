"""What a table declaration consists of."""

from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

Kind = Literal["text", "integer", "number", "share", "flag", "time", "texts"]

_SLICE = 500_000

_TYPES: dict[Kind, tuple[pl.DataType, str]] = {
    "text": (pl.String(), "VARCHAR"),
    "integer": (pl.Int64(), "BIGINT"),
    "number": (pl.Float64(), "DOUBLE"),
    "share": (pl.Float64(), "DOUBLE"),
    "flag": (pl.Boolean(), "BOOLEAN"),
    # Times are UTC and carry no zone, so no query's result depends on the reader's clock settings.
    "time": (pl.Datetime("us"), "TIMESTAMP"),
    "texts": (pl.List(pl.String), "VARCHAR[]"),
}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    description: str
    required: bool = False
    values: tuple[str, ...] = ()
    bounds: tuple[float, float | None] | None = None
    paper: str | None = None
    """The variable of Kingsley et al. 2020 that this column holds."""
    pattern: str | None = None
    """What is allowed besides `values`."""

    @property
    def dtype(self) -> pl.DataType:
        return _TYPES[self.kind][0]

    @property
    def sql_type(self) -> str:
        return _TYPES[self.kind][1]

    @property
    def limits(self) -> tuple[float, float | None] | None:
        return (0, 1) if self.kind == "share" else self.bounds

    def as_paper(self, variable: str) -> "Column":
        return replace(self, paper=variable)


def count(name: str, description: str, *, required: bool = True, paper: str | None = None) -> Column:
    return Column(name, "integer", description, required, bounds=(0, None), paper=paper)


@dataclass(frozen=True)
class Table:
    name: str
    stage: str
    description: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    lineage: dict[str, str] = field(default_factory=dict, compare=False)
    """For each pattern of column names, the columns of other tables that they come from."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.dtype for column in self.columns})

    def arrange(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The declared columns in order, numbers widened, sorted by key. What is amiss is left for the gate."""
        kept = [column for column in self.columns if column.name in frame.columns]
        frame = frame.select(
            pl.col(column.name).cast(column.dtype) if _only_needs_widening(frame, column) else column.name
            for column in kept
        )
        key = [name for name in self.key if name in frame.columns]
        return frame if not key or _is_in_order(frame, key) else frame.sort(key, nulls_last=True)


def _is_in_order(frame: pl.DataFrame, key: list[str]) -> bool:
    """Spares a sort, which copies the table. In overlapping slices, since the test encodes the rows that it sees."""
    starts = range(0, frame.height, _SLICE)
    return all(frame.slice(start, _SLICE + 1).is_sorted(key, nulls_last=True) for start in starts)


def _only_needs_widening(frame: pl.DataFrame, column: Column) -> bool:
    found = frame[column.name]
    is_whole = found.dtype.is_integer() or found.dtype == pl.Decimal(38, 0)
    if column.kind in ("number", "share"):
        return is_whole or found.dtype.is_decimal() or found.null_count() == len(found)
    return (is_whole and column.kind == "integer") or found.null_count() == len(found)
