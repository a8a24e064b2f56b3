"""For each kind of finding and class: whether it could be looked for at all, and how small a gap would have shown."""

from collections.abc import Iterator

import polars as pl

from audit_pipeline.skew.audiences import compared, is_above_floor
from audit_pipeline.skew.control import NO_COUNTRY, control_for, with_quarters
from audit_pipeline.skew.findings.content import checked_against_category
from audit_pipeline.skew.findings.model import Evidence
from audit_pipeline.skew.findings.narrowed import age_rule_applies
from audit_pipeline.skew.findings.phrases import country_name, people
from audit_pipeline.skew.findings.skewed import MAIN_FAMILY_PART, platform_tests
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.tables.common import AUDITED_CLASSES, META, UNCLEAR
from audit_pipeline.tables.comparisons import HEADLINE_GROUPS
from audit_pipeline.tables.findings import FINDING_CHECKS
from audit_pipeline.wording import counted, percent

_UNDISCLOSED = "No ad discloses its targeting. Meta gives it only for ads that reached the EU or the UK."
_NOT_IMPORTED = "The imported tables do not give this part of the ads' targeting."
_NO_OPEN_AD = "No ad is known to have been open to all genders and adult ages, and to be large enough to compare."

Check = tuple[str, int, str]
"""The kind, the ads that could be examined, and the note."""


