"""One person's pass through a list of items."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from audit_pipeline.enrich.corrections import (
    Given,
    agreed,
    all_corrections,
    labels_by_reviewer,
    record_corrections,
    reviewer_key,
)
from audit_pipeline.errors import AuditError
from audit_pipeline.review.items import Item, items_of_ads, items_of_texts
from audit_pipeline.review.leads import Lead, dismiss, read_leads, undo_dismissal
from audit_pipeline.review.sample import sample_command
from audit_pipeline.review.search import MOST_RESULTS, search_among, search_study
from audit_pipeline.skew.findings.dismissals import latest_dismissals
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import SUBCLASSES
from audit_pipeline.wording import quoted

_LEADS_LISTED = 200
_EXCERPT = 160


class Session:
    """A blind one shows no lead and nobody else's label, and reaches no ad outside its list."""

    def __init__(
        self,
        study: Study,
        items: Sequence[Item],
        reviewer: str,
        title: str,
        sample_id: str | None = None,
        *,
        is_blind: bool = False,
        finding_id: str = "",
    ) -> None:
        self.study, self.reviewer, self.title, self.sample_id = study, reviewer, title, sample_id
        self.is_blind = is_blind or sample_id is not None
        self.total = len(items)
        """The list's own items. Those that a search opens come after them."""
        self.labelled: set[str] = set()
        """The texts that got a new label."""
        self.has_changed_leads = False
        self._leads = [] if self.is_blind else read_leads(study, finding_id)
        self._read_ledger()
        # As at the start, so that two people who work at the same time stay blind to each other.
        self._others = {
            text: [given for name, given in labels.items() if name != reviewer_key(reviewer)]
            for text, labels in ({} if self.is_blind else self._labels).items()
        }
        self._disputed = {text for text in self._others if self._checked[text] is None}
        # Until the reviewer has labelled a text, what others agreed on is hidden, and so are the leads that show it.
        self._hidden = self._others.keys() - self._own.keys() - self._disputed
        self._shows_every_lead = bool(finding_id)
        self.items = [self._as_shown(item) for item in items]
        self._done = {place for place, item in enumerate(items) if sample_id and item.text_sha256 in self._own}

    def overview(self) -> dict[str, Any]:
        texts = {item.text_sha256 for item in self.items if self._shows_leads(item.text_sha256)}
        leads = [lead for lead in self._leads if not texts.isdisjoint(lead.labels)]
        return {
            "title": self.title,
            "reviewer": self.reviewer,
            "total": self.total,
            "labelled": sum(place < self.total for place in self._done),
            "resume_at": min({*range(self.total + 1)} - {place for place in self._done if place < self.total}),
            "has_changes": bool(self.labelled or self.has_changed_leads),
            "is_sample": self.sample_id is not None,
            "subclasses": SUBCLASSES,
            "leads": [self._described(lead) for lead in leads[:_LEADS_LISTED]],
            "more_leads": len(leads[_LEADS_LISTED:]),
        }

    def view(self, place: int) -> dict[str, Any]:
        item = self.items[place]
        text, own = item.text_sha256, self._own.get(item.text_sha256)
        others = self._others[text] if text in self._disputed else []
        in_sample = None if self.sample_id or not own else own["sample_id"]
        return {
            **asdict(item),
            "saved": own and {"label": own["label"], "subclasses": own["subclasses"]},
            "dispute": [{"reviewer": given["reviewer"], "label": given["label"]} for given in others],
            "sample_command": in_sample and sample_command(self._ledger, in_sample),
            "leads": [self._described(lead) for lead in self._leads if text in lead.labels and self._shows_leads(text)],
        }

    def save(self, place: int, label: str, subclasses: Sequence[str]) -> None:
        item = self.items[place]
        new, own = item.corrected(label, subclasses, self.sample_id), self._own.get(item.text_sha256)
        if own is None or (own["label"], (*own["subclasses"],)) != (new.label, new.subclasses):
            is_informed = bool(self._others.get(item.text_sha256)) and self._shows_leads(item.text_sha256)
            is_selected = item.selection is not None
            record_corrections(self.study, [new], self.reviewer, "person", is_selected, is_informed=is_informed)
            self.labelled.add(item.text_sha256)
            self._read_ledger()
        self._done.add(place)

    def search(self, query: str) -> list[dict[str, Any]]:
        """With no words, the texts that the reviewer labelled last."""
        if query.strip():
            found = search_among(self.items, query) if self.is_blind else search_study(self.study, query)
        elif self.is_blind:
            listed = {item.text_sha256: item for item in self.items}
            found = [listed[text] for text in reversed(self._own) if text in listed][:MOST_RESULTS]
        else:
            found = items_of_texts(self.study, list(reversed(self._own))[:MOST_RESULTS])
        return [
            {
                "ad_id": item.ad_id,
                "page_name": item.page_name,
                "excerpt": (item.text or item.link_title or item.link_description or "")[:_EXCERPT],
                "saved": self._own.get(item.text_sha256, {}).get("label"),
            }
            for item in found
        ]

    def open(self, ad_id: str) -> int:
        """The place of the ad's text, which is added if the list lacks it."""
        found = [item for item in self.items if item.ad_id == ad_id]
        if not (found or self.is_blind):
            found = [self._as_shown(item) for item in items_of_ads(self.study, [ad_id])]
        if not found:
            raise AuditError(f"There is no ad {quoted(ad_id)} to open.")
        texts = [item.text_sha256 for item in self.items]
        if found[0].text_sha256 not in texts:
            self.items.append(found[0])
            return len(texts)
        place = texts.index(found[0].text_sha256)
        if place not in self._done and not self.is_blind:  # It is now read because it was sought.
            self.items[place] = replace(self.items[place], selection=self.items[place].selection or "sought")
        return place

    def dismiss(self, finding_id: str, note: str) -> None:
        lead = next((lead for lead in self._leads if lead.finding_id == finding_id), None)
        if lead is None:
            raise AuditError(f"There is no lead {quoted(finding_id)} in this review.")
        dismiss(self.study, lead, self.reviewer, note)
        self.has_changed_leads = True
        self._read_ledger()

    def undo_dismissal(self, finding_id: str) -> None:
        undo_dismissal(self.study, finding_id, self.reviewer)
        self.has_changed_leads = True
        self._read_ledger()

    def _as_shown(self, item: Item) -> Item:
        return replace(item, hints=None) if item.text_sha256 in self._hidden else item

    def _shows_leads(self, text: str) -> bool:
        return self._shows_every_lead or text not in self._hidden

    def _read_ledger(self) -> None:
        self._ledger = read_ledger(self.study)
        given = all_corrections(self._ledger)
        self._labels = labels_by_reviewer(given)
        self._checked = {text: (agreed(by.values()) or {}).get("label") for text, by in self._labels.items()}
        self._dismissals = latest_dismissals(self._ledger)
        self._own: dict[str, Given] = {}
        me = reviewer_key(self.reviewer)
        for item in given:
            is_own = item["label_source"] == "person" and reviewer_key(item["reviewer"]) == me
            if is_own and self.sample_id in (None, item["sample_id"]):
                self._own.pop(item["text_sha256"], None)  # So that the latest comes last.
                self._own[item["text_sha256"]] = item

    def _described(self, lead: Lead) -> dict[str, Any]:
        dismissal = lead.dismissal(self._dismissals)
        return {
            "finding_id": lead.finding_id,
            "rank": lead.rank,
            "sentence": lead.sentence,
            "state": "dismissed" if dismissal else lead.state(self._checked),
            "checks_left": lead.checks_left(self._checked),
            "note": dismissal and dismissal["note"],
        }
