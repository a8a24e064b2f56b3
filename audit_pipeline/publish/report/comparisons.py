"""Chooses the comparisons that a page shows, of the many that the database holds."""

from dataclasses import dataclass
from typing import Any

import duckdb

from audit_pipeline.publish.report.cell_references import Cells, read_cells
from audit_pipeline.publish.report.scales import Scale, scale_for
from audit_pipeline.skew.comparisons import COMPARISONS
from audit_pipeline.skew.distances import DISTANCES
from audit_pipeline.skew.gap_split import GAP_SPLIT
from audit_pipeline.tables import comparisons as tables
from audit_pipeline.tables.age_bands import in_order
from audit_pipeline.tables.common import AUDITED_CLASSES, LABELS
from audit_pipeline.tables.schema import Table

MOST_COUNTRIES = 4

_COUNTRIES = f"""
SELECT label, country, count(*) AS ads FROM ad_audiences
WHERE is_main_country AND is_large_enough AND NOT is_doubtful AND label IN {AUDITED_CLASSES}
GROUP BY ALL ORDER BY ads DESC, label, country
"""


@dataclass(frozen=True)
class Compared:
    """One group's share of one set of ads, against each baseline that there is."""

    baselines: dict[str, Cells]

    @property
    def own(self) -> Cells:
        return next(iter(self.baselines.values()))

    def against(self, *baselines: str) -> Cells | None:
        """The first of these baselines that has a figure."""
        rows = (self.baselines.get(baseline) for baseline in baselines)
        return next((row for row in rows if row and row["baseline_share"] is not None), None)


@dataclass(frozen=True)
class Comparisons:
    places: list[tuple[str, str | None]]
    """Each class and country shown; a class's largest country comes first."""
    rows: list[Cells]
    distances: list[Cells]
    splits: list[Cells]

    @property
    def leading(self) -> dict[str, str | None]:
        """Each class's largest country."""
        return {label: next(country for of, country in self.places if of == label) for label, _ in self.places}

    @property
    def ages(self) -> list[str]:
        """The platform's bands of adults, if it has any to compare by."""
        return in_order(row["audience_group"] for row in self.rows if row["dimension"] == "age")

    def grids(self, *, of_subclasses: bool = False) -> list[dict[str, Cells]]:
        """For each class in its largest country, the gender x age cells against the control, or else residents."""
        leading = self.leading
        rows = [r for r in self.rows if bool(r["subclass"]) == of_subclasses and r["country"] == leading[r["label"]]]
        grids: dict[tuple[str, str | None], dict[str, Cells]] = {}
        for group in (f"{gender} {age}" for gender in tables.COMPARED_GENDERS for age in self.ages):
            for row in compared(rows, group):
                grid = grids.setdefault((row.own["label"], row.own["subclass"]), {})
                grid[group] = row.against("control", "population", "user") or row.own
        return list(grids.values())


def compared(rows: list[Cells], group: str) -> list[Compared]:
    """One group's share, for each class or subclass and country among these rows of `comparisons`."""
    found: dict[tuple[Any, ...], dict[str, dict[str, Cells]]] = {}
    for row in rows:
        if row["audience_group"] == group and row["share"] is not None:
            sets = found.setdefault((row["label"], row["country"], row["subclass"]), {})
            sets.setdefault(row["ad_set"], {})[row["baseline"]] = row
    return [_most_telling(sets) for sets in found.values()]


def read_distances_and_splits(
    database: duckdb.DuckDBPyConnection, where: str, *values: Any
) -> tuple[list[Cells], list[Cells]]:
    headline = f"ad_set = 'all' AND audience_group IN {tables.HEADLINE_GROUPS}"
    splits = read_cells(database, GAP_SPLIT, f"{where} AND {headline}", *values)
    return read_cells(database, DISTANCES, f"{where} AND dimension = 'gender_age'", *values), sorted(
        splits, key=lambda row: LABELS.index(row["label"])
    )


def read_comparisons(database: duckdb.DuckDBPyConnection) -> Comparisons:
    """The audited classes' comparisons in the largest countries, and in each class's own largest."""
    ranked = database.execute(_COUNTRIES).fetchall()
    countries = list(dict.fromkeys(country for _, country, _ in ranked))
    leading = {label: country for label, country, _ in reversed(ranked)}
    shown = {*countries[:MOST_COUNTRIES], *leading.values()}
    places = sorted(((label, country) for label, country, _ in ranked if country in shown), key=_by_class)
    return Comparisons(places, read_in_places(database, COMPARISONS, places, "level = 'class'"), [], [])


def read_in_places(
    database: duckdb.DuckDBPyConnection,
    table: Table,
    places: list[tuple[str, str | None]],
    where: str = "true",
    *values: Any,
) -> list[Cells]:
    """A table's rows about these classes and countries, in their order."""
    names = [f"{label} {country or ''}" for label, country in places]
    rows = read_cells(database, table, f"{where} AND concat(label, ' ', country) IN ?::VARCHAR[]", *values, names)
    return sorted(rows, key=lambda row: places.index((row["label"], row["country"])))


def share_scale(rows: list[Compared]) -> Scale:
    columns = [f"{name}{end}" for name in ("share", "baseline_share") for end in ("", "_low", "_high")]
    return scale_for(cells[column] for row in rows for cells in row.baselines.values() for column in columns)


def gap_scale(rows: list[Cells], *columns: str) -> Scale:
    return scale_for([-0.01, 0.01, *(row[column] for row in rows for column in columns)])


def shade(cell: Cells) -> str:
    """A grid cell's colour. Only a ratio whose interval leaves out parity gets one."""
    ratio, low, high = (cell[f"representation_ratio{end}"] for end in ("", "_low", "_high"))
    if low is None or high is None or low <= 1 <= high or 0.9 <= ratio <= 1 / 0.9:
        return "even"
    return f"{'less' if ratio < 1 else 'more'}-{1 if 0.8 <= ratio <= 1.25 else 2}"


def _most_telling(sets: dict[str, dict[str, Cells]]) -> Compared:
    """The openly targeted ads, on which findings rest, unless they are a remnant too small for an interval."""
    everything = Compared(sets["all"])
    if "open" not in sets:
        return everything
    opened = Compared(sets["open"])
    return everything if opened.own["is_descriptive"] and 2 * opened.own["ads"] < everything.own["ads"] else opened


def _by_class(place: tuple[str, str | None]) -> int:
    return LABELS.index(place[0])
