"""Whether the labels behind a finding are good enough to confirm it, or leave it a lead."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from audit_pipeline.skew.exact import exact_sum
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.model import Finding
from audit_pipeline.skew.robustness.label_errors import weighted_share_interval
from audit_pipeline.skew.robustness.samples import LEAST_PRECISION
from audit_pipeline.skew.subclass_names import ISCO, OCCUPATION, PAIRED_WITH
from audit_pipeline.tables.common import SUBCLASSES

CHECK_LEADS, CHECK_BY_SAMPLE = "adaudit review --leads", "adaudit review --sample 200"
"""The commands that check a lead on one advertiser, and one across advertisers."""

ALL_CHECKED = "A person checked every label."
_SELECTED = (
    "It does not hold without the labels that may have been sought because of an ad's audience, targeting or lead, "
    "or without a retrained model, so it may come from which ads were read."
)


@dataclass(frozen=True)
class Status:
    status: str
    note: str


def across_advertisers(evidence: Evidence, kind: str, finding: Finding) -> Status:
    if not finding.holds_unselected:
        return Status("lead", _SELECTED)
    unchecked = _read_from_text(kind, finding)
    if all(ad["reviewer"] is not None for ad in finding.ads):
        but = f"A person checked each ad's class, but not its {unchecked}, which was read automatically."
        return Status("confirmed", but if unchecked else ALL_CHECKED)
    least, most = _sampled_precision(evidence, finding)
    if most < LEAST_PRECISION:
        return Status("lead", f"A blind sample puts its labels' precision at {most:.0%} or less.")
    agreed = _agreed_precision(evidence, finding)
    basis = "A blind sample puts" if least > agreed else "Declared categories and people's checks put"
    bound = f"{basis} its labels' precision at {int(100 * max(least, agreed))}% or more (lower 95% bound)"
    if max(least, agreed) >= LEAST_PRECISION:
        limit = f" That covers the class, and not the {unchecked or 'subclass'}."
        return Status("confirmed", f"{bound}.{limit * bool(unchecked or finding.subclass)}")
    shown = f"{bound}, and {LEAST_PRECISION:.0%} is needed" if least or agreed else "Its labels are unchecked"
    return Status("lead", f"{shown}. Label a blind sample: `{CHECK_BY_SAMPLE}`.")


def _read_from_text(kind: str, finding: Finding) -> str | None:
    """What the finding rests on that is no part of a label, so that no reviewer was asked about it."""
    if kind == "pay_gap":
        return "pay"
    if finding.subclass is None or finding.subclass in SUBCLASSES[finding.ads[0]["label"]]:
        return None
    return "occupation" if finding.subclass.startswith((OCCUPATION, ISCO)) else "topic"


def _agreed_precision(evidence: Evidence, finding: Finding) -> float:
    """Every label that is not confirmed counts as wrong. Ads weigh as they do in the finding's mean."""
    ads = pl.DataFrame(
        [(ad["advertiser"], ad["is_confirmed"]) for ad in finding.ads], ["page", "is_right"], orient="row"
    )
    weight = (evidence.settings.advertiser_cap / pl.len().over("page")).clip(upper_bound=1)
    return _precision(ads.with_columns(weight=weight))[0]


def _sampled_precision(evidence: Evidence, finding: Finding) -> tuple[float, float]:
    """Among the sampled ads that the finding would have counted, had no person read them."""
    label = finding.ads[0]["label"]
    ads = evidence.sampled_ads.filter(unchecked_label=label, country=finding.country)
    ads = ads.filter(targeting="open") if finding.is_of_open_ads else ads
    ads = ads.with_columns(is_right=pl.col("actual") == label)
    if finding.subclass:  # A wrong label has lost its subclass, so it counts against each.
        is_of_it = pl.any_horizontal(map(pl.col("subclasses").list.contains, finding.subclass.split(PAIRED_WITH)))
        ads = ads.filter(is_of_it | ~pl.col("is_right"))
    return _precision(ads.rename({"page_id": "page"})) if ads.height else (0.0, 1.0)


def of_one_advertiser(ads: Sequence[Row]) -> Status:
    if waiting := sum(not ad["is_confirmed"] for ad in ads):
        which = (
            "Its label is"
            if len(ads) == 1
            else f"{waiting:,} of its {len(ads):,} labels {'are' if waiting > 1 else 'is'}"
        )
        return Status("lead", f"{which} not confirmed. Name nobody before a person has read the ads: `{CHECK_LEADS}`.")
    checked = sum(ad["reviewer"] is not None for ad in ads)
    agreed = "the advertiser's declared category and the text alone agree on"
    if checked == len(ads):
        return Status("confirmed", ALL_CHECKED)
    if checked:
        return Status("confirmed", f"A person checked {checked:,} of its labels, and {agreed} the rest.")
    return Status("confirmed", f"{agreed.capitalize()} every label.")


def _precision(ads: pl.DataFrame) -> tuple[float, float]:
    """A 95% interval that takes each advertiser's ads as one case."""
    totals = ads.group_by("page", "is_right").agg(exact_sum(pl.col("weight"))).sort("weight")
    right, wrong = (totals.filter(is_right=side)["weight"].to_list() for side in (True, False))
    unseen = max(*right, *wrong, 0)
    return weighted_share_interval(right, wrong, unseen, unseen)
