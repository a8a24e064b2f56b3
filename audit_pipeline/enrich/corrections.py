"""Labels that override the model. They are kept in the ledger, so they are append-only and survive every rebuild."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import polars as pl

from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import sha256_bytes, sha256_json
from audit_pipeline.storage.ledger import Entry, append_entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import LABELS, SUBCLASSES
from audit_pipeline.tables.enrich import CORRECTION_SOURCES, CORRECTIONS
from audit_pipeline.wording import quoted

Given = dict[str, Any]
"""A correction as the ledger has it, with who made it and how."""


def text_sha256(text: str | None, link_title: str | None, link_description: str | None) -> str | None:
    """Ads with the same body, link title and link description have the same text. One with none of them has no text."""
    parts = (text or "", link_title or "", link_description or "")
    return sha256_bytes("\0".join(parts).encode()) if any(parts) else None


@dataclass(frozen=True)
class Correction:
    """A label for a text. It carries the text, so that retraining does not depend on the ad's source."""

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


def record_corrections(
    study: Study,
    corrections: Sequence[Correction],
    reviewer: str,
    label_source: str,
    is_selected: bool = True,
    **details: Any,
) -> None:
    """One ledger entry for them all. `is_selected` is false only if no audience, targeting or lead chose the ads."""
    if not reviewer.strip():
        raise AuditError("A correction needs the name of who made it.")
    items = [{"text_sha256": correction.text_sha256, **asdict(correction)} for correction in corrections]
    made_by = {"reviewer": reviewer.strip(), "label_source": label_source, "is_selected": is_selected}
    append_entry(study, "correction", {**made_by, **details, "corrections": items})


def all_corrections(ledger: list[Entry]) -> list[Given]:
    """Oldest first.

    An entry that does not say how it was made counts as a person's, on ads that may be selected, and as meant to
    overrule every earlier reviewer.
    """
    return [
        {
            **item,
            "reviewer": entry["reviewer"],
            "label_source": entry.get("label_source", "person"),
            "is_selected": entry.get("is_selected", True) and not item["sample_id"],
            "is_informed": entry.get("is_informed", "label_source" not in entry),
            "overrules": "label_source" not in entry,
            "corrected_at": datetime.fromisoformat(entry["at"]).replace(tzinfo=None),
        }
        for entry in ledger
        if entry["kind"] == "correction"
        for item in entry["corrections"]
    ]


def reviewer_key(name: str) -> str:
    """Ana and ana are one reviewer."""
    return name.strip().casefold()


def labels_by_reviewer(items: Iterable[Given]) -> dict[str, dict[str, Given]]:
    """For each text, each person's latest label under their `reviewer_key`. The latest of all comes last."""
    texts: dict[str, dict[str, Given]] = {}
    for item in items:
        if item["label_source"] == "person":
            key, earlier = reviewer_key(item["reviewer"]), texts.get(item["text_sha256"], {})
            kept = {name: given for name, given in earlier.items() if name != key and not item.get("overrules")}
            texts[item["text_sha256"]] = kept | {key: item}
    return texts


def agreed(labels: Collection[Given]) -> Given | None:
    """The latest label of the class that more reviewers give than any other. A tie is a dispute, and gives None."""
    (first, votes), *others = Counter(given["label"] for given in labels).most_common(2)
    if others and others[0][1] == votes:
        return None
    return [given for given in labels if given["label"] == first][-1]


def disputed_texts(items: Iterable[Given]) -> set[str]:
    return {text for text, labels in labels_by_reviewer(items).items() if agreed(labels.values()) is None}


def current_corrections(items: Sequence[Given]) -> dict[str, Given]:
    """For each text, the latest correction from the source that ranks highest, unless more reviewers disagree."""
    ranked = sorted(items, key=lambda item: CORRECTION_SOURCES.index(item["label_source"]))
    settled = {text: item for text, labels in labels_by_reviewer(items).items() if (item := agreed(labels.values()))}
    return {item["text_sha256"]: item for item in ranked} | settled


def corrections_table(ledger: list[Entry]) -> pl.DataFrame:
    return numbered(all_corrections(ledger))


def numbered(items: Sequence[Given]) -> pl.DataFrame:
    """The table `corrections`, as it would be if these were all."""
    current, disputed = current_corrections(items), disputed_texts(items)
    rows = [
        {
            **item,
            "correction_number": number,
            "is_current": current[item["text_sha256"]] is item,
            "is_disputed": item["text_sha256"] in disputed,
        }
        for number, item in enumerate(items, 1)
    ]
    return pl.DataFrame(rows, schema=CORRECTIONS.schema)


def corrections_version(study: Study, ledger: list[Entry]) -> str:
    return sha256_json([entry["hash"] for entry in ledger if entry["kind"] == "correction"])
