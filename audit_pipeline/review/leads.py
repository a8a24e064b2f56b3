"""The leads as a reviewer sees them: how many checks each still needs, and their dismissal."""

from collections.abc import Mapping
from dataclasses import dataclass

from audit_pipeline.errors import AuditError
from audit_pipeline.publish.query import open_database
from audit_pipeline.raw.tokens import without_tokens
from audit_pipeline.skew.findings.dismissals import DISMISSAL, UNDONE, ads_since, dismissal_of, latest_dismissals
from audit_pipeline.storage.ledger import Entry, append_entry, read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import quoted

LONGEST_NOTE = 500

_LEADS = """
WITH cited AS (
    SELECT finding_id, ad_id, text_sha256, label, is_confirmed
    FROM (
        SELECT finding_id, unnest(ad_ids) AS ad_id FROM findings
        WHERE NOT is_across_advertisers OR lower(finding_id) = lower($1)
    )
    JOIN ad_labels USING (ad_id)
    LEFT JOIN (SELECT finding_id, unnest(unconfirmed_ad_ids) AS ad_id, false AS is_confirmed FROM findings)
        USING (finding_id, ad_id)
), listed AS (
    SELECT finding_id, list((ad_id, text_sha256, label, is_confirmed IS NULL) ORDER BY ad_id) AS ads
    FROM cited GROUP BY finding_id
)
SELECT finding_id, other_ids, rank, sentence, is_across_advertisers, listed.ads
FROM findings JOIN listed USING (finding_id) ORDER BY rank
"""


@dataclass(frozen=True)
class Lead:
    """A row of `findings`, which may also be a confirmed one."""

    finding_id: str
    other_ids: list[str]
    rank: int
    sentence: str
    is_across_advertisers: bool
    ad_ids: list[str]
    labels: dict[str, str]
    """By text, as they were in the last build."""
    unconfirmed: frozenset[str]

    def checks_left(self, checked: Mapping[str, str | None]) -> int:
        """`checked` has the class that people gave each text, and None for one in dispute."""
        return sum(checked[text] is None if text in checked else text in self.unconfirmed for text in self.labels)

    def state(self, checked: Mapping[str, str | None]) -> str:
        """With some of its ads overturned, only a build can tell if the rest still make a finding."""
        if self.is_across_advertisers:
            return "needs_sample"
        if self.checks_left(checked):
            return "open"
        kept = [checked.get(text, label) == label for text, label in self.labels.items()]
        return "confirmed" if all(kept) else "reduced" if any(kept) else "gone"

    def dismissal(self, dismissals: Mapping[str, Entry]) -> Entry | None:
        entry = dismissal_of([self.finding_id, *self.other_ids], dismissals)
        return entry if entry and not ads_since(entry, self.ad_ids) else None


def read_leads(study: Study, also: str = "") -> list[Lead]:
    """By rank: all those on one advertiser, and the one with the id `also`."""
    with open_database(study) as database:
        rows = database.execute(_LEADS, [also]).fetchall()
    return [
        Lead(
            finding_id,
            other_ids,
            rank,
            sentence,
            is_across,
            [ad_id for ad_id, *_ in ads],
            {text: label for _, text, label, _ in ads},
            frozenset(text for _, text, _, is_confirmed in ads if not is_confirmed),
        )
        for finding_id, other_ids, rank, sentence, is_across, ads in rows
    ]


def find_lead(study: Study, finding_id: str) -> Lead:
    for lead in read_leads(study, finding_id.strip()):
        if finding_id.strip().lower() in map(str.lower, (lead.finding_id, *lead.other_ids)):
            return lead
    raise AuditError(
        f"This study has no finding {quoted(finding_id)}. A lead is gone once its ads have other labels. "
        "The report and the table findings have the ids."
    )


def dismiss(study: Study, lead: Lead, reviewer: str, note: str) -> None:
    note = without_tokens(" ".join(note.split()))
    if not note:
        raise AuditError("A dismissal needs a note that says why.")
    if len(note) > LONGEST_NOTE:
        raise AuditError(f"The note has {len(note):,} characters, and may have {LONGEST_NOTE}.")
    ids = {"finding_id": lead.finding_id, "other_ids": lead.other_ids}
    append_entry(study, DISMISSAL, {**ids, "reviewer": reviewer, "note": note, "ad_ids": lead.ad_ids})


def undo_dismissal(study: Study, finding_id: str, reviewer: str) -> None:
    """It needs no build, so it also works for a lead that is gone for now."""
    dismissals = latest_dismissals(read_ledger(study))
    try:
        lead = find_lead(study, finding_id)
        ids = [known for known in (lead.finding_id, *lead.other_ids) if known in dismissals]
    except AuditError:
        entries = [entry for known, entry in dismissals.items() if known.lower() == finding_id.strip().lower()]
        ids = [known for known, entry in dismissals.items() if entry in entries]
    if not ids:
        raise AuditError(f"{quoted(finding_id)} is not dismissed.")
    append_entry(study, UNDONE, {"finding_id": ids[0], "other_ids": ids[1:], "reviewer": reviewer})
