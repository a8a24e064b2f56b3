"""What verifying came to."""

from collections.abc import Iterator
from dataclasses import dataclass, field

_VERDICTS = {
    "verified": "VERIFIED: every hash holds, and the tables follow from the raw sources.",
    "verified_in_part": "VERIFIED IN PART: nothing that could be checked differs. See what was not recomputed.",
    "other_software": (
        "NOT CONFIRMED: every hash holds, but other software made these results, and this software's differ. "
        "That is no sign of tampering. Verify again with the same versions to decide."
    ),
    "failed": "FAILED: this is not as it was recorded, or does not follow from its sources.",
}


@dataclass
class Outcome:
    checked: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    software_differences: list[str] = field(default_factory=list)
    """Results that differ where the software does too."""
    not_recomputed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        if self.faults:
            return "failed"
        if self.software_differences:
            return "other_software"
        return "verified_in_part" if self.not_recomputed else "verified"

    @property
    def passed(self) -> bool:
        return not (self.faults or self.software_differences)

    def lines(self) -> Iterator[str]:
        """Each item on one line, so that a stranger's text cannot pass for the verdict, which comes last."""
        for heading, items in (
            ("Checked", self.checked),
            ("Notes", self.notes),
            ("Not recomputed", self.not_recomputed),
            ("Differs under this software", self.software_differences),
            ("Faults", self.faults),
        ):
            if items:
                yield from (heading, *(f"  {' '.join(item.split())}" for item in items), "")
        yield _VERDICTS[self.verdict]
