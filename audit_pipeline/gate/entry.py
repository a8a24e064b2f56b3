"""What the ledger says of a build. It grows in the manifest, step by step, and is entered when the build ends."""

import json
import uuid

import polars as pl

from audit_pipeline.gate.step import Step
from audit_pipeline.gate.validate import FailedChecksError
from audit_pipeline.raw.tokens import without_tokens
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import Entry, append_entry, now, read_ledger
from audit_pipeline.storage.manifest import Manifest, Published, write_manifest
from audit_pipeline.storage.named_files import config_hashes
from audit_pipeline.storage.software import software_id, software_origin, software_versions
from audit_pipeline.storage.study import Study

STORED = ("raw/", "attachments/", "derived/parsed/")
"""Stored sources have entries of their own, and what is parsed from them is only a cache."""


def started(study: Study, ledger: list[Entry], run_id: str) -> Entry:
    return {
        "build_id": uuid.uuid4().hex,
        "run_id": run_id,
        "started_at": now(),
        "software": software_id(),
        "versions": software_versions(),
        "origin": software_origin(),
        "ledger_position": len(ledger),
        "config": json.loads(without_tokens(json.dumps(study.settings(), default=str)), parse_constant=str),
        "config_files": config_hashes(study),
        "read": {},
        "built": {},
        "failed": {},
    }


def note_published(entry: Entry, step: Step, published: Published, head: pl.DataFrame) -> None:
    inputs = {parent: published.inputs[parent] for parent in step.inputs}
    records = [published.inputs[record.name] for record in step.records]
    entry["read"].update({parent: version for parent, version in inputs.items() if parent not in entry["built"]})
    entry["built"][step.name] = {
        "sha256": published.data_version,
        "rows": published.rows,
        "code": published.code_version,
        "inputs": list(inputs),
        "record": sha256_json(records) if records else None,
        "files": {
            path: sha256
            for path, sha256 in published.files.items()
            if not path.startswith((*STORED, "derived/tables/"))
        },
        "passed": published.checks,
    }
    if step.name == "classifier":
        entry["model_id"] = head["model_id"].first()


def note_failure(entry: Entry, name: str, error: Exception) -> None:
    """Names the checks that failed. The message is left out, since it may quote an ad or a path."""
    verdicts = error.verdicts if isinstance(error, FailedChecksError) else ()
    entry["failed"][name] = [verdict.rule.name for verdict in verdicts if not verdict.passed]


def record_build(study: Study, manifest: Manifest, *, was_interrupted: bool = False) -> None:
    if (entry := manifest.unrecorded) is None:
        return
    if not any(known.get("build_id") == entry["build_id"] for known in read_ledger(study)):
        outcome = "interrupted" if was_interrupted else "failed" if entry["failed"] else "passed"
        append_entry(study, "build", {"outcome": outcome, **entry})
    manifest.unrecorded = None
    write_manifest(study, manifest)
