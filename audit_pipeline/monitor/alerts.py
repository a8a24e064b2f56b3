"""What the feed and the webhook tell of. It follows from the findings as they now stand."""

from dataclasses import dataclass
from datetime import datetime

from audit_pipeline.monitor.history import Change, latest_changes, stands

CONFIRMED, WITHDRAWN = "confirmed", "withdrawn"

_HEADINGS = {"lead": "Unconfirmed lead", CONFIRMED: "Confirmed finding", WITHDRAWN: "Withdrawn finding"}


@dataclass(frozen=True)
class Alert:
    event: str
    """`lead`, `confirmed` or `withdrawn`. A finding raises each at most once."""
    at: datetime
    """When it was first due."""
    finding: Change

    @property
    def id(self) -> str:
        return f"{self.finding['finding_id']}-{self.event}"

    def is_untold(self, told: set[str]) -> bool:
        """Its pages may have been told of before they were joined. A withdrawal goes only where the finding went."""

        def was_told(event: str) -> bool:
            return any(f"{finding_id}-{event}" in told for finding_id in _ids(self.finding))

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
    first: dict[tuple[str, str], datetime] = {}
    for change in history:
        was_confirmed = any((finding_id, CONFIRMED) in first for finding_id in _ids(change))
        if change["is_alert"] or (was_confirmed and _event(change) == WITHDRAWN):
            first.setdefault((change["finding_id"], _event(change)), change["at"])
    latest = latest_changes(history)
    return [
        Alert(event, at, now)
        for (finding_id, event), at in first.items()
        if event == _event(now := latest[finding_id]) and (now["is_alert"] or event == WITHDRAWN)
    ]


def _event(change: Change) -> str:
    return str(change["status"]) if stands(change) or change["merged_into"] else WITHDRAWN


def _ids(change: Change) -> list[str]:
    return [change["finding_id"], *change["other_ids"]]
