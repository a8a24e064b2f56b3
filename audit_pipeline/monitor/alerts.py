"""What the feed and the webhook tell of. It follows from the findings as they now stand."""

from dataclasses import dataclass
from datetime import datetime

from audit_pipeline.monitor.history import Change, ids_of, latest_changes, stands

CONFIRMED, WITHDRAWN = "confirmed", "withdrawn"

_HEADINGS = {"lead": "Unconfirmed lead", CONFIRMED: "Confirmed finding", WITHDRAWN: "Withdrawn finding"}


@dataclass(frozen=True)
class Alert:
    event: str
    """`lead`, `confirmed` or `withdrawn`. A finding raises each at most once."""
    at: datetime
    """When it was first due."""
    finding: Change
    first_id: str
    """Its id at that time, which a joining of pages may since have changed."""

    @property
    def id(self) -> str:
        return f"{self.finding['finding_id']}-{self.event}"

    @property
    def other_ids(self) -> list[str]:
        return [f"{finding_id}-{self.event}" for finding_id in self.finding["other_ids"]]

    def is_untold(self, told: set[str]) -> bool:
        """Its pages may have been told of before they were joined. A withdrawal goes only where the finding went."""

        def was_told(event: str) -> bool:
            return any(f"{finding_id}-{event}" in told for finding_id in ids_of(self.finding))

        return not was_told(self.event) and (self.event != WITHDRAWN or was_told(CONFIRMED))

    @property
    def title(self) -> str:
        """It holds no text from an ad or a page, which a chat service would read as markup or as a mention."""
        mark = "Synthetic data: " * self.finding["is_synthetic"]
        return f"{mark}{_HEADINGS[self.event]} {self.finding['finding_id']}. {self.finding['title']}"

    @property
    def summary(self) -> str:
        if self.event == WITHDRAWN:
            return "The study no longer has this finding, or a person has dismissed it. Do not cite it."
        if self.finding["sentence"]:
            return f"{self.finding['sentence']} {self.finding['caveat']}"
        return f"A lead names nobody. To check it: adaudit review --finding {self.finding['finding_id']}"


def standing_alerts(history: list[Change]) -> list[Alert]:
    """At most one for each finding, oldest first. So one that has lapsed is not told late, and names nobody."""
    first: dict[tuple[str, str], tuple[datetime, str]] = {}
    raised: dict[tuple[str, str], None] = {}
    for change in history:
        was_confirmed, event = any((finding_id, CONFIRMED) in first for finding_id in ids_of(change)), _event(change)
        if change["is_alert"] or (was_confirmed and event == WITHDRAWN):
            keys = [(finding_id, event) for finding_id in ids_of(change)]
            origin = next((first[key] for key in keys if key in first), (change["at"], change["finding_id"]))
            first.update({key: origin for key in keys if key not in first})
            raised[keys[0]] = None
    latest = latest_changes(history)
    standing = [
        (finding_id, event)
        for finding_id, event in raised
        if event == _event(now := latest[finding_id]) and (now["is_alert"] or event == WITHDRAWN)
    ]
    alerts, taken = [], set(standing)
    for finding_id, event in standing:
        at, first_id = first[finding_id, event]
        if (first_id, event) in taken:  # Pages that were parted again cannot share an id.
            first_id = finding_id
        taken.add((first_id, event))
        alerts.append(Alert(event, at, latest[finding_id], f"{first_id}-{event}"))
    return sorted(alerts, key=lambda alert: alert.at)


def _event(change: Change) -> str:
    return str(change["status"]) if stands(change) or change["merged_into"] else WITHDRAWN
