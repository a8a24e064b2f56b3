"""The tables `findings` and `finding_checks`: every kind, named, put into words and ranked."""

from collections.abc import Iterable, Sequence

import polars as pl

from audit_pipeline.skew.findings import confirmation
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.kinds import KINDS
from audit_pipeline.skew.findings.model import Finding, Kind
from audit_pipeline.skew.findings.phrases import (
    advertisers_of,
    audience_size,
    by_page,
    listed,
    page_name,
    quoted_page,
    subject,
)
from audit_pipeline.skew.findings.tables import FINDING_CHECKS, FINDINGS
from audit_pipeline.skew.law import provisions_for
from audit_pipeline.skew.settings import Hypothesis
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.tables.common import META
from audit_pipeline.wording import counted

_JOINED = (
    "Its pages are taken as one advertiser because their ads give the same payer or beneficiary, which does not prove "
    "that they have one owner: see the table `shared_payers`."
)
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
    harm = pl.col("harm").replace(0, None)
    return (
        pl.DataFrame(rows, schema=FINDINGS.schema)
        .sort("is_minor", -harm, -pl.col("exposures"), -pl.col("ads"), "finding_id", nulls_last=True)
        .with_columns(rank=pl.int_range(1, pl.len() + 1))
    )


def finding_checks(platforms: Iterable[Evidence], found: pl.DataFrame) -> pl.DataFrame:
    """`found` has the `platform`, `kind` and `label` of each finding."""
    rows = []
    for evidence in platforms:
        every, unclear = evidence.sql(_LABELS).row(0)
        unlabelled = f", but {unclear:,} of {counted(every, 'ad')} could not be labelled at all" if unclear else ""
        for name, kind in KINDS.items():
            for label, (examined, note, has_power, is_checked) in kind.check(evidence).items():
                is_doubtful = evidence.ads.select("label", "is_doubtful").filter(label=label)["is_doubtful"]
                number = found.filter(platform=evidence.platform, kind=name, label=label).height
                status = "found" if number else "nothing_found" if examined and has_power else "too_little_data"
                note = note if is_doubtful.len() else f"No ad has this label{unlabelled}."
                outcome = status, bool(number) or (is_checked and is_doubtful.len() > 0)
                rows.append((name, label, *outcome, number, examined, is_doubtful.sum(), note, evidence.platform))
    return pl.DataFrame(rows, FINDING_CHECKS.schema, orient="row")


