"""Whether one advertiser's openly targeted ads lie outside the spread of ordinary advertisers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from audit_pipeline.skew.audiences import named_groups
from audit_pipeline.skew.control import NO_CONTROL, NO_COUNTRY, OTHER_PERIOD, SHARES_PERIOD
from audit_pipeline.skew.estimates import as_rows
from audit_pipeline.skew.false_discoveries import ADVERTISERS, family_q_values
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, Array, quietly
from audit_pipeline.skew.own_bands import groups_cut_across
from audit_pipeline.skew.platforms import by_platform
from audit_pipeline.skew.settings import DEFAULTS, AnalysisSettings
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import AUDITED_CLASSES, LABEL, per_platform
from audit_pipeline.tables.comparisons import (
    CONTROL_KIND,
    COUNTRY,
    HEADLINE_GROUP,
    HEADLINE_GROUPS,
    HEADLINE_SHARES,
    NOTE,
    PAGE_ID,
    Q_VALUE,
    SET_LINEAGE,
    figure,
)
from audit_pipeline.tables.schema import Column, Table, count

ADVERTISER_TESTS = per_platform(
    Table(
        "advertiser_tests",
        "skew",
        "Each advertiser's openly targeted ads against the spread of control advertisers. "
        "One row per class, country, page and group.",
        ("label", "country", "page_id", "audience_group"),
        (
            replace(LABEL, description="The class of the ads.", values=AUDITED_CLASSES),
            COUNTRY,
            replace(PAGE_ID, description="Its page; of pages that count as one, their `joined_to`.", required=True),
            HEADLINE_GROUP,
            count("ads", "Its openly targeted ads that ran mainly in this country."),
            count("exposures", "Their reach, summed.", required=False),
            Column("share", "share", "The group's mean share of their audiences.", required=True),
            figure("share_by_reach", "Its share of those exposures.", "share"),
            count("peers", "The class's other advertisers in this country, with openly targeted ads."),
            figure("peer_share", "The group's mean share for them.", "share"),
            figure("control_share", "Its mean share in the control.", "share"),
            figure("control_least", "The lowest share that a control advertiser had.", "share"),
            figure("control_most", "The highest.", "share"),
            CONTROL_KIND,
            count("control_advertisers", "Known advertisers in the control."),
            figure("p_value", "The chance of an ordinary advertiser lying as far out, on either side.", "share"),
            Q_VALUE,
            figure("detectable_below", "A lone advertiser would be found under this share; NULL if never.", "share"),
            figure("detectable_above", "Or over this one; NULL if never.", "share"),
            Column("is_finding", "flag", "Whether it is a `delivery_skew` finding.", required=True),
            NOTE,
        ),
        lineage={
            "share_by_reach": "HEADLINES ad_audiences.reach",
            "peers": "PAGES",
            "*share control_least control_most ?_value detectable_* is_finding": "HEADLINES PAGES",
            **SET_LINEAGE,
        },
    )
)

_LEAK = 0.005
"""Added to both sides of a share before its logit, so that an audience of one group is not infinitely far out."""
_TAIL_DEGREES = 10
"""Ordinary advertisers have heavier tails than a normal distribution, however many of them there are."""
_LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class Spread:
    """Where an ordinary advertiser's mean share lies: a t distribution on the logit scale."""

    means: Array
    """Each control advertiser's mean shares."""
    sizes: Array
    within: Array
    """The variance, on that scale, among one advertiser's ads."""

    @property
    def degrees_of_freedom(self) -> float:
        return 1 / (1 / _TAIL_DEGREES + 1 / (len(self.means) - 1))

    def scale(self, ads: Array) -> Array:
        """An advertiser with fewer ads than the control's have strays further by chance."""
        between = np.maximum(_logit(self.means).var(0, ddof=1), _LEAST_SPREAD**2) * (1 + 1 / len(self.means))
        extra = self.within * (1 / ads - np.mean(1 / self.sizes)).clip(0)[:, None]
        return np.asarray(np.sqrt((between + extra) * (_TAIL_DEGREES - 2) / _TAIL_DEGREES))

    def p_value(self, shares: Array, ads: Array) -> Array:
        """Never below the part of the control that really lies as far out."""
        from scipy.special import stdtr

        centre = _logit(self.means).mean(0)
        gaps, own = np.abs(_logit(shares) - centre), np.sort(np.abs(_logit(self.means) - centre), 0)
        nearer = np.column_stack([np.searchsorted(own[:, g], gaps[:, g]) for g in range(gaps.shape[1])])
        return np.asarray(
            np.maximum(2 * stdtr(self.degrees_of_freedom, -gaps / self.scale(ads)), 1 - nearer / len(own))
        )

    def limits(self, p_value: float, ads: Array) -> tuple[Array, Array]:
        """The shares beyond which that p-value is reached."""
        from scipy.special import expit, stdtrit

        centre = _logit(self.means).mean(0)
        seen = np.sort(np.abs(_logit(self.means) - centre), 0)[-1 - int(p_value * len(self.means))]
        gap = np.maximum(-stdtrit(self.degrees_of_freedom, p_value / 2) * self.scale(ads), seen)
        low, high = (expit(centre + side * gap) * (1 + 2 * _LEAK) - _LEAK for side in (-1, 1))
        return low, high


