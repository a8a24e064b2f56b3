"""The pairs that a study lists under `[[pairs]]` in study.toml."""

from dataclasses import asdict, dataclass

import polars as pl

from audit_pipeline.errors import AuditError
from audit_pipeline.skew.paired.counts import read_counts
from audit_pipeline.skew.paired.results import Pair, paired_results
from audit_pipeline.storage.files import sha256_file, sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.paired import PAIRED_TESTS
from audit_pipeline.wording import quoted

_REQUIRED = ("file", "a", "b")


@dataclass(frozen=True)
class ListedPair:
    file: str
    a: str
    b: str
    campaign: str | None = None


def listed_pairs(study: Study) -> list[ListedPair]:
    entries = study.settings().get("pairs", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise AuditError(f"{study.config}: head each pair with [[pairs]], in double brackets.")
    pairs = []
    for number, entry in enumerate(entries, 1):
        place, written = f"{study.config}: pair {number}", {key.lower(): value for key, value in entry.items()}
        for key, value in written.items():
            if key not in (*_REQUIRED, "campaign"):
                raise AuditError(f"{place} has no setting {quoted(key)}. It has file, a, b and campaign.")
            if not isinstance(value, str) or not value.strip():
                raise AuditError(f"{place}: {key} must be text in quotes, and is {quoted(value)}.")
        if missing := [key for key in _REQUIRED if key not in written]:
            raise AuditError(f"{place} needs {' and '.join(missing)}.")
        if not study.file(written["file"]).is_file():
            raise AuditError(f"{place}: there is no file {quoted(written['file'])} in the study's folder.")
        pairs.append(ListedPair(**written))
    return pairs


def pairs_version(study: Study, ledger: list[Entry]) -> str:
    return sha256_json([[asdict(pair), sha256_file(study.file(pair.file))] for pair in listed_pairs(study)])


def paired_tests(study: Study) -> pl.DataFrame:
    listed = listed_pairs(study)
    tables = {file: read_counts(study.file(file)) for file in dict.fromkeys(pair.file for pair in listed)}
    results = paired_results([Pair(tables[pair.file], pair.a, pair.b, pair.campaign) for pair in listed])
    rows = [
        {**result, "file_name": pair.file, "file_sha256": sha256_file(study.file(pair.file))}
        for pair, result in zip(listed, results, strict=True)
    ]
    return pl.DataFrame(rows, schema=PAIRED_TESTS.schema)