def finding_checks(evidence: Evidence, findings: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(_checks(own, findings.filter(platform=own.platform)) for own in evidence.each_platform())


def _checks(evidence: Evidence, findings: pl.DataFrame) -> pl.DataFrame:
    read = evidence.tables.read
    labels = read("ad_labels", ["label", "is_doubtful"])
    doubtful, unclear = labels.filter("is_doubtful"), labels.filter(label=UNCLEAR).height
    unlabelled = f", but {unclear:,} of {counted(labels.height, 'ad')} could not be labelled at all" if unclear else ""
    tests = platform_tests(read("comparisons"), read("ad_audiences"), evidence.settings)
    in_category = checked_against_category(evidence)
    rows = []
    for label in AUDITED_CLASSES:
        ads, waiting = evidence.ads.filter(label=label), doubtful.filter(label=label).height
        checks = (
            _platform(evidence, label, tests),
            _delivery(evidence, label),
            *_per_ad(evidence, label, ads, in_category.filter(label=label)),
        )
        for kind, examined, note in checks:
            if kind == "not_in_category" and evidence.platform != META:  # The categories are Meta's own policy.
                continue
            found = findings.filter(kind=kind, label=label).height
            status = "found" if found else "nothing_found" if examined else "too_little_data"
            if ads.is_empty():
                note = f"No ad has this label{unlabelled}."
            rows.append((kind, label, status, found, examined, waiting, note, evidence.platform))
    return pl.DataFrame(rows, FINDING_CHECKS.schema, orient="row")


def _per_ad(evidence: Evidence, label: str, ads: pl.DataFrame, in_category: pl.DataFrame) -> Iterator[Check]:
    floor = evidence.settings.size_floor
    measured = ads.join(evidence.audiences, on="ad_id", how="semi").filter(is_above_floor(floor))
    aged = ads.filter(pl.col("target_age_min").is_not_null())
    undisclosed = _UNDISCLOSED if evidence.platform == META else _NOT_IMPORTED
    no_ages = "European credit ads may narrow their ages." if aged.height else undisclosed
    no_query = "It needs two completed category queries on the ad's page, made with `adaudit collect`."
    for kind, examined, having, lack in (
        ("gender_targeted", ads.drop_nulls("target_gender"), "a disclosed target gender", undisclosed),
        ("age_targeted", age_rule_applies(aged), "disclosed target ages", no_ages),
        ("location_excluded", ads.drop_nulls("excluded_locations"), "disclosed places", undisclosed),
        ("not_in_category", in_category, "repeated category queries on the page", no_query),
        (
            "single_gender_delivery",
            measured,
            f"an audience of {floor:,} or more",
            f"No ad is known to have an audience of {floor:,}.",
        ),
        ("exclusionary_wording", ads, "text to search; words in images are not read", ""),
    ):
        note = f"Examined {examined.height:,} of {counted(ads.height, 'ad')}: those with {having}."
        yield kind, examined.height, note if examined.height else lack


def _platform(evidence: Evidence, label: str, tests: pl.DataFrame) -> Check:
    from scipy.special import ndtri

    own = tests.filter("is_main", label=label)
    if own.is_empty():
        return "platform_skew", 0, _why_untested(evidence, label)
    level = evidence.settings.false_discovery_rate * MAIN_FAMILY_PART / tests.filter("is_main").height
    widths = (own["risk_difference_high"] - own["risk_difference_low"]).to_numpy()
    gap = max(widths.min() / 2 * ndtri(level / 2) / ndtri(0.025), evidence.settings.platform_gap)
    examined = evidence.compared_ads.filter(label=label).join(own, on="country", how="semi")["ad_id"].n_unique()
    note = (
        f"Tested {counted(examined, 'openly targeted ad')} against the control. A gap by gender of less than about "
        f"{100 * gap:.0f} points could not have been found."
    )
    if (tests.filter(label=label)["dimension"] == "gender").all():
        note += " The platform's age bands allow no test by age."
    return "platform_skew", examined, note


def _why_untested(evidence: Evidence, label: str) -> str:
    ads = evidence.compared_ads.filter(label=label)
    if ads.is_empty() and label in evidence.open_ads["label"]:
        return "Every openly targeted ad of this class has a doubtful label, which waits for review."
    if ads["country"].count() == 0:
        return NO_COUNTRY if ads.height else _NO_OPEN_AD
    pages = ads.drop_nulls("country").group_by("country").agg(pl.col("page_id").drop_nulls().n_unique())
    country, most = pages.sort("page_id", "country").row(-1)
    audiences = with_quarters(compared(evidence.tables.read("ad_audiences").filter(country=country, targeting="open")))
    ordinary = control_for(audiences.filter(label=label), audiences)["page_id"].drop_nulls().n_unique()
    return (
        f"It needs openly targeted ads from {LEAST_ADVERTISERS} advertisers in one country, and from as many ordinary "
        f"ones in that period. In {country_name(country)}, the class has {most:,} and the control {ordinary:,}."
    )


def _delivery(evidence: Evidence, label: str) -> Check:
    tests = evidence.tables.read("advertiser_tests").filter(label=label)
    made = tests.drop_nulls("p_value")
    if made.is_empty():
        return "delivery_skew", 0, tests["note"].sort()[0] if tests.height else _NO_OPEN_AD
    able = made.filter(pl.any_horizontal(pl.col("detectable_below", "detectable_above").is_not_null()))
    examined = (
        evidence.open_ads.filter("is_main_country")
        .join(able, on=["label", "country", "page_id"], how="semi")["ad_id"]
        .n_unique()
    )
    limits = []
    for group in HEADLINE_GROUPS:
        name = people(group)
        if group not in made["audience_group"]:
            limits.append(f"{name}, no test, since an age band cuts across them")
            continue
        below, above = (
            made.filter(audience_group=group)
            .select(pl.col("detectable_below").max(), pl.col("detectable_above").min())
            .row(0)
        )
        sides = [f"{side} {percent(share)}" for side, share in (("under", below), ("over", above)) if share is not None]
        limits.append(f"{name}, a share {' or '.join(sides)}" if sides else f"{name}, no share at all")
    note = (
        f"Tested {counted(made['page_id'].n_unique(), 'advertiser')}. Against this control, what makes a lone "
        f"advertiser stand out is, at best: for {'; for '.join(limits)}."
    )
    return "delivery_skew", examined, note