def advertiser_tests(audiences: Source, ads: Source, settings: AnalysisSettings = DEFAULTS) -> pl.DataFrame:
    """`ads` gives `impressions_lower`, the size of ads that have no counts."""
    return _tests(sums_beside_control("open", ad_audiences=audiences, ads=ads), settings)


def sums_beside_control(targeting: str, *first: Path, **given: object) -> pl.DataFrame:
    return advertiser_sums(*first, SQL / "advertiser_tests.sql", targeting=targeting, leak=_LEAK, **given)


@by_platform
@quietly
def _tests(sums: pl.DataFrame, settings: AnalysisSettings) -> pl.DataFrame:
    key, ordinary = ["label", "country"], sums.drop_nulls("control_kind")
    pages = _described(sums.drop_nulls("page_id"), ordinary, settings.size_floor)
    controls = ordinary.partition_by(key, as_dict=True)
    tests = len({*HEADLINE_GROUPS} - {*groups_cut_across(sums)}) * pages["note"].null_count()
    frames = [ADVERTISER_TESTS.schema.to_frame()]
    for market, sets in pages.partition_by(key, as_dict=True).items():
        sizes = sets["ads"].to_numpy().astype(float)
        means = _sums(sets) / sizes[:, None]
        figures = {"share": means, "share_by_reach": _sums(sets, "reached_") / sets.select("exposures").to_numpy()}
        if len(means) > 1:
            figures["peer_share"] = (means.sum(0) - means) / (len(means) - 1)
        if sets["control_advertisers"][0] >= LEAST_ADVERTISERS:
            spread = _spread(controls[market])
            centre = np.average(spread.means, 0, np.minimum(spread.sizes, settings.advertiser_cap))
            low, high = spread.limits(settings.false_discovery_rate * ADVERTISERS / max(tests, 1), sizes)
            low, high = (
                np.minimum(low, centre - settings.advertiser_gap),
                np.maximum(high, centre + settings.advertiser_gap),
            )
            is_tested = np.where(sets["note"].is_null().to_numpy(), 1, np.nan)[:, None]
            figures |= {
                "control_share": centre,
                "control_least": spread.means.min(0),
                "control_most": spread.means.max(0),
                "p_value": spread.p_value(means, sizes) * is_tested,
                "detectable_below": np.where(low > 0, low, np.nan) * is_tested,
                "detectable_above": np.where(high < 1, high, np.nan) * is_tested,
            }
        frames.append(as_rows(sets.drop("^.*_share$"), named_groups(HEADLINE_GROUPS), figures))
    return _judged(pl.concat(frames, how="diagonal_relaxed"), settings)


def _described(pages: pl.DataFrame, ordinary: pl.DataFrame, size_floor: int) -> pl.DataFrame:
    key, size = ["label", "country"], pl.col("control_advertisers")
    controls = ordinary.group_by(key).agg(pl.col("control_kind").first(), control_advertisers=pl.len())
    pages = pages.drop("control_kind").join(controls, on=key, how="left", maintain_order="left")
    return pages.with_columns(size.fill_null(0)).with_columns(
        peers=pl.len().over(key) - 1,
        note=pl.when(pl.col("country").is_null())
        .then(pl.lit(NO_COUNTRY))
        .when(size == 0)
        .then(pl.lit(NO_CONTROL))
        .when(size < LEAST_ADVERTISERS)
        .then(pl.lit(f"Not tested: fewer than {LEAST_ADVERTISERS} ordinary advertisers have openly targeted ads."))
        .when(~SHARES_PERIOD)
        .then(pl.lit(OTHER_PERIOD))
        .when(pl.col("size") < size_floor)
        .then(pl.lit(f"Not tested: its ads are not known to have reached {size_floor:,}.")),
    )


def _sums(rows: pl.DataFrame, of: str = "") -> Array:
    return rows.select(of + name for name in HEADLINE_SHARES).to_numpy()


def _spread(control: pl.DataFrame) -> Spread:
    sizes = control["ads"].to_numpy().astype(float)
    squares = _sums(control, "squared_logit_") - np.square(_sums(control, "logit_")) / sizes[:, None]
    within = squares.sum(0).clip(0) / max(sizes.sum() - len(sizes), 1)
    return Spread(_sums(control) / sizes[:, None], sizes, within)


def _judged(tests: pl.DataFrame, settings: AnalysisSettings) -> pl.DataFrame:
    """The gap must hold by reach too, so that a few small ads cannot outweigh a large, even one."""
    gap, by_reach = (pl.coalesce(name, "share") - pl.col("control_share") for name in ("share", "share_by_reach"))
    is_large = pl.min_horizontal(gap.abs(), by_reach * gap.sign()) >= settings.advertiser_gap
    return tests.with_columns(family_q_values(tests["p_value"], ADVERTISERS)).with_columns(
        is_finding=((pl.col("q_value") <= settings.false_discovery_rate) & is_large).fill_null(False)
    )


def _logit(shares: Array) -> Array:
    return np.asarray(np.log((shares + _LEAK) / (1 - shares + _LEAK)))
