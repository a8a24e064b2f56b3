"""One country's job ads by occupation and by pay."""

from dataclasses import dataclass

import duckdb

from audit_pipeline.publish.report.cell_references import Cells, read_cells
from audit_pipeline.publish.report.comparisons import Compared, compared
from audit_pipeline.skew.job_measures import JOB_MEASURES
from audit_pipeline.skew.occupation_pairs import PAIR
from audit_pipeline.skew.pay_slopes import PAY_SLOPES
from audit_pipeline.skew.rank import PAY_RANK_EXPOSURE
from audit_pipeline.skew.segregation import INDEX, WORKFORCE_SLOPE
from audit_pipeline.skew.subclass_names import ISCO, OCCUPATION

FOREMOST_OCCUPATIONS = 14
_PAIRS_LISTED = 20


@dataclass(frozen=True)
class Jobs:
    occupations: list[Compared]
    groups: list[Compared]
    """ISCO-08 sub-major groups. Like the named occupations, they are in order of women's share."""
    measures: list[Cells]
    pay_ranks: list[Cells]

    @property
    def foremost(self) -> list[Compared]:
        """For the main page. They are chosen by size, since a choice by share would overstate the spread."""
        rows = self.occupations if self.occupations[2:] else max(self.occupations, self.groups, key=len)
        largest = sorted(rows, key=lambda row: (-row.own["advertisers"], -row.own["ads"], row.own["subclass"]))
        return [row for row in rows if row in largest[:FOREMOST_OCCUPATIONS]]

    @property
    def slope(self) -> Cells | None:
        return self._most_telling(WORKFORCE_SLOPE)

    @property
    def index(self) -> Cells | None:
        return self._most_telling(INDEX)

    @property
    def pairs(self) -> list[Cells]:
        rows = sorted(self._estimated(PAIR), key=lambda row: (not row["is_finding"], -row["advertisers"]))
        return rows[:_PAIRS_LISTED]

    @property
    def all_pairs(self) -> int:
        return len(self._estimated(PAIR))

    @property
    def pay_slopes(self) -> list[Cells]:
        return sorted(self._estimated(*PAY_SLOPES), key=lambda row: row["audience_group"] != "female")

    def _estimated(self, *measures: str) -> list[Cells]:
        return [row for row in self.measures if row["measure"] in measures and row["estimate"] is not None]

    def _most_telling(self, measure: str) -> Cells | None:
        """The openly targeted ads first. An estimate with no interval says too little to be shown."""
        sets = {row["ad_set"]: row for row in self._estimated(measure) if row["estimate_low"] is not None}
        return sets.get("open") or sets.get("all")


def read_jobs(database: duckdb.DuckDBPyConnection, country: str | None, rows: list[Cells]) -> Jobs:
    """`rows` are the country's comparisons."""
    jobs = [row for row in rows if row["label"] == "employment"]
    if not jobs:
        return Jobs([], [], [], [])

    def by_share(prefix: str) -> list[Compared]:
        found = compared([row for row in jobs if (row["subclass"] or "").startswith(prefix)], "female")
        return sorted(found, key=lambda row: row.own["share"])

    here = "country IS NOT DISTINCT FROM ?"
    ranked = f"{here} AND audience_group = 'female' AND top_share NOT NULL"
    return Jobs(
        by_share(OCCUPATION),
        by_share(ISCO),
        read_cells(database, JOB_MEASURES, here, country),
        sorted(read_cells(database, PAY_RANK_EXPOSURE, ranked, country), key=lambda row: -row["ads"]),
    )
