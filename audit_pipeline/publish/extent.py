"""How much of a collection the results rest on."""

from dataclasses import dataclass
from datetime import date

import duckdb

from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.wording import counted

_EXTENT = """
SELECT count(*) AS slices,
       count(*) FILTER (status <> 'incomplete') AS finished,
       count(*) FILTER (status = 'sampled') AS sampled,
       count(*) FILTER (status = 'incomplete' AND ads > 0) AS cut_short,
       min(window_start)::DATE AS first_day, max(window_end)::DATE AS last_day,
       len(list_distinct(flatten(list(generate_series(window_start, window_end, INTERVAL 1 DAY))))) AS days
FROM api_slices WHERE is_latest
"""


@dataclass(frozen=True)
class Extent:
    slices: int
    finished: int
    sampled: int
    cut_short: int
    first_day: date
    last_day: date
    days: int

    @property
    def headline(self) -> str:
        period = f"from {self.first_day} to {self.last_day}"
        if self.days < (span := (self.last_day - self.first_day).days + 1):
            period = f"over {self.days:,} of the {span:,} days {period}"
        if self.finished == self.slices:
            return f"This rests on {counted(self.slices, 'finished slice')} of the archive, {period}."
        done = f"{self.finished:,} of {counted(self.slices, 'slice')} finished"
        return f"This rests on an incomplete collection: {done}, {period}."

    @property
    def detail(self) -> str:
        sentences = ["A slice is one query over one window of dates."]
        if self.cut_short:
            sentences.append(
                f"Meta's first pages are no random sample, and they are all that {counted(self.cut_short, 'slice')} "
                "gave, so the figures may change."
            )
        if self.sampled:
            sentences.append("The control is a random sample of the advertisers that its queries found.")
        return " ".join(sentences)


def read_extent(database: duckdb.DuckDBPyConnection) -> Extent | None:
    """None if nothing was pulled."""
    (row,) = fetch_dicts(database, _EXTENT)
    return Extent(**row) if row["slices"] else None
