"""Mean shares for many sets of ads at once, with the advertiser as the unit of uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from audit_pipeline.skew.exact import exact_sum, ratio
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, LEAST_ERROR, Array, jackknife, quietly

Places = NDArray[np.intp]

_FIGURES_AT_ONCE = 10**6
_ROUNDING = 1e-10

MEAN_UNKNOWN_SHARE = ratio(exact_sum(pl.col("unknown_share")), pl.col("ads").sum())


@dataclass(frozen=True)
class Measured:
    """Values with the ends of their intervals."""

    value: Array
    low: Array
    high: Array

    @classmethod
    def exactly(cls, value: Array) -> "Measured":
        return cls(value, value, value)

    def __sub__(self, other: "Measured") -> "Measured":
        """Carries the uncertainty of both sides, each with its own asymmetry (Zou and Donner's MOVER)."""
        value = self.value - other.value
        return Measured(
            value,
            value - np.hypot(self.value - self.low, other.high - other.value),
            value + np.hypot(self.high - self.value, other.value - other.low),
        )

    def __getitem__(self, groups: slice) -> "Measured":
        return Measured(self.value[:, groups], self.low[:, groups], self.high[:, groups])

    def through(self, rising: np.ufunc) -> "Measured":
        return Measured(rising(self.value), rising(self.low), rising(self.high))

    def columns(self, name: str) -> dict[str, Array]:
        """An interval with an end missing or infinite is none."""
        is_whole = np.isfinite(self.low) & np.isfinite(self.high) & np.isfinite(self.value)
        low, high = np.where(is_whole, self.low, np.nan), np.where(is_whole, self.high, np.nan)
        return {name: self.value, f"{name}_low": low, f"{name}_high": high}


@dataclass(frozen=True)
class Estimate:
    """One row per set of ads, and one column per group."""

    sets: pl.DataFrame
    """What each set is, with its `ads` and known `advertisers`."""
    mean: Array
    standard_error: Array
    """NaN for a set with too few advertisers."""
    degrees_of_freedom: Array

    @quietly
    def interval(self, level: float | Array = 0.95) -> Measured:
        """A t interval, taken on the plain and on the logit scale: at each end the wider one counts."""
        from scipy.special import expit, logit, stdtrit

        mean, tail = self.mean, (1 - level) / 2
        # A quantile is slow to find, and many sets share one control.
        distinct, rows = np.unique(self.degrees_of_freedom, axis=0, return_inverse=True)
        margin = stdtrit(distinct, 1 - tail)[rows] * self.standard_error
        on_logit = margin / (mean * (1 - mean))
        low = np.minimum(mean - margin, expit(logit(mean) - on_logit))
        high = np.maximum(mean + margin, expit(logit(mean) + on_logit))
        # Where no advertiser reached a group there is no spread to go by, only their number.
        unseen = 1 - tail ** (1 / (self.degrees_of_freedom + 1)) + 0 * margin
        low = np.where(mean <= 0, 0 * margin, np.where(mean >= 1, 1 - unseen, low))
        high = np.where(mean <= 0, unseen, np.where(mean >= 1, 1 + 0 * margin, high))
        return Measured(mean, low.clip(0, 1), high.clip(0, 1))

    def where(self, kept: NDArray[np.bool_]) -> "Estimate":
        return Estimate(self.sets.filter(kept), *(values[kept] for values in self._figures))

    def matching(self, sets: pl.DataFrame, on: Sequence[str]) -> "Estimate":
        """This estimate's row for each of those sets, or an empty one."""
        found = sets.select(on).join(
            self.sets.with_row_index("row"), on=on, how="left", nulls_equal=True, maintain_order="left"
        )
        rows, empty = found["row"].fill_null(self.sets.height).to_numpy(), np.full(self.mean.shape[1], np.nan)
        found = found.drop("row").with_columns(pl.col("ads", "advertisers").fill_null(0))
        return Estimate(found, *(np.vstack([values, empty])[rows] for values in self._figures))

    @property
    def _figures(self) -> tuple[Array, Array, Array]:
        return self.mean, self.standard_error, self.degrees_of_freedom


@dataclass(frozen=True)
class Clusters:
    """Rows of sums in order of set and advertiser, so that every total takes its terms in one order."""

    sets: pl.DataFrame
    rows: Places
    rows_per_advertiser: Places
    ads_per_advertiser: Places
    advertisers_per_set: Places
    """Ads of unknown advertisers move as one block."""

    def set_totals(self, sums: Array) -> Array:
        return _run_sums(_run_sums(sums[self.rows], self.rows_per_advertiser), self.advertisers_per_set)

    def estimate(self, sums: Array, cap: float = np.inf) -> Estimate:
        """Each set's mean shares, no advertiser counting for more than `cap` ads."""
        blocks = np.array_split(sums, min(sums.size // _FIGURES_AT_ONCE + 1, sums.shape[1]), axis=1)
        mean, error, degrees = map(np.hstack, zip(*(self._jackknife(block, cap) for block in blocks), strict=True))
        has_enough = (self.sets["advertisers"] >= LEAST_ADVERTISERS).to_numpy()[:, None]
        return Estimate(self.sets, mean, np.where(has_enough, error, np.nan), degrees)

    @quietly
    def _jackknife(self, sums: Array, cap: float) -> tuple[Array, Array, Array]:
        ads, counts = self.ads_per_advertiser[:, None], self.advertisers_per_set
        means, weights = _run_sums(sums[self.rows], self.rows_per_advertiser) / ads, np.minimum(ads, float(cap))
        means[means > 1 - _ROUNDING] = 1  # Cells that hold a whole audience may add up to a hair less or more.
        total = partial(_run_sums, lengths=counts)
        mean = total(weights * means) / total(weights)
        others = total(weights).repeat(counts, 0) - weights
        return mean.clip(0, 1), *jackknife(weights * (means - mean.repeat(counts, 0)) / others, weights, total)


def clustered(rows: pl.DataFrame, by: Sequence[str], **totals: pl.Expr) -> Clusters:
    """Each row sums some `ads` of one `advertiser` in one set. If it has several there, their order must not vary."""
    numbered = rows.select(*by, "advertiser", "ads").with_row_index("row")
    advertisers = numbered.group_by(*by, "advertiser").agg("row", pl.col("ads").sum(), rows=pl.len())
    advertisers = advertisers.sort(*by, "advertiser")
    counts = advertisers.group_by(by, maintain_order=True).agg(advertisers=pl.col("advertiser").count(), size=pl.len())
    sets = rows.group_by(by).agg(pl.col("ads").sum(), **totals).sort(by).with_columns(counts["advertisers"])
    places = (advertisers["row"].explode(), advertisers["rows"], advertisers["ads"], counts["size"])
    return Clusters(sets, *(column.to_numpy().astype(np.intp) for column in places))


def estimate(rows: pl.DataFrame, by: Sequence[str], sums: Array, cap: float = np.inf, **totals: pl.Expr) -> Estimate:
    """`sums` has, for each of the rows, the sum of its ads' shares of each group."""
    return clustered(rows, by, **totals).estimate(sums, cap)


@quietly
def difference_p_value(left: Estimate, right: Estimate | Array) -> Array:
    """Welch's two-sided t test, against another estimate or a fixed baseline."""
    from scipy.special import stdtr

    mean, error, degrees = right._figures if isinstance(right, Estimate) else (right, 0, 1)
    own, other = np.square(np.maximum(left.standard_error, LEAST_ERROR)), np.square(error)
    welch = np.square(own + other) / (np.square(own) / left.degrees_of_freedom + np.square(other) / degrees)
    return np.asarray(2 * stdtr(welch, -np.abs(left.mean - mean) / np.sqrt(own + other)))


def q_values(p_values: Array) -> Array:
    """Benjamini and Hochberg's. SciPy has it in `stats`, whose import costs every build most of a second."""
    order = np.argsort(p_values)[::-1]
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted.clip(0, 1)


def as_rows(sets: pl.DataFrame, groups: pl.DataFrame, figures: dict[str, Array]) -> pl.DataFrame:
    """One row per set and group. What is not finite becomes NULL."""
    shape = (sets.height, groups.height)
    columns = {}
    for name, values in figures.items():
        flat = np.broadcast_to(values, shape).ravel()
        rounded = flat if name.endswith("p_value") else flat.round(10) + 0.0
        columns[name] = pl.Series(np.where(np.isfinite(flat), rounded, np.nan), dtype=pl.Float64, nan_to_null=True)
    return sets.join(groups, how="cross", maintain_order="left_right").with_columns(**columns)


def _run_sums(values: Array, lengths: Places) -> Array:
    """The sum of each run of that many rows."""
    return np.add.reduceat(values, np.cumsum(lengths) - lengths)
