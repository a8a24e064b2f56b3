"""Runs the SQL that sums each advertiser's ads. All inference starts from such sums."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, Array
from audit_pipeline.storage.sql import run_sql, sql_text
from audit_pipeline.tables.comparisons import COMPARED_GENDERS, HEADLINE_GROUPS, cell_column

SQL = Path(__file__).parent / "sql"

_SETS_AT_ONCE = 2000


def advertiser_sums(*scripts: str | Path, **given: object) -> pl.DataFrame:
    """The result of these scripts in turn, which may use the macros of comparing.sql."""
    text = "\n".join(map(sql_text, (SQL / "comparing.sql", *scripts)))
    return run_sql(text, least_advertisers=LEAST_ADVERTISERS, **given)


def in_batches(sums: pl.DataFrame, by: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Sorted sums, some whole sets at a time, since all the rows that they lead to may not fit in memory."""
    start = 0
    for length in sums.select((pl.struct(by).rle_id() // _SETS_AT_ONCE).unique_counts()).to_series().to_list() or [0]:
        yield sums.slice(start, length)
        start += length


def group_sums(sums: pl.DataFrame, groups: Sequence[str] = HEADLINE_GROUPS) -> Array:
    """From `ads` and their sums of the shares in `ad_audiences` to a sum per group; NaN where a band cuts across it."""
    ads, women, older = pl.col("ads"), pl.col("female_share"), pl.col("age_45_plus_share")
    totals = {"female": women, "male": ads - women, "45+": older, "18-44": ads - older}

    def of_cells(group: str) -> pl.Expr:
        *gender, band = group.split()
        return pl.sum_horizontal((cell_column(each, band) for each in gender or COMPARED_GENDERS), ignore_nulls=False)

    columns = (totals[group] if group in totals else of_cells(group) for group in groups)
    return sums.select(column.alias(str(place)) for place, column in enumerate(columns)).to_numpy()
