"""Which version of each asset last passed its gate. Replacing this one file is what publishes."""

from pathlib import Path
from typing import Any

import msgspec

from audit_pipeline.storage.files import write_atomically
from audit_pipeline.storage.study import Study


class Part(msgspec.Struct, frozen=True):
    """One parquet file of a table."""

    sha256: str
    rows: int
    inputs: str = ""
    """A hash of all that it was computed from."""


class Published(msgspec.Struct, frozen=True):
    data_version: str
    """The SHA-256 of the asset's parquet file; or, if it has several, of the list of theirs."""
    code_version: str
    inputs: dict[str, str]
    """The version of each input and record that it was built from."""
    files: dict[str, str]
    """The SHA-256 of each file that it consists of, by path within the study."""
    rows: int
    checks: list[str]
    run_id: str
    parts: list[Part] = []
    ad_parts: list[str] = []
    """The parts of `ad_parts` that it was built from. They are kept, to tell which ads have changed since."""
    basis: str = ""
    """For a table in parts: a hash of all that an ad's rows follow from, besides the ad's own records."""
    input_bases: dict[str, str] = {}


class Manifest(msgspec.Struct):
    published: dict[str, Published] = {}
    failures: dict[str, str] = {}
    """Why an asset's latest attempt failed, for as long as no later one has passed."""
    unrecorded: dict[str, Any] | None = None
    """The ledger entry of a build that is under way, so that the next can make it if this one is killed."""


def read_manifest(study: Study) -> Manifest:
    try:
        return msgspec.json.decode(_path(study).read_bytes(), type=Manifest)
    except (FileNotFoundError, msgspec.DecodeError):
        return Manifest()  # It is derived data: without it, everything is out of date.


def write_manifest(study: Study, manifest: Manifest, *, flush: bool = True) -> None:
    write_atomically(_path(study), msgspec.json.format(msgspec.json.encode(manifest, order="sorted")), flush=flush)


def part_path(study: Study, table: str, sha256: str) -> Path:
    return study.derived / "tables" / table / f"{sha256}.parquet"


def _path(study: Study) -> Path:
    return study.derived / "manifest.json"
