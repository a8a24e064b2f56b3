"""Which findings and leads stand on the report's main page, for the whole study and for each country."""

from collections.abc import Sequence

from audit_pipeline.publish.report.cell_references import Cells
from audit_pipeline.publish.report.headlines import HEADLINES, Answer, foremost

EVERYWHERE = "all"


def choice(country: str | None) -> str:
    """The value that stands for a country in the page's menu."""
    return country or "none"


def on_main_page(answer: Answer, status: str) -> list[tuple[Cells, Sequence[str]]]:
    """Each with the choices of country under which it is shown."""
    standing = [finding for finding in answer.standing if finding["status"] == status]
    lists = {EVERYWHERE: standing}
    for finding in standing:
        lists.setdefault(choice(finding["country"]), []).append(finding)
    shown: dict[str, tuple[Cells, list[str]]] = {}
    for name, findings in lists.items():
        for finding in foremost(findings)[:HEADLINES]:
            shown.setdefault(finding["finding_id"], (finding, []))[1].append(name)
    return list(shown.values())
