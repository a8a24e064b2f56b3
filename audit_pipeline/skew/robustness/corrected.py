"""Prediction-powered estimates (Angelopoulos et al. 2023): the model's figure, plus its error in a blind sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from audit_pipeline.skew.control import (
    FEW_ADVERTISERS,
    NO_CONTROL,
    NO_COUNTRY,
    SMALL_CONTROL,
)
from audit_pipeline.skew.exact import DECIMALS
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, Array, quietly
from audit_pipeline.skew.own_bands import groups_cut_across
from audit_pipeline.skew.platforms import platforms_in
from audit_pipeline.skew.robustness.samples import NO_SAMPLE, Sample
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage.sql import Source, run_sql
from audit_pipeline.tables.common import AUDITED_CLASSES, LABEL, PLATFORM, per_platform
from audit_pipeline.tables.comparisons import (
    AD_SET,
    COUNTRY,
    HEADLINE_GROUP,
    HEADLINE_GROUPS,
    HEADLINE_KEY,
    HEADLINE_SHARES,
    NOTE,
    SAMPLE_ID,
    SET_LINEAGE,
    figure,
    with_interval,
)
from audit_pipeline.tables.schema import Table, count

CORRECTED_ESTIMATES = per_platform(
    Table(
        "corrected_estimates",
        "skew",
        "Each class against ordinary ads, corrected for the model's errors by a blind sample (prediction-powered "
        "inference). One row per sample, class, country, set of ads and group.",
        ("sample_id", *HEADLINE_KEY),
        (
            SAMPLE_ID,
            replace(LABEL, required=False),
            COUNTRY,
            replace(AD_SET, required=False),
            replace(HEADLINE_GROUP, required=False),
            count("ads", "Ads that the model put in the class.", required=False),
            count("advertisers", "Their known pages.", required=False),
            count("reviewed_ads", "Sampled ads of any class that correct the figure.", required=False),
            figure("model_share", "The group's mean share by the model's labels.", "share"),
            *with_interval("share", "The same, corrected.", "share"),
            figure("model_difference", "The model's share less that in its `other` ads.", signed=True),
            *with_interval("difference", "The same, corrected.", signed=True),
            NOTE,
        ),
        lineage={"*share *difference": "HEADLINES", **SET_LINEAGE},
    ),
    replace(PLATFORM, required=False),
)

_UNSEEN_ERRORS = 2
_NOTHING = 1e-6
_SWAMPED = "The errors in the sample outweigh the class itself, so there is no estimate. Review a larger sample."
_WIDEST_MARGIN = 0.99
_TOO_WIDE = "The sample is too small to rule out any gap, so no corrected one is given. Review a larger sample."


@dataclass(frozen=True)
class Corrected:
    """A value for each of HEADLINE_GROUPS, NaN where there is none, and what its uncertainty is made of."""

    ads: int
    advertisers: int
    by_model: Array
    value: Array
    shifts: Array
    """How far it moves without each advertiser, which takes its ads and its part of the correction with it."""
    unseen: Array
    """The spread from errors that the sample may not have shown."""
    degrees_of_freedom: float

    def __sub__(self, other: "Corrected") -> "Corrected":
        """A mislabelled ad leaves one side and joins the other, so the two are not independent."""
        return Corrected(
            self.ads,
            min(self.advertisers, other.advertisers),
            self.by_model - other.by_model,
            self.value - other.value,
            self.shifts - other.shifts,
            self.unseen + other.unseen,
            min(self.degrees_of_freedom, other.degrees_of_freedom),
        )

    @property
    def margin(self) -> Array:
        error = np.sqrt(np.square(self.shifts).sum(axis=0) + np.square(self.unseen))
        return np.asarray(stdtrit(self.degrees_of_freedom, 0.975) * error)

    @property
    def says_nothing(self) -> Array:
        """Whether its interval reaches 100 points each way."""
        return np.asarray(self.margin >= _WIDEST_MARGIN)

    def columns(self, name: str, least: float) -> dict[str, Array]:
        margin = self.margin if self.advertisers >= LEAST_ADVERTISERS else np.nan
        low, high = (self.value - margin).clip(least, 1), (self.value + margin).clip(least, 1)
        return {f"model_{name}": self.by_model, name: self.value, f"{name}_low": low, f"{name}_high": high}


@quietly
def _corrected(sums: pl.DataFrame, label: str, cap: float, places: int) -> Corrected:
    """The mean share in those of these ads that truly have the label. Each advertiser has a `place` below `places`."""
    size = pl.col("ads").sum()
    capped = (cap / size.over("place", "predicted")).clip(upper_bound=1)
    is_predicted = (pl.col("predicted") == label).cast(pl.Float64)
    error = (pl.col("weight") * ((pl.col("actual") == label) - is_predicted)).fill_null(0)
    # A small sample often shows none of a large stratum's errors, so each is charged with more, as in Agresti-Coull.
    could_weigh = _UNSEEN_ERRORS * pl.col("stratum_weight") * (pl.col("stratum_weight") - 1) / size.over("predicted")
    modelled, weights, unseen, ads = (
        column.to_numpy()[:, None]
        for column in sums.select(
            m=capped * is_predicted, w=capped * (is_predicted + error), u=could_weigh * capped**2, n="ads"
        )
    )
    shares, squares = (sums.select(of + name for name in HEADLINE_SHARES).to_numpy() for of in ("", "squared_"))
    place, total = sums["place"].to_numpy(), (weights * ads).sum()
    mean = (shares * weights).sum(axis=0) / total
    mean = np.where((total > _NOTHING) & (mean >= 0) & (mean <= 1) & modelled.any(), mean, np.nan)
    sizes = np.bincount(place, (weights * ads).ravel(), places)
    pulls = np.column_stack([np.bincount(place, pull, places) for pull in (weights * (shares - ads * mean)).T])
    deviations = (squares - 2 * mean * shares + ads * mean**2).clip(0)
    predicted = sums.filter(predicted=label)
    return Corrected(
        int(predicted["ads"].sum()),
        predicted["advertiser"].drop_nulls().n_unique(),
        (shares * modelled).sum(axis=0) / (modelled * ads).sum(),
        mean,
        pulls / np.maximum(total - sizes, _NOTHING)[:, None],
        np.sqrt((unseen * deviations).sum(axis=0)) / total,
        np.fmax(np.square(np.abs(sizes).sum()) / np.square(sizes).sum() - 1, 1),
    )


def corrected_estimates(samples: Sequence[Sample], audiences: Source, labels: Source, cap: float) -> pl.DataFrame:
    """From `ad_audiences` and `ad_labels`."""
    if not samples:
        return _table([{"note": NO_SAMPLE}])
    platforms = platforms_in(run_sql("SELECT DISTINCT platform FROM ad_audiences", ad_audiences=audiences))
    rows: list[dict[str, Any]] = []
    for sample in samples:
        found = [] if sample.caveat else list(_rows(_sums(sample, audiences, labels), cap, sample.warning))
        reason = sample.caveat or "The model found no housing, employment or credit ad with an audience to compare."
        found += [{"platform": name, "note": reason} for name in {*platforms} - {row["platform"] for row in found}]
        rows += [{"sample_id": sample.sample_id, **row} for row in found]
    return _table(rows)


def _table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    frame = pl.DataFrame(rows, schema=CORRECTED_ESTIMATES.schema)
    return frame.with_columns(pl.col(pl.Float64).fill_nan(None).round(DECIMALS))


def _sums(sample: Sample, audiences: Source, labels: Source) -> pl.DataFrame:
    learnt = pl.Series("text_sha256", list(sample.learnt), pl.String).to_frame()
    sums = advertiser_sums(
        SQL / "corrected_estimates.sql",
        ad_audiences=audiences,
        ad_labels=labels,
        learnt=learnt,
        reviewed=sample.reviewed,
    )
    weight = pl.col("predicted").replace_strict(sample.weights, default=max(sample.weights.values()))
    return sums.with_columns(
        stratum_weight=pl.when("is_learnt").then(1.0).otherwise(weight),
        # Ads of unknown advertisers move as one block.
        place=pl.col("advertiser").rank("dense").over("platform", "country").fill_null(0).cast(pl.Int64),
    )


def _rows(sums: pl.DataFrame, cap: float, warning: str | None) -> Iterator[dict[str, Any]]:
    for (platform, country), rows in sums.partition_by("platform", "country", as_dict=True).items():
        here, places = rows.filter(pl.col("control_for").is_null()), rows["place"].n_unique() + 1
        groups = [
            (number, group) for number, group in enumerate(HEADLINE_GROUPS) if group not in groups_cut_across(here)
        ]
        for label in (label for label in AUDITED_CLASSES if label in here["predicted"]):
            control = _corrected(rows.filter(control_for=label), "other", cap, places)
            for ad_set, chosen in (("all", here), ("open", here.filter("is_open"))):
                if label not in chosen["predicted"]:
                    continue
                own = _corrected(chosen, label, cap, places)
                gap = own - control
                gap = replace(gap, value=np.where(gap.says_nothing, np.nan, gap.value))
                figures = own.columns("share", 0) | gap.columns("difference", -1)
                for number, group in groups:
                    yield {
                        "platform": platform,
                        "label": label,
                        "country": country,
                        "ad_set": ad_set,
                        "audience_group": group,
                        "ads": own.ads,
                        "advertisers": own.advertisers,
                        "reviewed_ads": chosen.drop_nulls("actual")["ads"].sum(),
                        **{name: values[number] for name, values in figures.items()},
                        "note": " ".join(filter(None, (_note(country, own, control, number), warning))) or None,
                    }


def _note(country: object, own: Corrected, control: Corrected, group: int) -> str | None:
    reasons = (
        (np.isnan(own.value[group]), _SWAMPED),
        (country is None, NO_COUNTRY),
        (not control.ads, NO_CONTROL),
        (np.isnan(control.value[group]), _SWAMPED),
        ((own - control).says_nothing[group], _TOO_WIDE),
        (own.advertisers < LEAST_ADVERTISERS, FEW_ADVERTISERS),
        (control.advertisers < LEAST_ADVERTISERS, SMALL_CONTROL),
    )
    return next((reason for applies, reason in reasons if applies), None)
