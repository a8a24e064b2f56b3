"""Builds a table part by part, and computes only the parts that hold a new or changed ad.

`ad_parts` puts each ad in the part of the last record that brought it. So fresh figures move an old ad to the newest
part, and its earlier part only loses a row.
"""

import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.staging import Staged
from audit_pipeline.gate.step import Step
from audit_pipeline.snapshots.ad_parts import AD_PARTS, TOLD_BY_AD_PARTS, part_records
from audit_pipeline.storage.files import sha256_bytes, sha256_file, sha256_json
from audit_pipeline.storage.manifest import Published, part_path
from audit_pipeline.storage.software import library_versions
from audit_pipeline.storage.sql import read_source
from audit_pipeline.storage.study import Study


def stage_parts(step: Step, inputs: Inputs, versions: dict[str, str]) -> Staged:
    """`versions` are those of the step's inputs and records."""
    study, published, previous = inputs.study, inputs.published, inputs.previous
    in_parts = [name for name in step.inputs if published[name].basis]
    shared = step.shared(inputs) if step.shared else pl.DataFrame({"nothing": [0]})
    whole = {name: version for name, version in versions.items() if name not in (*in_parts, *TOLD_BY_AD_PARTS)}
    own = [step.code_version, library_versions(), whole, sha256_bytes(shared.sort(pl.all()).write_ndjson().encode())]
    staged = Staged(step, inputs.scratch, basis=sha256_json([own, [published[name].basis for name in in_parts]]))
    computed = 0
    for number, listed in enumerate(published[AD_PARTS.name].parts):
        hashes = {name: published[name].parts[number].sha256 for name in (AD_PARTS.name, *in_parts)}
        version, ads = sha256_json([own, hashes]), part_path(study, AD_PARTS.name, listed.sha256)
        if not (previous and _carry_over(staged, study, previous, number, version, ads)):
            tables = {name: [part_path(study, name, sha256)] for name, sha256 in hashes.items()}
            part = inputs.with_tables(**tables, shared=shared, records=partial(_records, inputs, ads))
            staged.add(step.compute(part), part, version)
            computed += 1
    staged.check_across_parts(inputs)
    staged.metadata = {"parts": len(staged.parts), "parts_computed": computed}
    return staged


def _carry_over(staged: Staged, study: Study, previous: Published, number: int, version: str, ads: Path) -> bool:
    """Keeps the stored part, or those of its rows whose ads are still in it. Rows that passed are not checked again."""
    if number >= len(previous.parts):
        return False
    part, listed = previous.parts[number], part_path(study, AD_PARTS.name, previous.ad_parts[number])
    if not _is_intact(path := part_path(study, staged.step.name, part.sha256)):
        return False
    if part.inputs == version:
        staged.keep(part, path)
        return True
    if previous.basis != staged.basis or not _is_intact(listed):
        return False
    now, before = read_source([ads]), read_source([listed])
    is_left = pl.col("ad_id").is_in(now["ad_id"].implode())
    if is_same := before.filter(is_left).equals(now):
        staged.write(read_source([path]).filter(is_left), version)
    return is_same


def changed_ads(inputs: Inputs, previous: Published) -> pl.DataFrame | None:
    """The `ad_id` of each ad that came, went or changed since then; None if that is no longer known."""
    now = [part.sha256 for part in inputs.published[AD_PARTS.name].parts]
    found = [AD_PARTS.schema.to_frame().select("ad_id")]
    for number in range(max(len(now), len(previous.ad_parts))):
        hashes = [*now[number : number + 1], *previous.ad_parts[number : number + 1]]
        if len(set(hashes)) == 2 or len(hashes) == 1:
            if not all(map(_is_intact, paths := [part_path(inputs.study, AD_PARTS.name, each) for each in hashes])):
                return None
            found.append(read_source(paths).unique(keep="none").select("ad_id"))
    return pl.concat(found).unique()


def _is_intact(part: Path) -> bool:
    return sha256_file(part) == part.stem


def _records(inputs: Inputs, ads: Path) -> Sequence[Path]:
    """Gathered once in a build, since an update's ads may come from thousands of files."""
    if not (gathered := inputs.scratch / f"records-{ads.name}").exists():
        written = inputs.scratch / f"{uuid.uuid4().hex}.parquet"
        records = part_records(inputs.study, read_source([ads]), inputs.read("sources"))
        records.sink_parquet(written, compression="lz4", statistics=False, row_group_size=10_000)
        written.replace(gathered)
    return [gathered]
