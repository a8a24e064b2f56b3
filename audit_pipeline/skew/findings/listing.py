"""The tables `findings` and `finding_checks`: every kind, named, put into words and ranked."""

from collections.abc import Iterable, Sequence

import polars as pl

from audit_pipeline.skew.findings import confirmation
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.kinds import KINDS
from audit_pipeline.skew.findings.model import Finding, Kind
from audit_pipeline.skew.findings.phrases import page_name, subject
from audit_pipeline.skew.findings.tables import FINDING_CHECKS, FINDINGS
from audit_pipeline.skew.law import provisions_for
from audit_pipeline.skew.settings import Hypothesis
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.tables.common import META
from audit_pipeline.wording import counted

_LABELS = """
SELECT count(*), count(*) FILTER (label = 'unclear') FROM ad_labels WHERE platform_of(ad_id) = getvariable('platform')
"""


def findings(platforms: Iterable[Evidence], hypotheses: Sequence[Hypothesis] = ()) -> pl.DataFrame:
    """`hypotheses` are those that the ledger has from before the data."""
    rows = (
        _row(evidence, kind, finding, hypotheses)
        for evidence in platforms
        for kind in KINDS.values()
        for finding in kind.find(evidence)
    )
    return (
        pl.DataFrame(rows, schema=FINDINGS.schema)
        .sort("shortfall", "exposures", "ads", "finding_id", descending=[True, True, True, False], nulls_last=True)
        .with_columns(rank=pl.int_range(1, pl.len() + 1))
    )


def finding_checks(platforms: Iterable[Evidence], found: pl.DataFrame) -> pl.DataFrame:
    """`found` has the `platform`, `kind` and `label` of each finding."""
    rows = []
    for evidence in platforms:
        every, unclear = evidence.sql(_LABELS).row(0)
        unlabelled = f", but {unclear:,} of {counted(every, 'ad')} could not be labelled at all" if unclear else ""
        for name, kind in KINDS.items():
            for label, (examined, note) in kind.check(evidence).items():
                is_doubtful = evidence.ads.select("label", "is_doubtful").filter(label=label)["is_doubtful"]
                number = found.filter(platform=evidence.platform, kind=name, label=label).height
                status = "found" if number else "nothing_found" if examined else "too_little_data"
                note = note if is_doubtful.len() else f"No ad has this label{unlabelled}."
                rows.append((name, label, status, number, examined, is_doubtful.sum(), note, evidence.platform))
    return pl.DataFrame(rows, FINDING_CHECKS.schema, orient="row")


def _row(evidence: Evidence, kind: Kind, finding: Finding, hypotheses: Sequence[Hypothesis]) -> Row:
    ads, platform, is_across = finding.ads, evidence.platform, kind.is_across_advertisers
    status = confirmation.across_advertisers(evidence, finding) if is_across else confirmation.of_one_advertiser(ads)
    about = {
        "kind": kind.name,
        "label": ads[0]["label"],
        "subclass": finding.subclass,
        "country": finding.country,
        "page_id": None if is_across else ads[0]["page_id"],
        "ground": finding.ground,
        "audience_group": finding.audience_group,
    }
    # An advertiser's id already holds its platform, which is left unsaid for Meta.
    whose = ads[0]["advertiser"] if not is_across else None if platform == META else platform
    reach = [ad["reach"] for ad in ads if ad["reach"] is not None]
    reviewed, is_synthetic = sum(ad["reviewer"] is not None for ad in ads), any(ad["is_synthetic"] for ad in ads)
    confidence = min((ad["confidence"] for ad in ads if ad["confidence"] is not None), default=None)
    is_exploratory = not any(_foresees(hypothesis, about | {"platform": platform}) for hypothesis in hypotheses)
    provisions = _provisions(kind, finding)
    is_lead = status.status == "lead"
    marks = f"{'Synthetic data: ' * is_synthetic}{'Unconfirmed lead: ' * is_lead}"
    caveats = (
        finding.caveat,
        f"It claims no breach, and bears on {'; and on '.join(provisions)}." if provisions else "It claims no breach.",
        _label_caveat(ads, reviewed, confidence) if is_lead else "",
        "" if reviewed == len(ads) and not is_lead else status.note,
        "It is exploratory: it was not stated before the data came." if is_exploratory else "",
    )
    return {
        **about,
        **finding.figures,
        "platform": platform,
        "finding_id": f"F-{sha256_json([about, whose])[:12]}",
        "page_name": None if is_across else page_name(ads),
        "sentence": f"{marks}{subject(ads, is_across, finding.subclass)} {finding.claim}",
        "caveat": " ".join(filter(None, caveats)),
        "evidence": finding.evidence,
        "rules": provisions,
        "ad_ids": [ad["ad_id"] for ad in ads],
        "ads": len(ads),
        "advertisers": len({ad["page_id"] for ad in ads} - {None}),
        "exposures": sum(reach) if reach else None,
        "least_confidence": confidence,
        "reviewed_ads": reviewed,
        "is_exploratory": is_exploratory,
        "is_synthetic": is_synthetic,
        "status": status.status,
        "status_note": status.note,
        "unconfirmed_ad_ids": [ad["ad_id"] for ad in ads if not ad["is_confirmed"]],
    }


def _label_caveat(ads: Sequence[Row], reviewed: int, confidence: float | None) -> str:
    if reviewed == len(ads):
        return ""
    political = sum(ad["byline"] is not None and ad["reviewer"] is None for ad in ads)
    if len(ads) == 1:
        checked, least, some = "No person has checked its label", "it", "The ad"
    else:
        checked = f"A person has checked {f'{reviewed:,}' if reviewed else 'none'} of its labels"
        least, some = "the least sure of them", f"{political:,} of the ads"
    sure = f", and the model gives {least} {min(confidence, 0.99):.0%}" if confidence else ""
    # The model's commonest mistake is to take talk about jobs or homes for an offer of one.
    doubt = f" {some} ran as being about politics or social issues, and may make no offer."
    return f"{checked}{sure}.{doubt * bool(political)}"


def _provisions(kind: Kind, finding: Finding) -> list[str]:
    """A provision that came into force is named only if it covers all the ads."""
    starts = [ad["started_at"] for ad in finding.ads]
    return provisions_for(
        kind.name,
        finding.ads[0]["label"],
        finding.country,
        finding.ground,
        on=min(starts) if all(starts) else None,
        oldest_affected=finding.oldest_affected,
        platform=finding.ads[0]["platform"],
        details={*finding.wording_patterns, *(name for ad in finding.ads for name in ad["subclasses"])},
    )


def _foresees(hypothesis: Hypothesis, about: Row) -> bool:
    stated = vars(hypothesis)
    return about["subclass"] == hypothesis.subclass and all(
        value in (None, about[key]) for key, value in stated.items()
    )
