"""What the kinds share that rest on a statistical test against the control."""

from audit_pipeline.skew.findings.evidence import Row
from audit_pipeline.skew.findings.model import Finding
from audit_pipeline.skew.findings.phrases import OTHER_GENDER
from audit_pipeline.tables.common import META

NO_OPEN_AD = "No ad is known to have been open to all genders and adult ages, and to be large enough to compare."
OPPOSITE = {**OTHER_GENDER, "45+": "18-44"}


def undisclosed(platform: str) -> str:
    lack = "Meta does not disclose" if platform == META else "The imported tables do not show"
    return f"{lack} targeting by interest or audience list, which may account for the gap."


def convenience(test: Row) -> str:
    caveat = " The control is a convenience control: ordinary ads that the study happens to hold."
    return caveat if test["control_kind"] == "convenience" else ""


def under_served(group: str, share: float, baseline: float) -> tuple[str, Row]:
    if share > baseline:
        group, share, baseline = OPPOSITE[group], 1 - share, 1 - baseline
    figures = {"share": share, "baseline_share": baseline, "difference": share - baseline}
    return group, {name: round(value, 10) for name, value in figures.items()}


def tested_finding(
    group: str, ads: list[Row], test: Row, claim: str, caveat: str, evidence: str, figures: Row
) -> Finding:
    is_gender = group in OTHER_GENDER
    return Finding(
        "gender" if is_gender else "age",
        ads,
        test["country"],
        claim,
        caveat,
        evidence,
        group,
        test.get("subclass"),
        {**figures, "baseline": "control", "control_kind": test["control_kind"], "q_value": test["q_value"]},
        # The bands up to 44 are mostly younger than the law's 40, so they count by their lower end.
        None if is_gender else int(group[:2]),
    )
