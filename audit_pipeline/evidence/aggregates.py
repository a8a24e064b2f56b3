"""Which tables can be published: those whose columns cannot hold an ad, its text, a page or a person's name."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from audit_pipeline.enrich.augmenters import discover
from audit_pipeline.gate.staging import write_parquet
from audit_pipeline.publish.unnamed import numbered_topics, open_unnamed
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.schema import Column, Table
from audit_pipeline.wording import spreadsheet_text

PROVENANCE = "provenance.json"

_HARMLESS_TEXT = (
    *("label", "subclass", "country", "region", "language", "event", "note"),
    *("platform", "variant", "sample_id", "slice_value", "pay_currency", "pay_period"),
    *("other_country", "first_occupation", "second_occupation"),
)
"""Free text that comes from adaudit or the study's settings, or names a place. `variant` and topics are redacted."""


def publishable(tables: Iterable[Table]) -> list[Table]:
    """A table with any other free text is withheld, and so is a plug-in's, whose columns could mean anything."""
    plugged_in = {plugin.augmenter.table.name for plugin in discover()}
    tables = map(_without_advertisers, tables)
    return [table for table in tables if table.name not in plugged_in and all(map(_is_harmless, table.columns))]


def published_files(study: Study, tables: Sequence[Table]) -> tuple[dict[str, bytes], set[str]]:
    """The files by path in the bundle, and the tables that lost something.

    The hash of such a table as it is stored would let a reader test a guess at what was taken out.
    A database that an earlier release built gives the tables and columns that it has.
    """
    files, redacted = (
        {},
        {table.name for table in tables if "variant" in table.names or _without_advertisers(table) != table},
    )
    with open_unnamed(study) as database:
        stored = {name for (name,) in database.execute("SHOW TABLES").fetchall()}
        kept = [table for table in publishable(tables) if table.name in stored]
        frames = [database.sql(f'FROM "{table.name}" ORDER BY ALL').pl() for table in kept]
        topics = numbered_topics(database, (name for frame in frames for name in _subclasses(frame)))
    for table, frame in zip(kept, frames, strict=True):
        has_topics = not _subclasses(frame).isdisjoint(topics)
        if has_topics:
            redacted.add(table.name)
        shown = table.arrange(frame.with_columns(pl.col("subclass").replace(topics)) if has_topics else frame)
        write_parquet(shown, parquet := io.BytesIO())
        files[f"tables/{table.name}.parquet"] = parquet.getvalue()
        files[f"tables/{table.name}.csv"] = as_csv(shown)
    return files, redacted


def _subclasses(frame: pl.DataFrame) -> set[str]:
    return set(frame["subclass"].drop_nulls().unique()) if "subclass" in frame else set()


def _without_advertisers(table: Table) -> Table:
    """A table with several levels loses its rows on advertisers in `open_unnamed`, and here their column."""
    if "level" not in table.key:
        return table
    columns = tuple(column for column in table.columns if column.name != "page_id")
    return replace(table, key=tuple(name for name in table.key if name != "page_id"), columns=columns)


def _is_harmless(column: Column) -> bool:
    is_text = column.kind in ("text", "texts")
    return not is_text or bool(column.values) or column.name in _HARMLESS_TEXT


def as_csv(frame: pl.DataFrame) -> bytes:
    flat = frame.with_columns(pl.col(pl.List(pl.String)).list.join("; "))
    guarded = flat.with_columns(pl.col(pl.String).map_elements(spreadsheet_text, pl.String))
    return guarded.write_csv().encode("utf-8-sig")  # Without the mark, Excel garbles every accent.
