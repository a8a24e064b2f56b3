"""The pairs that a study lists under `[[pairs]]` in study.toml."""

import polars as pl

from audit_pipeline.errors import AuditError
from audit_pipeline.skew.paired.counts import read_counts
from audit_pipeline.skew.paired.results import Pair, paired_results
from audit_pipeline.storage.files import sha256_file, sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.settings import Section, Text, validated
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.paired import PAIRED_TESTS
from audit_pipeline.wording import quoted


class ListedPair(Section):
    file: Text
    a: Text
    b: Text
    campaign: Text | None = None


def listed_pairs(study: Study) -> list[ListedPair]:
    entries = study.settings().get("pairs", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise AuditError(f"{study.config}: head each pair with [[pairs]], in double brackets.")
    pairs = [validated(ListedPair, entry, f"{study.config}: pair {n}") for n, entry in enumerate(entries, 1)]
    for number, pair in enumerate(pairs, 1):
        if not study.file(pair.file).is_file():
            raise AuditError(
                f"{study.config}: pair {number}: there is no file {quoted(pair.file)} in the study's folder."
            )
    return pairs


def pairs_version(study: Study, ledger: list[Entry]) -> str:
    return sha256_json([[pair.model_dump(), sha256_file(study.file(pair.file))] for pair in listed_pairs(study)])


def paired_tests(study: Study) -> pl.DataFrame:
    listed = listed_pairs(study)
    tables = {file: read_counts(study.file(file)) for file in dict.fromkeys(pair.file for pair in listed)}
    results = paired_results([Pair(tables[pair.file], pair.a, pair.b, pair.campaign) for pair in listed])
    rows = [
        {**result, "file_name": pair.file, "file_sha256": sha256_file(study.file(pair.file))}
        for pair, result in zip(listed, results, strict=True)
    ]
    return pl.DataFrame(rows, schema=PAIRED_TESTS.schema)
