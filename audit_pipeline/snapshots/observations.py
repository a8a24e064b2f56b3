"""Ranks the observations of each ad. The scripts run in one connection, and each adds to the table `observed`."""

from collections.abc import Callable, Collection, Sequence

import polars as pl

from audit_pipeline.snapshots import SQL
from audit_pipeline.storage.sql import sql_text
from audit_pipeline.tables.common import EU

Sql = Callable[..., pl.DataFrame]
"""Runs a script that can read `records` and `sources`, as a step's `build.sql` does."""
Batches = Sequence[Collection[str]]
"""The sets of files that came together."""
RANKING = ("side_tables.sql", "ranks.sql")


def rank_observations(sql: Sql, batches: Batches) -> pl.DataFrame:
    is_any_repeated = sql("SELECT count(*) > count(DISTINCT ad_id) FROM records").item()
    ordering = (*RANKING, "ties.sql") if is_any_repeated else ()
    return observe(sql, batches, *ordering, "observations.sql")


def observe(sql: Sql, batches: Batches, *scripts: str, **given: object) -> pl.DataFrame:
    """The result of these scripts, which start from `observed`."""
    script = "\n".join(sql_text(SQL / name) for name in ("observed.sql", *scripts))
    rows = [(number, len(batch), sha256) for number, batch in enumerate(batches) for sha256 in batch]
    members = pl.DataFrame(rows, {"batch": pl.Int64, "size": pl.Int64, "source_sha256": pl.String}, orient="row")
    return sql(script, batches=members, eu=sorted(EU), **given)
