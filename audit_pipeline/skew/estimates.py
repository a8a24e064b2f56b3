"""Mean shares for many sets of ads at once, with the advertiser as the unit of uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, LEAST_ERROR, Array, jackknife, quietly

Places = NDArray[np.intp]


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
    error: Array
    """NaN for a set with too few advertisers."""
    freedom: Array

    @quietly
    def interval(self, level: float | Array = 0.95) -> Measured:
        """A t interval, taken on the plain and on the logit scale: at each end the wider one counts."""
        from scipy.special import expit, logit, stdtrit

        mean, tail = self.mean, (1 - level) / 2
        margin = np.where(np.isnan(self.error), np.nan, stdtrit(self.freedom, 1 - tail) * self.error)
        on_logit = margin / (mean * (1 - mean))
        low = np.minimum(mean - margin, expit(logit(mean) - on_logit))
        high = np.maximum(mean + margin, expit(logit(mean) + on_logit))
        # Where no advertiser reached a group there is no spread to go by, only their number.
        unseen = 1 - tail ** (1 / (self.freedom + 1)) + 0 * margin
        low = np.where(mean <= 0, 0 * margin, np.where(mean >= 1, 1 - unseen, low))
        high = np.where(mean <= 0, unseen, np.where(mean >= 1, 1 + 0 * margin, high))
        return Measured(mean, low.clip(0, 1), high.clip(0, 1))

    def where(self, condition: pl.Expr) -> "Estimate":
        kept = self.sets.select(condition).to_series().to_numpy()
        return Estimate(self.sets.filter(kept), self.mean[kept], self.error[kept], self.freedom[kept])

    def matching(self, sets: pl.DataFrame, on: Sequence[str]) -> "Estimate":
        """This estimate's row for each of those sets, or an empty one."""
        found = sets.select(on).join(
            self.sets.with_row_index("row"), on=on, how="left", nulls_equal=True, maintain_order="left"
        )
        rows = found["row"].fill_null(self.sets.height).to_numpy()

        def picked(values: Array) -> Array:
            return np.asarray(np.vstack([values, np.full((1, values.shape[1]), np.nan)])[rows])

        found = found.drop("row").with_columns(pl.col("ads", "advertisers").fill_null(0))
        return Estimate(found, picked(self.mean), picked(self.error), picked(self.freedom))


@dataclass(frozen=True)
class Grouped:
    """Ads in order of set, advertiser and row, so that every sum takes its terms in one order."""

    sets: pl.DataFrame
    rows: Places
    sizes: Places
    """The number of ads of each advertiser in each set."""
    counts: Places
    """The number of advertisers in each set. Ads of unknown advertisers move as one block."""

    # Both take a column at a time, since an ad is in many sets and all their shares at once would fill memory.
    def advertiser_means(self, shares: Array) -> Array:
        return np.column_stack([_run_sums(share[self.rows], self.sizes) / self.sizes for share in shares.T])

    def weighted_sums(self, shares: Array, weights: Array) -> Array:
        ads = self.sets["ads"].to_numpy().astype(np.intp)
        return np.column_stack([_run_sums((share * weights)[self.rows], ads) for share in shares.T])

    @quietly
    def estimate(self, shares: Array, cap: float = np.inf) -> Estimate:
        """Each set's mean shares, no advertiser counting for more than `cap` ads."""
        means, weights = self.advertiser_means(shares), np.minimum(self.sizes, float(cap))[:, None]
        total = partial(_run_sums, lengths=self.counts)
        mean = total(weights * means) / total(weights)
        others = total(weights).repeat(self.counts, 0) - weights
        error, freedom = jackknife(weights * (means - mean.repeat(self.counts, 0)) / others, weights, total)
        has_enough = (self.sets["advertisers"] >= LEAST_ADVERTISERS).to_numpy()[:, None]
        return Estimate(self.sets, mean.clip(0, 1), np.where(has_enough, error, np.nan), freedom)


def grouped(ads: pl.DataFrame, by: Sequence[str], **totals: pl.Expr) -> Grouped:
    """`ads` has `page_id`, and `row`, its place in the shares. Grouping first leaves far fewer rows to sort."""
    pages = ads.group_by(*by, "page_id").agg(pl.col("row").sort(), size=pl.len()).sort(*by, "page_id")
    counts = pages.group_by(by, maintain_order=True).agg(advertisers=pl.col("page_id").count(), count=pl.len())
    sets = ads.group_by(by).agg(ads=pl.len(), **totals).sort(by).with_columns(counts["advertisers"])
    places = (pages["row"].explode(), pages["size"], counts["count"])
    return Grouped(sets, *(column.to_numpy().astype(np.intp) for column in places))


def estimate(ads: pl.DataFrame, by: Sequence[str], shares: Array, cap: float = np.inf, **totals: pl.Expr) -> Estimate:
    return grouped(ads, by, **totals).estimate(shares, cap)


@quietly
def difference_p_value(left: Estimate, right: Estimate | Array) -> Array:
    """Welch's two-sided t test, against another estimate or a fixed baseline."""
    from scipy.special import stdtr

    mean, error, freedom = (right.mean, right.error, right.freedom) if isinstance(right, Estimate) else (right, 0, 1)
    own, other = np.square(np.maximum(left.error, LEAST_ERROR)), np.square(error)
    welch = np.square(own + other) / (np.square(own) / left.freedom + np.square(other) / freedom)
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
