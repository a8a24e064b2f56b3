"""A class, or one advertiser, far from the control while its targeting is not disclosed. The cause is then unknown."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from audit_pipeline.skew import false_discoveries as parts
from audit_pipeline.skew.advertiser_tests import sums_beside_control
from audit_pipeline.skew.comparisons import comparisons
from audit_pipeline.skew.control import SHARES_PERIOD
from audit_pipeline.skew.findings.against_control import (
    convenience,
    power_by_gender,
    tested_finding,
    under_served,
)
from audit_pipeline.skew.findings.evidence import Evidence, Row
from audit_pipeline.skew.findings.kinds.platform_skew import class_gap
from audit_pipeline.skew.findings.model import Check, Checks, Finding, Kind
from audit_pipeline.skew.findings.phrases import audience_size, country_name, people, size
from audit_pipeline.skew.findings.unselected import without_selected_labels
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.settings import AnalysisSettings
from audit_pipeline.skew.subclass_names import ISCO, OCCUPATION
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.tables.comparisons import HEADLINE_GROUPS, HEADLINE_SHARES
from audit_pipeline.wording import counted, percent

_HERE = Path(__file__).parent
_SET, _OWN = ["label", "subclass", "country"], ["label", "country", "advertiser"]
_COMPARISONS = "FROM comparisons WHERE platform = getvariable('platform') AND level <> 'advertiser' AND ad_set = 'all'"
_WITHOUT_DISCLOSED = """
COPY (
    FROM ad_audiences
    WHERE platform = getvariable('platform') AND (targeting = 'undisclosed' OR label NOT IN getvariable('audited'))
) TO (getvariable('target')) (FORMAT parquet);
SELECT true AS is_written
"""
_NO_COUNTRY = "A test of the class needs a country, and the source names none: import it again with `--country`."
_COMMONPLACE = 0.25
"""A gap comes last if more than this part of the control's advertisers lie as far out."""
_CAUSE = "The cause is unknown: it may be targeting, the platform's delivery, or both."


def find(evidence: Evidence) -> Iterator[Finding]:
    if _undisclosed(evidence).height:
        yield from _of_classes(evidence)
        yield from _of_advertisers(evidence)


def check(evidence: Evidence) -> Checks:
    ads, lack = _undisclosed(evidence), "No ad that is large enough to compare lacks its targeting."
    checks = dict.fromkeys(AUDITED_CLASSES, Check(0, lack, is_checked=False))
    if ads.is_empty():
        return checks
    tests, described = _tests(evidence).filter(level="class"), _described(evidence)
    for (label,), own in ads.partition_by("label", as_dict=True).items():
        seen = own.join(described, on=_OWN, how="semi", nulls_equal=True)
        power = power_by_gender(evidence, own, tests.filter(label=label), _part(evidence) / 2 / max(tests.height, 1))
        lack = (
            f"A test of the class needs {LEAST_ADVERTISERS} advertisers in one country, most of whose ads lack their "
            "targeting, and as many ordinary ones in that period."
        )
        note = (
            f"Set {counted(seen['advertiser'].n_unique(), 'advertiser')} beside ordinary ones, of "
            f"{own['advertiser'].n_unique():,} whose targeting is not disclosed. "
            f"{power.note or (lack if own['country'].count() else _NO_COUNTRY)}"
        )
        checks[label] = Check(max(seen["ad_id"].n_unique(), power.examined), note, power.has_power)
    return checks


def gap_tests(compared: pl.DataFrame, part: float, settings: AnalysisSettings) -> pl.DataFrame:
    """The tests among these comparisons, with `is_finding`. Classes and subclasses each get half of the `part`."""
    tests = compared.filter(
        pl.col("dimension").is_in(["gender", "age_45"]),
        pl.col("audience_group").is_in(HEADLINE_GROUPS),
        pl.col("p_value").is_not_null(),
        SHARES_PERIOD,
        ad_set="all",
        baseline="control",
    )
    families = (tests.filter(level=level) for level in ("class", "subclass"))
    return pl.concat(
        own.with_columns(parts.family_q_values(own["p_value"], part / 2)) for own in families
    ).with_columns(
        is_finding=(pl.col("q_value") <= settings.false_discovery_rate)
        & (pl.col("risk_difference").abs() >= settings.platform_gap)
        & (pl.col("risk_difference_low") * pl.col("risk_difference_high") > 0)
    )


