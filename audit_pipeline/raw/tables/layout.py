"""What each column of a table of ads means. A reader of tables only has to say this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from audit_pipeline.raw.audience.groups import Unit
from audit_pipeline.tables.common import META


class Amount(NamedTuple):
    """A column of shares or counts, with as much of its group as its name says."""

    column: int
    country: str | None = None
    age: str | None = None
    gender: str | None = None


@dataclass(frozen=True)
class Layout:
    format: str
    fields: Mapping[str, tuple[int, ...]]
    """The columns of each API field, best first. Those of an id are joined instead."""
    bounds: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """The columns of each range's `lower_bound` and `upper_bound`."""
    amounts: tuple[Amount, ...] = ()
    by: Mapping[str, int] = field(default_factory=dict)
    """The columns that name a row's `country`, `age`, `gender` or `region`. With any, an ad takes several rows."""
    unit: Unit | None = None
    """What the amounts are; None leaves it to their sums."""
    platform: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    """Meta's word for each of the table's own names for a group, in lower case."""
    adds_repeats: bool = False
    needs_every_amount: bool = False
    """Meta leaves out a count of 0. Elsewhere, a row with no count may be one that was withheld."""
    searched: tuple[int, ...] = ()
    """The columns in whose names and cells the other fields are looked for."""

    @property
    def ad_columns(self) -> set[int]:
        """Those that are known to describe the whole ad."""
        ends = {column for ends in self.bounds.values() for column in ends.values()}
        return ends.union(*self.fields.values())

    @property
    def group_columns(self) -> set[int]:
        return {*self.by.values(), *(amount.column for amount in self.amounts)}

    @property
    def has_own_bands(self) -> bool:
        return self.platform not in (None, META)


ReadHeader = Callable[[list[str]], Layout | None]
"""Returns None for a header that is not in its format."""
