"""Packs a study's evidence as a BagIt zip."""

import json
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import jinja2

from audit_pipeline import __version__
from audit_pipeline.errors import AuditError
from audit_pipeline.evidence import aggregates, integrity, timestamp
from audit_pipeline.evidence.bag import DECLARATION, PAYLOAD, BagWriter, Content, fits_windows
from audit_pipeline.evidence.builds import DATABASE, Made, last_build, ledger_behind, published_assets, result_files
from audit_pipeline.gate.build import Build, locked_build
from audit_pipeline.gate.step import Step
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.raw.inbox import inbox_folder
from audit_pipeline.raw.register import registered_sources
from audit_pipeline.raw.store import raw_path
from audit_pipeline.raw.tokens import remove_tokens
from audit_pipeline.snapshots.attachments import attachments
from audit_pipeline.storage.files import sha256_bytes, written_aside
from audit_pipeline.storage.ledger import as_lines, entry_name, head_of, now, without_builds
from audit_pipeline.storage.named_files import named_files
from audit_pipeline.storage.software import how_to_install
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.publish import REPORT
from audit_pipeline.wording import counted

GUIDE = "README.txt"

_PASSWORD_IN_ADDRESS = re.compile(rb"://[^\s/:@\"']*:[^\s/@\"']+@")


@dataclass(frozen=True)
class Bundle:
    fingerprint: str
    """The SHA-256 of its manifest, and so of everything in it."""
    files: int
    stamped_at: str | None
    warnings: list[str]


def write_bundle(
    study: Study,
    steps: Mapping[str, Step],
    target: Path,
    *,
    aggregates_only: bool = False,
    force: bool = False,
    timestamp_url: str | None = None,
    progress: Progress = no_progress,
) -> Bundle:
    """The study must be built and sound. The target is written whole, or not at all."""
    check_target(target, force)
    with _current_build(study.open(), steps, progress) as build:
        assets = published_assets(build.ledger)
        sources, warnings = _sound_sources(build, assets)
        payload = _aggregates(build, assets, sources) if aggregates_only else _everything(build, assets, sources)
        name = re.sub(r"[^\w-]+", "-", target.stem)
        odd = [path for path in payload if not fits_windows(f"{name}/{path}")]
        warnings += [
            f"This bundle cannot be verified on Windows, which forbids the name {name}/{path}." for path in odd[:1]
        ]
        with written_aside(target) as written, zipfile.ZipFile(written, "w") as archive:
            bag = BagWriter(archive, name, payload)
            if not aggregates_only:
                _check_packed(bag.manifest, assets)
            fingerprint = sha256_bytes(bag.manifest)
            tags = {timestamp.FILE: timestamp.request_timestamp(timestamp_url, bag.manifest)} if timestamp_url else {}
            stamped_at = timestamp.stamped_at(tags[timestamp.FILE], bag.manifest) if tags else None
            bundle = Bundle(fingerprint, len(payload), stamped_at, warnings)
            info = {"Bagging-Date": now()[:10], "Bag-Software-Agent": f"adaudit {__version__}"}
            bag.finish(info, {**tags, GUIDE: _guide(build, assets, bundle, list(payload), aggregates_only)})
            check_target(target, force)  # Another may have been written meanwhile.
    return bundle


def check_target(target: Path, force: bool) -> None:
    """Even with `force`, only an earlier bundle that could be made again is replaced."""
    if not target.exists():
        return
    names = set()
    if zipfile.is_zipfile(target):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(target) as archive:
            names = {name.partition("/")[2] for name in archive.namelist()}
    if timestamp.FILE in names or not {DECLARATION, GUIDE} <= names:
        what = "has a timestamp, which cannot be had again" if timestamp.FILE in names else "is not a bundle"
        raise AuditError(f"{target} is there already, and {what}. Name another file.")
    if not force:
        raise AuditError(f"{target} is already there. Name another --out, or replace it with --force.")


@contextmanager
def _current_build(study: Study, steps: Mapping[str, Step], progress: Progress) -> Iterator[Build]:
    """A study that cannot be built is packed as it was last built, by whatever release, if its record is as then."""
    if not study.is_read_only:
        with locked_build(study, steps, progress) as build:
            if stale := build.out_of_date():
                raise AuditError(f"No bundle was written: {build.stale_reason(stale[0])}. Run `adaudit run`.")
            yield build
        return
    build = Build(study, steps, progress)
    if build.out_of_date() and (lack := _why_behind(build)):
        raise AuditError(
            f"No bundle was written: {study.root} is read-only, and {lack}. Bundle a copy that can be written."
        )
    yield build