def _undisclosed(evidence: Evidence) -> pl.DataFrame:
    return evidence.sizeable_ads.filter(targeting="undisclosed")


def _part(evidence: Evidence) -> float:
    is_alone = evidence.open_ads["advertiser"].n_unique() < LEAST_ADVERTISERS
    return parts.UNDISCLOSED_ALONE if is_alone else parts.UNDISCLOSED


def _tests(evidence: Evidence, audiences: Source | None = None, sets: pl.DataFrame | None = None) -> pl.DataFrame:
    """Of the study's own comparisons, or of those that follow from other audiences."""
    tables, settings = evidence.tables, evidence.settings
    if audiences is None:
        audiences, compared = tables.files("ad_audiences"), evidence.sql(_COMPARISONS)
    else:
        batches = comparisons(audiences, tables.read("baselines"), settings)
        compared = pl.concat(rows.filter(pl.col("level") != "advertiser") for rows in batches)
    if sets is None:
        sets = evidence.sql(_HERE / "undisclosed_sets.sql", ad_audiences=audiences)
    return gap_tests(compared.join(sets, on=_SET, nulls_equal=True, maintain_order="left"), _part(evidence), settings)


def _gaps(tests: pl.DataFrame) -> dict[tuple[str | None, ...], Row]:
    """By set and under-served group."""
    return {
        (*map(test.get, _SET), under_served(test["audience_group"], test["share"], test["baseline_share"])[0]): test
        for test in tests.filter("is_finding").iter_rows(named=True)
    }


def _unexplained_gaps(evidence: Evidence, audiences: Source | None = None) -> dict[tuple[str | None, ...], Row]:
    """Those that the undisclosed ads have `alone` too, since the others' targeting may be the whole cause."""
    tests = _tests(evidence, audiences)
    gaps = alone = _gaps(tests)
    if any(test["is_mixed"] for test in gaps.values()):
        with TemporaryDirectory(dir=evidence.tables.scratch) as folder:
            target = Path(folder) / "audiences.parquet"
            source = evidence.tables.files("ad_audiences") if audiences is None else audiences
            evidence.sql(_WITHOUT_DISCLOSED, ad_audiences=source, target=str(target))
            alone = _gaps(_tests(evidence, [target], tests.select(_SET).unique()))
    return {gap: test | {"alone": alone[gap]["risk_difference"]} for gap, test in gaps.items() if gap in alone}


def _of_classes(evidence: Evidence) -> Iterator[Finding]:
    if not (gaps := _unexplained_gaps(evidence)):
        return
    unselected = without_selected_labels(evidence, lambda audiences, _: _unexplained_gaps(evidence, audiences))
    compared = evidence.sizeable_ads.filter(~pl.col("is_doubtful"))
    for gap, test in gaps.items():
        label, subclass, country, group = gap
        ads = compared.filter(label=label, country=country)
        if subclass:
            # A subclass that leans as its class does, and little more, would count one thing twice.
            whole = gaps.get((label, None, country, group))
            if whole and abs(test["risk_difference"]) < abs(whole["risk_difference"]) + evidence.settings.platform_gap:
                continue
            ads = ads.filter(pl.col("compared_as").list.contains(subclass))
            if subclass.startswith(ISCO) and _repeats_occupations(ads, [g[1] for g in gaps if g[2:] == gap[2:]]):
                continue
        told = ads["targeting"].value_counts().rows_by_key("targeting", unique=True)
        found = class_gap(
            evidence,
            test,
            ads.to_dicts(),
            f"ran in {country_name(country)}, {'mostly ' * (len(told) > 1)}with targeting that is not disclosed",
            f"{_CAUSE} It concerns no one advertiser.",
        )
        narrowed = f" {counted(told['narrowed'][0], 'ad')} narrowed the ages or gender." if "narrowed" in told else ""
        alone = f" Among the ads with undisclosed targeting alone, the gap is {100 * abs(test['alone']):.1f} points."
        yield replace(
            found,
            claim=found.claim + alone * test["is_mixed"],
            evidence=found.evidence + narrowed,
            holds_unselected=unselected is None or gap in unselected,
            is_across_advertisers=True,
            is_of_open_ads=False,
        )


