"""Snapshots straight from records or files, through the steps' own functions but without a run."""

import tempfile
from pathlib import Path

import polars as pl

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.raw import importing
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.raw.readers.parse import parse_to_parquet
from audit_pipeline.raw.register import import_batches
from audit_pipeline.raw.sources import list_sources, scan_records
from audit_pipeline.snapshots.notices import suspect_texts
from audit_pipeline.storage.files import sha256_bytes
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.raw import SOURCES
from tests.records import as_page

_KEY = ["source_sha256", "position"]


def _table(name):
    return property(lambda tables: tables.table(name))


class Snapshots:
    """Computes a table when it is first read. All ads are in one part."""

    observations, ads, changes = _table("observations"), _table("ads"), _table("ad_changes")
    demographics, regions = _table("ad_demographics"), _table("ad_regions")
    targeting, locations = _table("ad_targeting"), _table("ad_target_locations")
    sources, rejected = _table("sources"), _table("rejected_records")

    def __init__(self, study, ledger, sources):
        paths = sources["parsed_path"].drop_nulls()
        suspects = suspect_texts([study.root / path for path in paths], sources, import_batches(ledger))
        records = scan_records(study, paths).filter(pl.col("reason").is_null()).collect()
        records = records.join(suspects.with_columns(is_text_suspect=True), on=_KEY, how="left")
        self._study, self._ledger = study, ledger
        self._tables = {"sources": sources, "records": records.with_columns(pl.col("is_text_suspect").is_not_null())}

    def table(self, name):
        if name not in self._tables:
            step = STEPS[name]
            inputs = Inputs(self._study, self._ledger, None, self.table, (*step.inputs, "records"))
            self._tables[name] = step.table.arrange(step.compute(inputs))
        return self._tables[name]


def snapshot(*pages, country=None, requested_at=()):
    files = {sha256_bytes(data): data for data in map(as_page, pages)}
    times = dict(zip(files, requested_at, strict=False))
    told = {"country": country, "is_synthetic": False}
    rows = [{"source_sha256": key, "parsed_path": key, "requested_at": times.get(key), **told} for key in files]
    with tempfile.TemporaryDirectory() as folder:
        for sha256, data in files.items():
            parse_to_parquet(data, sha256, Path(folder, sha256))
        return Snapshots(Study.at(Path(folder)), [], pl.DataFrame(rows, schema=SOURCES.schema))


def imported(study, *paths, **options):
    """The tables after one more import into this study."""
    staged = importing.stage_files(study.create(), paths, ImportOptions(**options))
    importing.admit(study, f"import-{len(read_ledger(study))}", staged)
    tables = tables_of(study)
    tables.staged = staged
    return tables


def tables_of(study):
    ledger = read_ledger(study)
    tables = Snapshots(study, ledger, list_sources(study, ledger))
    assert tables.sources["records"].sum() == tables.observations.height + tables.rejected.height
    return tables