def _why_behind(build: Build) -> str | None:
    assets = published_assets(build.ledger)
    if REPORT.name not in assets or not all((build.study.root / path).is_file() for path in result_files(assets)):
        return "its database or report has not been built"
    if later := without_builds(build.ledger[len(ledger_behind(build.ledger, assets)) :]):
        return f"its results are older than its {entry_name(later[0])}"
    changed = integrity.changed_config(build.study, assets)
    return f"{changed[0]} has changed since it was built" if changed else None


def _check_packed(manifest: bytes, assets: dict[str, Made]) -> None:
    """Nothing locks a read-only study against an owner who can write it."""
    for path, sha256 in result_files(assets).items():
        if f"{sha256}  {PAYLOAD}/{path}\n".encode() not in manifest:
            raise AuditError(f"No bundle was written: {path} changed while it was packed. Run this again.")


def _sound_sources(build: Build, assets: dict[str, Made]) -> tuple[list[str], list[str]]:
    """The sources to pack, and warnings. Only a source that no table rests on may be damaged."""
    study, ledger = build.study, build.ledger
    sources = integrity.stored_sources(ledger)
    damaged = integrity.source_faults(study, sources, progress=build.progress)
    faults = [
        *integrity.dropped_entries(study),
        *(fault for sha256, fault in damaged.items() if (source := sources[sha256]) and source.status == "active"),
        *integrity.attachment_faults(study, ledger),
        *integrity.result_faults(study, assets),
    ]
    if not assets:
        faults.append("The ledger has no entry for the database's build. Delete derived/ and run `adaudit run`.")
    if faults:
        raise AuditError("\n".join(["No bundle was written, since it would not verify:", *faults]))
    warnings = [f"{fault} No table rests on it, but `verify` will name it." for fault in damaged.values()]
    return [sha256 for sha256 in sources if sha256 not in damaged], warnings + integrity.recorded_losses(ledger)


def _everything(build: Build, assets: dict[str, Made], sources: list[str]) -> dict[str, Content]:
    study = build.study
    payload: dict[str, Content] = {study.ledger.name: as_lines(build.ledger)}
    for name, path in named_files(study, for_augmenters=True).items():
        if path.is_relative_to(inbox_folder(study)):
            raise AuditError(f"No bundle was written: a setting names {path}, and the inbox is never packed. Move it.")
        data = path.read_bytes()
        if remove_tokens(data)[1] or (path == study.config and _PASSWORD_IN_ADDRESS.search(data)):
            raise AuditError(f"No bundle was written: {path} holds an access token or a password. Remove that first.")
        payload[name] = path
    stored = [raw_path(study, sha256).relative_to(study.root).as_posix() for sha256 in sources]
    kept = (*stored, *(item.path for item in attachments(build.ledger)), *result_files(assets))
    return payload | {path: study.root / path for path in kept}


def _aggregates(build: Build, assets: dict[str, Made], sources: list[str]) -> dict[str, Content]:
    tables = [build.steps[name].table for name in build.steps[DATABASE].inputs]
    files, redacted = aggregates.published_files(build.study, tables)
    provenance = {
        "is_synthetic": _is_synthetic(build),
        "last_ledger_entry": head_of(build.ledger),
        "versions": assets[DATABASE].build["versions"],
        "origin": last_build(assets).get("origin"),
        "sources": sources,
        "tables": {name: sha256 for name, sha256 in assets[DATABASE].inputs.items() if name not in redacted},
    }
    payload: dict[str, Content] = {aggregates.PROVENANCE: json.dumps(provenance, indent=2).encode()}
    payload.update(files)
    return payload


def _is_synthetic(build: Build) -> bool:
    sources = registered_sources(build.ledger).values()
    return any(source.is_synthetic and source.status == "active" for source in sources)


def _guide(build: Build, assets: dict[str, Made], bundle: Bundle, paths: list[str], aggregates_only: bool) -> bytes:
    template = jinja2.Template(
        Path(__file__).with_name("guide.txt.jinja").read_text("utf-8"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    text: str = template.render(
        bundle=bundle,
        aggregates_only=aggregates_only,
        is_synthetic=_is_synthetic(build),
        ads=counted(assets["ads"].build["built"]["ads"]["rows"], "ad"),
        made_on=now()[:10],
        head=head_of(build.ledger),
        versions=assets[DATABASE].build["versions"],
        stamped_second=bundle.stamped_at and timestamp.unix_time(bundle.stamped_at),
        install=how_to_install(last_build(assets).get("origin")),
        withheld=[name for name in assets[DATABASE].inputs if f"tables/{name}.csv" not in paths],
    )
    return text.encode()
