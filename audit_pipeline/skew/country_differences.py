"""Whether a class's gap to the control differs between two countries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from audit_pipeline.skew.estimates import Places
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, Array
from audit_pipeline.skew.paired.statistics import holm
from audit_pipeline.skew.slopes import Figures, as_table, places, sums_by, t_test
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import AUDITED_CLASSES, LABEL, per_platform
from audit_pipeline.tables.comparisons import (
    AD_SET,
    HEADLINE_GROUP,
    HEADLINE_GROUPS,
    HEADLINE_SHARES,
    HOLDS_UNSELECTED,
    SET_LINEAGE,
    figure,
    with_interval,
)
from audit_pipeline.tables.schema import Column, Table, count

COUNTRY_DIFFERENCES = per_platform(
    Table(
        "country_differences",
        "skew",
        "A class's gap to the control in one country, less that in another. One row per class, set of ads, group and "
        f"pair of countries that each have {LEAST_ADVERTISERS} advertisers in the class and in the control.",
        ("label", "ad_set", "audience_group", "country", "other_country"),
        (
            replace(LABEL, description="The class of the ads.", values=AUDITED_CLASSES),
            AD_SET,
            HEADLINE_GROUP,
            Column("country", "text", "The country whose code comes first.", required=True),
            Column("other_country", "text", "The other.", required=True),
            count("advertisers", "The class's known advertisers in the first country."),
            count("other_advertisers", "Those in the other."),
            figure("gap", "The group's share less the control's, in the first country.", signed=True),
            figure("other_gap", "The same in the other.", signed=True),
            *with_interval("difference", "The first gap less the other.", signed=True),
            figure("p_value", "Two-sided, for equal gaps.", "share"),
            figure("p_value_adjusted", "That after Holm's correction over the platform's rows for this set.", "share"),
            HOLDS_UNSELECTED,
        ),
        lineage={
            "*gap difference p_value*": "HEADLINES PAGES",
            "other_country": "ad_audiences.country",
            "holds_unselected": "ad_labels.unselected_label",
            **SET_LINEAGE,
        },
    )
)

DIFFERS = pl.col("p_value_adjusted") <= 0.05

_CLASS = ("platform", "label", "ad_set")


@dataclass(frozen=True)
class _Gap:
    value: float
    known_advertisers: int
    advertisers: Places
    """Those of the class, and then those of the control."""
    shifts: Array
    """How far the gap moves without each."""
    weights: Array


def country_differences(audiences: Source, cap: int) -> pl.DataFrame:
    """An advertiser that ran ads in both countries is left out of both at once, so the gaps need not be independent."""
    sums = advertiser_sums(SQL / "country_sums.sql", ad_audiences=audiences)
    rows = [row for own in sums.partition_by(_CLASS) for row in _differences(own, cap)]
    tests = as_table(rows, COUNTRY_DIFFERENCES.schema)
    families = tests.partition_by("platform", "ad_set") or [tests]
    return pl.concat(
        family.with_columns(p_value_adjusted=pl.Series(holm(family["p_value"].to_list()), dtype=pl.Float64))
        for family in families
    )


def _differences(sums: pl.DataFrame, cap: int) -> Iterator[Figures]:
    countries = sums.with_columns(place=places(sums["advertiser"])).partition_by("country")
    for group, share in zip(HEADLINE_GROUPS, HEADLINE_SHARES, strict=True):
        gaps = {own["country"][0]: gap for own in countries if (gap := _gap(own, share, cap))}
        for (country, first), (other_country, other) in combinations(gaps.items(), 2):
            _, advertisers = np.unique(np.r_[first.advertisers, other.advertisers], return_inverse=True)
            shifts = sums_by(advertisers, np.r_[first.shifts, -other.shifts])
            weights = sums_by(advertisers, np.r_[first.weights, other.weights])
            test = t_test(first.value - other.value, shifts, weights)
            yield {
                **{name: sums[name][0] for name in _CLASS},
                "audience_group": group,
                "country": country,
                "other_country": other_country,
                "advertisers": first.known_advertisers,
                "other_advertisers": other.known_advertisers,
                "gap": first.value,
                "other_gap": other.value,
                **{name.replace("estimate", "difference"): value for name, value in test.items()},
            }


def _gap(sums: pl.DataFrame, share: str, cap: int) -> _Gap | None:
    sides = sums.filter(is_control=False), sums.filter(is_control=True)
    if sums[share].has_nulls() or min(side["advertiser"].count() for side in sides) < LEAST_ADVERTISERS:
        return None
    (mean, shifts, weights), (control, control_shifts, control_weights) = (_mean(side, share, cap) for side in sides)
    return _Gap(
        mean - control,
        sides[0]["advertiser"].count(),
        pl.concat(sides)["place"].to_numpy(),
        np.r_[shifts, -control_shifts],
        np.r_[weights, control_weights],
    )


def _mean(sums: pl.DataFrame, share: str, cap: int) -> tuple[float, Array, Array]:
    ads = sums["ads"].to_numpy()
    means, weights = sums[share].to_numpy() / ads, np.minimum(ads, cap) / np.minimum(ads, cap).sum()
    mean = float((weights * means).sum())
    return mean, weights * (mean - means) / (1 - weights), weights
