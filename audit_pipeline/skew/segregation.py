"""How far delivery sorts women and men into different occupations, and whether it only mirrors the workforce."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from audit_pipeline.skew.estimates import Places
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, Array, quietly
from audit_pipeline.skew.slopes import Figures, places, slope, sums_by, t_test
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage.sql import Source

INDEX, WORKFORCE_SLOPE = "segregation_index", "workforce_slope"

_KEY = ("platform", "country", "ad_set")
_LEAST_GROUPS = 3
_LACKING = {
    INDEX: f"It needs {LEAST_ADVERTISERS} advertisers, two groups, and both women and men among those reached.",
    WORKFORCE_SLOPE: f"It needs ads in {_LEAST_GROUPS} groups that have a workforce figure for this country.",
}


def segregation(audiences: Source, baselines: pl.DataFrame, cap: int) -> Iterator[Figures]:
    """Rows of `job_measures`, over ISCO-08 sub-major groups. An advertiser's weight is capped within each."""
    sums = advertiser_sums(SQL / "occupation_sums.sql", ad_audiences=audiences, baselines=baselines)
    for cells in sums.with_columns(weight=pl.col("ads").clip(upper_bound=cap).cast(pl.Float64)).partition_by(_KEY):
        known = cells.drop_nulls("workforce_share")
        for measure, own, figures in ((INDEX, cells, _index(cells)), (WORKFORCE_SLOPE, known, _workforce_slope(known))):
            yield {
                **cells.select(_KEY).row(0, named=True),
                **figures,
                "measure": measure,
                "audience_group": "female",
                "ads": own["ads"].sum(),
                "advertisers": own["advertiser"].drop_nulls().n_unique(),
                "occupation_groups": own["subclass"].n_unique(),
                "p_value": None,
                "note": None if "estimate_low" in figures else _LACKING[measure],
            }


def _workforce_slope(cells: pl.DataFrame) -> dict[str, float]:
    if cells["subclass"].n_unique() < _LEAST_GROUPS:
        return {}
    weight, x, y = (cells[name].to_numpy() for name in ("weight", "workforce_share", "female_share"))
    advertisers = places(cells["advertiser"])
    terms = {"weight": weight, "x": weight * x, "y": weight * y, "xx": weight * x * x, "xy": weight * x * y}
    sums = pl.DataFrame({name: sums_by(advertisers, term) for name, term in terms.items()})
    return slope(sums.with_columns(advertiser=pl.int_range(pl.len()).cast(pl.String), stratum=pl.lit("")))


@quietly
def _index(cells: pl.DataFrame) -> dict[str, float]:
    """Half the sum, over groups, of the distance between the group's part of the women and its part of the men.

    Chance adds to every distance. Each is a sum of one term per advertiser, so its square less the terms' own squares
    holds only what different advertisers agree on. The root of that errs low where the plain distance errs high, and
    the interval runs from below the one to above the other.
    """
    weight, share = cells["weight"].to_numpy(), cells["female_share"].to_numpy()
    women, men = weight * share, weight * (1 - share)
    is_few = cells["advertiser"].drop_nulls().n_unique() < LEAST_ADVERTISERS
    if is_few or min(women.sum(), men.sum()) <= 0 or cells["subclass"].n_unique() == 1:
        return {}
    advertisers, groups = places(cells["advertiser"]), places(cells["subclass"])
    terms = women / women.sum() - men / men.sum()
    distances = sums_by(groups, terms)
    agreed = np.square(distances) - sums_by(groups, np.square(terms))
    plain, index = float(np.abs(distances).sum() / 2), float((np.sign(agreed) * np.sqrt(np.abs(agreed))).sum() / 2)
    without = np.abs(_without_each(women, advertisers, groups) - _without_each(men, advertisers, groups)).sum(1) / 2
    margin = t_test(0, without - plain, sums_by(advertisers, weight))["estimate_high"]
    margin = margin if np.isfinite(margin) else 1  # One advertiser alone reached women, or men.
    return {
        "estimate": min(max(index, 0), 1),
        "estimate_low": max(index - margin, 0),
        "estimate_high": min(plain + margin, 1),
    }


def _without_each(people: Array, advertisers: Places, groups: Places) -> Array:
    """For each advertiser, every group's part of the people whom the others reached."""
    own = np.zeros((advertisers.max() + 1, groups.max() + 1))
    own[advertisers, groups] = people
    others = own.sum(0) - own
    return np.asarray(others / others.sum(1, keepdims=True))
