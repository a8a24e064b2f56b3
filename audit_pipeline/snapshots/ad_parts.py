"""Divides the ads into parts, and notes what each ad's rows follow from, so that a change to one ad is seen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from audit_pipeline.raw.register import import_batches, sources_by_arrival
from audit_pipeline.raw.sources import scan_records
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.sql import Source, run_sql
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AD_ID, POSITION, SOURCE
from audit_pipeline.tables.schema import Column, Table

PART_RECORDS = 50_000
_USUAL_CELLS = 16

AD_PARTS = Table(
    "ad_parts",
    "snapshots",
    "Which part of the per-ad tables holds each ad. One row per accepted record; it stays out of the database.",
    ("ad_id", "source_sha256", "position"),
    (
        AD_ID,
        SOURCE,
        POSITION,
        Column("source_version", "text", "A hash of what the ledger says of the record's file.", required=True),
        Column("batches_version", "text", "A hash of the sets of files that it came in, where that matters."),
        Column("is_text_suspect", "flag", "Whether the record's text seems to be a removal notice.", required=True),
        Column("queries", "text", "The country and kind of each API query that found the ad, and if it was not drawn."),
    ),
)

TOLD_BY_AD_PARTS = ("ad_parts", "sources", "ad_queries", "rejected_records", "ledger_imports")
"""Inputs that can change an ad's rows only by changing its rows in `ad_parts`."""


def place_ads(
    study: Study, ledger: list[Entry], sources: pl.DataFrame, ad_queries: Source, suspects: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """One frame for each part. `suspects` has the key of each record whose text seems to be a notice."""
    files = _files(study, sources, ledger)
    if files.is_empty():
        return
    placed = run_sql(
        Path(__file__).with_name("ad_parts.sql"),
        parsed=[study.root / path for path in files["parsed_path"]],
        files=files,
        ad_queries=ad_queries,
        suspects=suspects,
        part_records=PART_RECORDS,
    )
    for part in range((int(files["size"].sum()) - 1) // PART_RECORDS + 1):
        rows = placed.filter(part=part).join(files, on="arrival")
        yield rows.with_columns(pl.when("needs_batches").then("batches_version"))


def part_records(study: Study, part: pl.DataFrame, sources: pl.DataFrame) -> pl.LazyFrame:
    """The parsed records of one part's ads."""
    paths = sources.join(part, on="source_sha256", how="semi")["parsed_path"]
    wanted = part.lazy().select("source_sha256", "position", "is_text_suspect")
    return scan_records(study, paths).join(wanted, on=["source_sha256", "position"], build_side="force_right")


def imports_version(study: Study, ledger: list[Entry]) -> str:
    return sha256_json([sources_by_arrival(ledger), import_batches(ledger)])


def _files(study: Study, sources: pl.DataFrame, ledger: list[Entry]) -> pl.DataFrame:
    """The parsed sources in their order of arrival, each with its size and that of all before it."""
    batches = defaultdict(list)
    for batch in import_batches(ledger):
        version = sha256_json(batch)
        for sha256 in batch:
            batches[sha256].append(version)
    arrivals = pl.DataFrame({"source_sha256": sources_by_arrival(ledger)}, {"source_sha256": pl.String})
    files = arrivals.join(sources.drop_nulls("parsed_path"), on="source_sha256", maintain_order="left")
    weights = pl.Series([_record_weight(study.root / path) for path in files["parsed_path"]], dtype=pl.Int64)
    size = pl.col("records") * weights
    return files.select(
        *("source_sha256", "parsed_path"),
        source_version=_hashes(map(repr, files.iter_rows())),
        batches_version=_hashes(batches[sha256] for sha256 in files["source_sha256"]),
        weight=weights,
        size=size,
        size_before=size.cum_sum() - size,
    ).with_row_index("arrival")


def _record_weight(parsed: Path) -> int:
    """A record that lists many countries counts as several, so that no part has too many cells."""
    with pq.ParquetFile(parsed) as file:
        footer = file.metadata
    if not footer.num_rows:
        return 1
    cells = next(
        number for number in range(footer.num_columns) if footer.schema.column(number).path.startswith("cells.")
    )
    values = sum(footer.row_group(group).column(cells).num_values for group in range(footer.num_row_groups))
    return int(max(1, round(values / footer.num_rows / _USUAL_CELLS)))


def _hashes(values: Iterable[object]) -> pl.Series:
    return pl.Series([sha256_json(value)[:16] for value in values], dtype=pl.String)
