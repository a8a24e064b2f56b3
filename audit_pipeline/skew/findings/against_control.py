"""What the kinds share that rest on a statistical test against the control."""

import polars as pl

from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.model import Check, Finding
from audit_pipeline.skew.findings.phrases import OTHER_GENDER
from audit_pipeline.tables.common import META
from audit_pipeline.wording import counted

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


def matters(evidence: Evidence) -> float:
    """The gap that a test across advertisers must be able to find, if it is to say that nothing was found."""
    return 2 * evidence.settings.platform_gap


def power_by_gender(evidence: Evidence, ads: pl.DataFrame, tests: pl.DataFrame, part: float) -> Check:
    """From a class's `ads`, and its `tests` in each country, each of which has this `part` of the error rate."""
    from scipy.special import ndtri

    tests, settings = tests.filter(dimension="gender"), evidence.settings
    if tests.is_empty():
        return Check(0, "", has_power=False)
    widths = pl.col("risk_difference_high") - pl.col("risk_difference_low")
    errors = float((ndtri(settings.false_discovery_rate * part / 2) + ndtri(0.2)) / ndtri(0.025))
    tests = tests.select("country", gap=(widths / 2 * errors).clip(settings.platform_gap))
    tested, sharp = (
        ads.join(own, on="country", how="semi")["ad_id"].n_unique()
        for own in (tests, tests.filter(pl.col("gap") <= matters(evidence)))
    )
    note = (
        f"Tested {counted(tested, 'ad')} against the control. A gap by gender of less than about "
        f"{100 * min(tests['gap']):.0f} points would often have been missed."
    )
    return Check(tested, note, 2 * sharp >= ads["ad_id"].n_unique())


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
