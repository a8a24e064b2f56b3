"""Leads and findings that a person has set aside, with the reason. They stay in `findings`, after all the others."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any

import polars as pl

from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.schema import Column
from audit_pipeline.wording import counted

DISMISSAL, UNDONE = "dismissal", "dismissal_undone"
"""The kinds of ledger entry."""

DISMISSAL_COLUMNS = (
    Column("is_dismissed", "flag", "Whether a person set it aside. It opens again if another ad joins it.", True),
    Column("dismissal_note", "text", "Their reason. It stays if new ads have opened it again."),
    Column("dismissed_by", "text", "Who they are."),
    Column("dismissed_at", "time", "When they dismissed it."),
)


def dismissals_version(study: Study, ledger: list[Entry]) -> str:
    return sha256_json([entry["hash"] for entry in ledger if entry["kind"] in (DISMISSAL, UNDONE)])


def latest_dismissals(ledger: list[Entry]) -> dict[str, Entry]:
    """By each id that the finding had, so that it outlives the parting of two pages, but for those that were undone."""
    entries = (entry for entry in ledger if entry["kind"] in (DISMISSAL, UNDONE))
    latest = {known: entry for entry in entries for known in (entry["finding_id"], *entry.get("other_ids", ()))}
    return {finding_id: entry for finding_id, entry in latest.items() if entry["kind"] == DISMISSAL}


def dismissal_of(ids: Iterable[str], dismissals: Mapping[str, Entry]) -> Entry | None:
    """`ids` are a finding's own and then its `other_ids`, so that a note outlives the joining of two pages."""
    return next((dismissals[known] for known in ids if known in dismissals), None)


def ads_since(dismissal: Entry, ad_ids: Collection[str]) -> int:
    """A reason was given for the ads that the lead had then, and may not hold for another."""
    return len({*ad_ids} - {*dismissal["ad_ids"]})


def with_dismissals(findings: pl.DataFrame, ledger: list[Entry]) -> pl.DataFrame:
    dismissals = latest_dismissals(ledger)
    findings = findings.with_columns(is_dismissed=False)
    if not dismissals:
        return findings
    is_noted = pl.concat_list("finding_id", "other_ids").list.eval(pl.element().is_in(list(dismissals))).list.any()
    noted = [
        _noted(row, dismissal)
        for row in findings.filter(is_noted).to_dicts()
        if (dismissal := dismissal_of([row["finding_id"], *row["other_ids"]], dismissals))
    ]
    return (
        pl.concat([findings.filter(~is_noted), pl.DataFrame(noted, findings.schema)])
        .sort("is_dismissed", "rank")
        .with_columns(rank=pl.int_range(1, pl.len() + 1))
    )


def _noted(finding: dict[str, Any], dismissal: Entry) -> dict[str, Any]:
    """The sentence and the caveat say so themselves, since they are what gets quoted."""
    when = datetime.fromisoformat(dismissal["at"]).replace(tzinfo=None)
    joined = ads_since(dismissal, finding["ad_ids"])
    told = f"Dismissed by {dismissal['reviewer']} on {when.date()}, with the note “{dismissal['note']}”."
    if joined:
        told += f" It is open again, because {counted(joined, 'ad')} joined it after that."
    mark = "Synthetic data: " * finding["is_synthetic"]
    return finding | {
        "is_dismissed": not joined,
        "dismissal_note": dismissal["note"],
        "dismissed_by": dismissal["reviewer"],
        "dismissed_at": when,
        "sentence": finding["sentence"] if joined else f"{mark}Dismissed: {finding['sentence'].removeprefix(mark)}",
        "caveat": f"{told} {finding['caveat']}",
    }