def _repeats_occupations(ads: pl.DataFrame, found: list[str | None]) -> bool:
    """Whether a group of occupations has too few advertisers besides those of its named ones that were found."""
    named = [name for name in found if name and name.startswith(OCCUPATION)]
    others = ads.filter(~pl.col("compared_as").list.eval(pl.element().is_in(named)).list.any())
    return others["advertiser"].n_unique() < LEAST_ADVERTISERS


def _described(evidence: Evidence) -> pl.DataFrame:
    """Each advertiser that can be set beside the control, once for each group."""
    tables, settings = evidence.tables, evidence.settings
    given = {"audiences": tables.files("ad_audiences"), "ads": tables.files("ads"), "platform": evidence.platform}
    sums = sums_beside_control("undisclosed", _HERE / "control_without_country.sql", **given)
    own = sums.filter(pl.col("control_kind").is_null(), pl.col("size") >= settings.size_floor, SHARES_PERIOD)
    frames = [own.clear().select(_OWN).with_columns(share=0.0, control_share=0.0)]
    for (label, country), control in sums.drop_nulls("control_kind").partition_by(_OWN[:2], as_dict=True).items():
        pages = own.filter(pl.col("country").eq_missing(country), label=label)
        for group, column in zip(HEADLINE_GROUPS, HEADLINE_SHARES, strict=True):
            if control[column].count() < LEAST_ADVERTISERS:
                continue
            means, shares = ((rows[column] / rows["ads"]).to_numpy() for rows in (control, pages))
            centre = np.average(means, weights=np.minimum(control["ads"].to_numpy(), settings.advertiser_cap))
            nearer = np.searchsorted(np.sort(np.abs(means - centre)), np.abs(shares - centre))
            frames.append(
                pages.select("label", "country", advertiser="page_id").with_columns(
                    share=shares,
                    control_share=centre,
                    as_far_out=len(means) - nearer,
                    control_advertisers=len(means),
                    control_kind=pl.lit(control["control_kind"][0]),
                    audience_group=pl.lit(group),
                    column=pl.lit(column),
                )
            )
    return pl.concat(frames, how="diagonal_relaxed")


def _of_advertisers(evidence: Evidence) -> Iterator[Finding]:
    """A description and no test. The gap must hold by size too, so that small ads cannot outweigh a large, even one."""
    least = evidence.settings.advertiser_gap - 1e-9
    far = _described(evidence).filter((pl.col("share") - pl.col("control_share")).abs() >= least)
    ads = _undisclosed(evidence).filter("is_main_country")
    by_own = ads.join(far, on=_OWN, how="semi", nulls_equal=True, maintain_order="left").partition_by(
        _OWN, as_dict=True
    )
    for row in far.iter_rows(named=True):
        own = by_own[tuple(map(row.get, _OWN))].to_dicts()
        by_size = np.average([ad[row["column"]] for ad in own], weights=list(map(audience_size, own)))
        gap = (by_size - row["control_share"]) * np.sign(row["share"] - row["control_share"])
        if gap < least:
            continue
        group, figures = under_served(row["audience_group"], row["share"], row["control_share"])
        if all(ad["reach"] is not None for ad in own):
            figures["shortfall"] = float(round(gap * sum(ad["reach"] for ad in own)))
        where = f" in {country_name(row['country'])}" if row["country"] else ""
        found = tested_finding(
            group,
            own,
            row | {"q_value": None},
            f"reached an adult audience{where} of which {people(group)} were {'on average ' * (len(own) > 1)}"
            f"{percent(figures['share'])} ({size(own, with_country=False)}), against "
            f"{percent(figures['baseline_share'])} for ordinary ads; {row['as_far_out'] or 'none'} of "
            f"{counted(row['control_advertisers'], 'ordinary advertiser')} lay as far from that, on either side.",
            f"This is a description, and no test. The targeting is not disclosed. {_CAUSE}{convenience(row)}"
            + " The source names no country, so those ads may be from another: import it again with `--country`."
            * (row["country"] is None),
            f"Weighted by each ad's size, the gap is {100 * gap:.1f} points.",
            figures,
        )
        yield replace(found, is_minor=row["as_far_out"] > _COMMONPLACE * row["control_advertisers"])


KIND = Kind(
    "audience_gap",
    "Audience gap, cause unknown",
    "Ads whose targeting is not disclosed lie far from the control. For one advertiser that is no test.",
    find,
    check,
    is_repeated=True,
)
