"""Removal notices that no pattern knows, told by how they behave: one text in place of unrelated pages' own."""

from pathlib import Path

import polars as pl

from audit_pipeline.raw.values.creative import LONGEST_NOTICE
from audit_pipeline.snapshots import SQL
from audit_pipeline.snapshots.observations import RANKING, Batches, observe
from audit_pipeline.storage.sql import run_sql

_RECORDS = """
    CREATE TEMP VIEW records AS
    SELECT *, false AS is_text_suspect FROM parsed SEMI JOIN swapped_ads USING (ad_id) WHERE reason IS NULL;
"""


def suspect_texts(parsed: list[Path], sources: pl.DataFrame, batches: Batches) -> pl.DataFrame:
    """The keys of the records whose text is passed over. Only the ads whose text changed are ranked for this."""
    if not parsed or (swapped := run_sql(SQL / "swapped_ads.sql", parsed=parsed)).is_empty():
        return pl.DataFrame(schema={"source_sha256": pl.String, "position": pl.Int64})
    names = {Path(path).name for path in sources.join(swapped, on="source_sha256", how="semi")["parsed_path"]}
    holding = [path for path in parsed if path.name in names]

    def sql(script: str, **given: object) -> pl.DataFrame:
        return run_sql(_RECORDS + script, parsed=holding, sources=sources, swapped_ads=swapped, **given)

    return observe(sql, batches, *RANKING, "notices.sql", longest_notice=LONGEST_NOTICE)
