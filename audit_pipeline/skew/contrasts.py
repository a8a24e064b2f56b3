"""Sets every class, subclass and advertiser beside each baseline that applies to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from audit_pipeline.skew.baselines import baseline_for, fixed_baseline_note
from audit_pipeline.skew.control import OTHER_PERIOD, SHARES_PERIOD, beside_control, control_note, estimate_control
from audit_pipeline.skew.division import Division, set_sums
from audit_pipeline.skew.estimates import MEAN_UNKNOWN_SHARE, Estimate, Measured, as_rows, clustered
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, Array
from audit_pipeline.skew.sums import group_sums, in_batches
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.comparisons import DIMENSIONS, SCOPE_KEY

_CLASS_SET = ("label", "country", "ad_set")
_APPLIES = {
    "control": (pl.col("label") != "other") | (pl.col("level") == "subclass"),
    "population": pl.col("label").is_not_null(),
    "workforce": (pl.col("label") == "employment") & (pl.col("level") != "advertiser"),
    "user": pl.col("label").is_not_null(),
}
_ZERO_CELL = "A group has no one in the audience or in the baseline, so some ratios are 0, infinite or unbounded."


@dataclass(frozen=True)
class Contrast:
    """Sets of one platform's ads, and what they are compared with, row for row."""

    platform: str
    division: Division
    own: Estimate
    reached: Array
    """The people of each group whom those ads reached, where they give counts."""
    baseline_name: str
    baseline: Estimate | Array

    def sides(self, level: float | Array = 0.95) -> tuple[Measured, Measured]:
        other = (
            self.baseline.interval(level) if isinstance(self.baseline, Estimate) else Measured.exactly(self.baseline)
        )
        return self.own.interval(level), other

    def rows(self, groups: pl.DataFrame, figures: dict[str, Array], needed: str, is_zero: pl.Expr) -> pl.DataFrame:
        """One for each set and group. The figure `needed` is NULL only where the baseline is missing."""
        if isinstance(self.baseline, Estimate):
            sets, dimensions = beside_control(self.own, self.baseline), list(DIMENSIONS)
            note = control_note().fill_null(pl.when(~SHARES_PERIOD).then(pl.lit(OTHER_PERIOD)))
        else:
            sets = self.own.sets.with_columns(is_descriptive=pl.col("advertisers") < LEAST_ADVERTISERS)
            dimensions = ["gender"] if self.baseline_name == "workforce" else self.division.with_fixed_baseline
            note = fixed_baseline_note(self.baseline_name, pl.col(needed).is_null())
        zero = pl.when(is_zero & pl.col(needed).is_not_null()).then(pl.lit(_ZERO_CELL))
        return (
            as_rows(sets, groups, figures)
            .filter(pl.col("dimension").is_in(dimensions))
            .with_columns(
                platform=pl.lit(self.platform),
                baseline=pl.lit(self.baseline_name),
                note=pl.concat_str(note, zero, separator=" ", ignore_nulls=True).replace("", None),
            )
        )


def contrasts(
    audiences: Source, baselines: pl.DataFrame, cap: int, demographics: Source | None
) -> Iterator[list[Contrast]]:
    """For some sets at a time. `demographics` is needed only to compare by a platform's own age bands."""
    for platform, division, sums in set_sums(audiences, demographics):
        ordinary = sums.filter(level="control")
        control = estimate_control(ordinary, _CLASS_SET, group_sums(ordinary, division.names), cap)
        for batch in in_batches(sums, SCOPE_KEY):
            own, reached = _estimated(batch.filter(pl.col("level") != "control"), division.names, cap)
            found = []
            for name, applies in _APPLIES.items():
                if name != "user" or name in baselines["baseline"]:
                    kept = own.sets.select(applies).to_series().to_numpy()
                    sets = own.sets.filter(kept)
                    baseline = (
                        control.matching(sets, _CLASS_SET)
                        if name == "control"
                        else division.regrouped(baseline_for(baselines, name, sets))
                    )
                    found.append(Contrast(platform, division, own.where(kept), reached[kept], name, baseline))
            yield found


def _estimated(sums: pl.DataFrame, groups: Sequence[str], cap: int) -> tuple[Estimate, Array]:
    exposures = pl.col("exposures")
    clusters = clustered(
        sums,
        SCOPE_KEY,
        local_ads=pl.col("local_ads").sum(),
        ads_beside_control=pl.col("ads_beside_control").sum(),
        unknown_share=MEAN_UNKNOWN_SHARE,
        exposures=pl.when(exposures.count() > 0).then(exposures.sum()),
    )
    people = sums.select(pl.col("^reached_.*$").name.replace("reached_", ""), ads=exposures).fill_null(0)
    return clusters.estimate(group_sums(sums, groups), cap), clusters.set_totals(group_sums(people, groups))
