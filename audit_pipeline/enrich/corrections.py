"""What people have said of ads' labels. It is kept in the ledger, so it is append-only and survives every rebuild."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import polars as pl

from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import sha256_bytes, sha256_json
from audit_pipeline.storage.ledger import Entry, append_entry, read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import LABELS, SUBCLASSES, UNCLEAR
from audit_pipeline.tables.enrich import CORRECTIONS
from audit_pipeline.wording import quoted


def text_sha256(text: str | None, link_title: str | None, link_description: str | None) -> str | None:
    """Ads with the same body, link title and link description have the same text. One with none of them has no text."""
    parts = (text or "", link_title or "", link_description or "")
    return sha256_bytes("\0".join(parts).encode()) if any(parts) else None


@dataclass(frozen=True)
class Correction:
    """A person's label for a text. It carries the text, so that retraining does not depend on the ad's source."""

    ad_id: str
    label: str
    subclasses: tuple[str, ...]
    text: str | None
    link_title: str | None
    link_description: str | None
    page_name: str | None
    sample_id: str | None = None
    """Set if the label was given blind, in a random sample."""

    def __post_init__(self) -> None:
        if self.text_sha256 is None:
            raise AuditError(f"Ad {self.ad_id} has no text to label.")
        if self.label not in LABELS:
            raise AuditError(f"{quoted(self.label)} is not a label. Use one of: {', '.join(LABELS)}.")
        allowed = SUBCLASSES.get(self.label, ())
        for subclass in set(self.subclasses) - set(allowed):
            raise AuditError(
                f"{quoted(subclass)} is not a subclass of {self.label}. It has: {', '.join(allowed) or 'none'}."
            )
        if self.label == "employment" and len(set(self.subclasses)) > 1:
            raise AuditError("An employment ad has at most one job family.")

    @property
    def text_sha256(self) -> str | None:
        return text_sha256(self.text, self.link_title, self.link_description)


def record_corrections(study: Study, corrections: Sequence[Correction], reviewer: str) -> None:
    """One ledger entry for them all. A later correction of a text replaces an earlier one."""
    if not reviewer.strip():
        raise AuditError("A correction needs the name of who made it.")
    items = [{"text_sha256": correction.text_sha256, **asdict(correction)} for correction in corrections]
    append_entry(study, "correction", {"reviewer": reviewer.strip(), "corrections": items})


def _items(ledger: list[Entry]) -> list[dict[str, Any]]:
    return [
        {
            **item,
            "reviewer": entry["reviewer"],
            "corrected_at": datetime.fromisoformat(entry["at"]).replace(tzinfo=None),
        }
        for entry in ledger
        if entry["kind"] == "correction"
        for item in entry["corrections"]
    ]


def corrections_table(ledger: list[Entry]) -> pl.DataFrame:
    items = _items(ledger)
    latest = {item["text_sha256"]: number for number, item in enumerate(items, 1)}
    rows = [
        {**item, "correction_number": number, "is_current": latest[item["text_sha256"]] == number}
        for number, item in enumerate(items, 1)
    ]
    return pl.DataFrame(rows, schema=CORRECTIONS.schema)


def corrections_version(study: Study, ledger: list[Entry]) -> str:
    return sha256_json([entry["hash"] for entry in ledger if entry["kind"] == "correction"])


def latest_corrections(ledger: list[Entry], sample_id: str | None = None) -> dict[str, dict[str, Any]]:
    """Each corrected text's last correction, or its last within one sample."""
    return {
        correction["text_sha256"]: correction
        for entry in ledger
        if entry["kind"] == "correction"
        for correction in entry["corrections"]
        if sample_id in (None, correction["sample_id"])
    }


def sampled_texts(ledger: list[Entry]) -> set[str]:
    """Texts drawn for measuring error, from the ledger's `sample` entries. They are never trained on."""
    drawn = {item["text_sha256"] for entry in ledger if entry["kind"] == "sample" for item in entry["items"]}
    return drawn | {item["text_sha256"] for item in _items(ledger) if item["sample_id"]}


def trainable(ledger: list[Entry]) -> list[dict[str, Any]]:
    latest = latest_corrections(ledger)
    held_out = sampled_texts(ledger)
    return [item for key, item in sorted(latest.items()) if key not in held_out and item["label"] != UNCLEAR]


def trained_on(ledger: list[Entry]) -> list[dict[str, Any]]:
    """The corrections that the model learns from: those made before the last retraining."""
    last = max((entry["position"] for entry in ledger if entry["kind"] == "retraining"), default=0)
    return trainable(ledger[:last])


def request_retraining(study: Study) -> int:
    """Have the next build learn from the corrections so far. Returns how many there are to learn from."""
    ledger = read_ledger(study)
    usable = trainable(ledger)
    if usable != trained_on(ledger):
        append_entry(study, "retraining", {"corrections_used": len(usable)})
    return len(usable)
