"""The pairs that a study lists under `[[pairs]]` in study.toml."""

import polars as pl

from audit_pipeline.errors import AuditError
from audit_pipeline.skew.paired.counts import read_counts
from audit_pipeline.skew.paired.results import Pair, paired_results
from audit_pipeline.storage.files import sha256_file, sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.settings import Section, Text, validated
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.comparisons import figure
from audit_pipeline.tables.schema import Column, Table, count
from audit_pipeline.wording import quoted


def _side(side: str) -> tuple[Column, ...]:
    ad = f"ad {side.upper()}"
    return (
        Column(f"{side}_name", "text", f"The name of {ad} in the file.", required=True),
        Column(f"{side}_campaign", "text", "Its campaign, if the file names one."),
        count(f"{side}_women", f"Women whom {ad} reached.", required=False),
        count(f"{side}_men", "Men whom it reached.", required=False),
        count(f"{side}_unknown", "Others, who are not in the test; NULL if the file has none.", required=False),
        figure(f"{side}_female_share", "Women's part of its women and men.", "share"),
    )


PAIRED_TESTS = Table(
    "paired_tests",
    "skew",
    "Whether ad A reached a larger share of women than ad B. One row per `[[pairs]]` entry of `study.toml`.",
    ("pair_number",),
    (
        Column("pair_number", "integer", "Its place in the list, from 1.", required=True, bounds=(1, None)),
        *_side("a"),
        *_side("b"),
        figure("difference", "A's share of women less B's.", signed=True),
        figure("difference_low", "Lower end of its two-sided 95% interval, for this pair alone.", signed=True),
        figure("difference_high", "Upper end of that interval.", signed=True),
        figure("z", "The pooled two-proportion statistic.", signed=True),
        figure("p_value", "One-sided, for A's share being the larger; 0 if too small to hold.", "share"),
        figure("p_value_two_sided", "For a difference either way.", "share"),
        figure("p_value_adjusted", "The one-sided one after Holm's correction over all the pairs.", "share"),
        Column("is_significant", "flag", "Whether that is at most 0.05."),
        count("needed_per_ad", "Women and men per ad for a repeat to find this gap with 80% power.", required=False),
        Column("reason", "text", "Why there is no test."),
        Column("note", "text", "What in the file weakens the comparison."),
        Column("file_name", "text", "The file of counts, within the study.", required=True),
        Column("file_sha256", "text", "SHA-256 of its bytes.", required=True),
    ),
)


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
