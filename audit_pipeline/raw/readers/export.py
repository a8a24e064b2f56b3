"""What the reader of every format returns: a file's records, with their values as written."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from audit_pipeline.raw.audience.groups import Audience
from audit_pipeline.raw.tables.sheets import Sheet
from audit_pipeline.raw.values.literals import Written


class Query(NamedTuple):
    """The search that found a record, as far as its file says."""

    search_terms: str | None = None
    ad_type: str | None = None
    countries: tuple[str, ...] = ()


class Record(NamedTuple):
    place: str
    fields: Mapping[str, Written]
    """By the names that the file uses."""
    fault: str | None = None
    """Why the record has no fields."""
    query: Query = Query()
    audience: Audience | None = None
    """Where a table has it in rows or columns, and not in a field."""
    platform: str | None = None
    """Set if the ad is not from the Ad Library."""
    origin: Mapping[str, Written] | tuple[int, ...] | bytes | None = None
    """What the file holds, where that is not `fields`: other fields, the numbers of rows, or an unreadable line."""


@dataclass(frozen=True)
class Export:
    format: str
    records: Callable[[], Iterator[Record]]
    sheet: Sheet | None = None
    unread: dict[str, None] = field(default_factory=dict)
    """The columns or keys that hold a value and are not read. It fills as the records are."""