def _row(evidence: Evidence, kind: Kind, finding: Finding, hypotheses: Sequence[Hypothesis]) -> Row:
    ads, platform = finding.ads, evidence.platform
    is_across = kind.is_across_advertisers or finding.is_across_advertisers
    status = (
        confirmation.across_advertisers(evidence, kind.name, finding)
        if is_across
        else confirmation.of_one_advertiser(ads)
    )
    pages = [] if is_across else by_page(ads)
    about = {
        "kind": kind.name,
        "label": ads[0]["label"],
        "subclass": finding.subclass,
        "country": finding.country,
        "page_id": pages[0][0]["page_id"] if pages else None,
        "ground": finding.ground,
        "audience_group": finding.audience_group,
    }
    page_ids = [page[0]["page_id"] for page in pages if page[0]["page_id"]]
    finding_id, *other_ids = (_finding_id(about, page[0], is_across) for page in pages or [list(ads)])
    reach = [ad["reach"] for ad in ads if ad["reach"] is not None]
    reviewed, is_synthetic = sum(ad["reviewer"] is not None for ad in ads), any(ad["is_synthetic"] for ad in ads)
    confidence = min((ad["confidence"] for ad in ads if ad["confidence"] is not None), default=None)
    is_foreseen = any(_foresees(hypothesis, about | {"platform": platform}) for hypothesis in hypotheses)
    is_exploratory = finding.figures.get("q_value") is not None and not is_foreseen
    provisions = _provisions(kind, finding)
    is_lead = status.status == "lead"
    marks = f"{'Synthetic data: ' * is_synthetic}{'Unconfirmed lead: ' * is_lead}"
    caveats = (
        finding.caveat,
        _JOINED if pages[1:] else "",
        f"It claims no breach, and bears on {'; and on '.join(provisions)}." if provisions else "It claims no breach.",
        _label_caveat(ads, reviewed, confidence) if is_lead else "",
        "" if status.note == confirmation.ALL_CHECKED else status.note,
        "It is exploratory: it was not stated before the data came." if is_exploratory else "",
    )
    return {
        **about,
        **finding.figures,
        "harm": _harm(finding),
        "is_minor": _is_minor(finding, evidence.settings.size_floor),
        "platform": platform,
        "finding_id": finding_id,
        "other_ids": other_ids,
        "page_ids": page_ids,
        "is_across_advertisers": is_across,
        "page_name": page_name(pages[0]) if pages else None,
        "sentence": f"{marks}{subject(ads, is_across, finding.subclass)} {finding.claim}",
        "caveat": " ".join(filter(None, caveats)),
        "evidence": finding.evidence + _each_page(pages),
        "rules": provisions,
        "ad_ids": [ad["ad_id"] for ad in ads],
        "ads": len(ads),
        "advertisers": advertisers_of(ads),
        "exposures": sum(reach) if reach else None,
        "least_confidence": confidence,
        "reviewed_ads": reviewed,
        "is_exploratory": is_exploratory,
        "is_synthetic": is_synthetic,
        "status": status.status,
        "status_note": status.note,
        "unconfirmed_ad_ids": [ad["ad_id"] for ad in ads if not ad["is_confirmed"]],
    }


def _finding_id(about: Row, ad: Row, is_across: bool) -> str:
    """A hash of what it is about, as if this ad's page stood alone. Nothing that more ads would move goes into it."""
    group = about["audience_group"]
    if about["ground"] == "age" and group:  # Which band has the largest gap changes, but seldom on which side it lies.
        group = "45+" if group.endswith("+") or int(group[:2]) >= 45 else "18-44"
    # A page's id already holds its platform, which is left unsaid for Meta.
    platform = None if ad["platform"] == META else ad["platform"]
    page_id, whose = (None, platform) if is_across else (ad["page_id"], ad["page_id"] or ad["advertiser"])
    return f"F-{sha256_json([about | {'page_id': page_id, 'audience_group': group}, whose])[:12]}"


def _harm(finding: Finding) -> float | None:
    """Ads that give only shares have no shortfall, and would otherwise come after every ad that gives counts."""
    figures = finding.figures
    harm = figures.get("harm", figures.get("shortfall"))
    if harm is None and figures.get("difference") is not None:
        harm = abs(figures["difference"]) * sum(map(audience_size, finding.ads))
    return None if harm is None else float(max(round(harm), 0))


def _is_minor(finding: Finding, size_floor: int) -> bool:
    ads = finding.ads
    is_sized = all(ad["reach"] is not None or ad["impressions_lower"] for ad in ads)
    is_small = is_sized and sum(ad.get("whole_reach") or audience_size(ad) for ad in ads) < size_floor
    is_retired = ads[0]["label"] == "employment" and finding.audience_group == "65+"
    # Such political ads mostly talk about jobs, homes or money, and offer none.
    is_suspect = 2 * sum(ad["is_doubtful"] or ad["is_campaigner"] for ad in ads) > len(ads)
    is_talk = is_suspect and all(ad["byline"] and not ad["is_confirmed"] for ad in ads)
    return finding.is_minor or is_small or is_retired or is_talk


def _each_page(pages: Sequence[Sequence[Row]]) -> str:
    told = (f"{counted(len(ads), 'ad')} from {quoted_page(ads)} (id {ads[0]['page_id']})" for ads in pages)
    return f" It counts {listed(told, most=None)}." if pages[1:] else ""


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
