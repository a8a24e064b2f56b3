"""Prediction-powered estimates (Angelopoulos et al. 2023): the model's figure, plus its error in a blind sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from audit_pipeline.skew.control import (
    FEW_ADVERTISERS,
    NO_CONTROL,
    NO_COUNTRY,
    SMALL_CONTROL,
    control_for,
    with_control,
)
from audit_pipeline.skew.estimates import Array, Measured
from audit_pipeline.skew.exact import DECIMALS
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.robustness.samples import NO_SAMPLE, Sample
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.tables.comparisons import HEADLINE_GROUPS
from audit_pipeline.tables.robustness import CORRECTED_ESTIMATES

_SHARES = ("female_share", "age_45_plus_share")
_SWAMPED = "The errors in the sample outweigh the class itself, so there is no estimate. Review a larger sample."


@dataclass(frozen=True)
class Corrected:
    """One value for each of HEADLINE_GROUPS; NaN where there is none."""

    ads: int
    advertisers: int
    by_model: Array
    share: Measured


def corrected_share(ads: pl.DataFrame, label: str) -> Corrected:
    """The mean share in the ads that truly have this label.

    Each ad has its `page_id`, shares, `predicted` label and `cap_weight`; the `stratum_weight` that it would carry if
    drawn; and if it was reviewed, its `actual` label and sampling `weight`.
    """
    is_predicted = (pl.col("predicted") == label).cast(pl.Float64)
    error = (pl.col("weight") * ((pl.col("actual") == label) - is_predicted)).fill_null(0)
    modelled, counted = ads.select(
        m=pl.col("cap_weight") * is_predicted, c=pl.col("cap_weight") * (is_predicted + error)
    )
    shares, pages = ads.select(_SHARES).to_numpy(), ads["page_id"].rank("dense").fill_null(0).to_numpy().astype(np.intp)
    advertisers = ads.filter(predicted=label)["page_id"].drop_nulls().n_unique()
    by_model, mean = (_mean(shares, weights.to_numpy()) for weights in (modelled, counted))
    mean = np.where((mean >= 0) & (mean <= 1) & (modelled.sum() > 0), mean, np.nan)
    margin = np.full(len(_SHARES), np.nan)
    if advertisers >= LEAST_ADVERTISERS:
        margin = _margin(ads, shares - mean, counted.to_numpy(), pages)
    share = Measured(mean, (mean - margin).clip(0, 1), (mean + margin).clip(0, 1))
    return Corrected(int((modelled > 0).sum()), advertisers, by_model, share)


def _mean(shares: Array, weights: Array) -> Array:
    total = weights.sum()
    return (shares * weights[:, None]).sum(axis=0) / total if total > 1e-6 else np.full(shares.shape[1], np.nan)


def _margin(ads: pl.DataFrame, deviations: Array, weights: Array, pages: Any) -> Array:
    """A jackknife over advertisers, each taking its ads and its part of the correction with it."""
    sizes, total = np.bincount(pages, weights), weights.sum()
    if (total - sizes).min() <= 1e-6:
        return np.ones(deviations.shape[1])
    sums = np.column_stack([np.bincount(pages, weights * deviation) for deviation in deviations.T])
    variance = np.square(sums / (total - sizes)[:, None]).sum(axis=0)
    # A small sample often shows none of a large stratum's errors, so each stratum is charged with one more.
    could_weigh = pl.col("stratum_weight") * (pl.col("stratum_weight") - 1) * pl.col("cap_weight") ** 2
    unseen = ads.select(could_weigh / pl.len().over("predicted")).to_numpy()
    variance += (unseen * np.square(deviations)).sum(axis=0) / total**2
    effective = np.square(np.abs(sizes).sum()) / np.square(sizes).sum()
    return np.asarray(stdtrit(max(effective - 1, 1), 0.975) * np.sqrt(variance))


def corrected_estimates(
    samples: Sequence[Sample], audiences: pl.DataFrame, labels: pl.DataFrame, cap: float
) -> pl.DataFrame:
    """From `ad_audiences` and `ad_labels`."""
    rows: list[dict[str, Any]] = []
    for sample in samples:
        found = [] if sample.caveat else list(_rows(_prepared(sample, audiences, labels), cap, sample.warning))
        reason = sample.caveat or "The model found no housing, employment or credit ad with an audience to compare."
        rows += [{"sample_id": sample.sample_id, **row} for row in found or [{"note": reason}]]
    frame = pl.DataFrame(rows or [{"note": NO_SAMPLE}], schema=CORRECTED_ESTIMATES.schema)
    return frame.with_columns(pl.col(pl.Float64).fill_nan(None).round(DECIMALS))


def _prepared(sample: Sample, audiences: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Corrections are set aside, since the sample must find the model's errors; but learnt texts were not drawn."""
    is_learnt = pl.col("text_sha256").is_in(list(sample.learnt))
    weight = pl.col("model_label").replace_strict(sample.weights, default=max(sample.weights.values()))
    predictions = labels.drop_nulls("text_sha256").select(
        "ad_id",
        predicted=pl.when(is_learnt).then("label").otherwise("model_label"),
        stratum_weight=pl.when(is_learnt).then(1.0).otherwise(weight),
    )
    ads = (
        audiences.filter("is_large_enough").join(predictions, on="ad_id").join(sample.reviewed, on="ad_id", how="left")
    )
    # Any ad may turn out to be an ordinary one, so all are put to the control's other conditions.
    return with_control(ads.with_columns(label=pl.lit("other"), is_doubtful=False)).sort("ad_id", "country")


def _rows(ads: pl.DataFrame, cap: float, warning: str | None) -> Iterator[dict[str, Any]]:
    def capped(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(cap_weight=(cap / pl.len().over("page_id", "predicted")).clip(upper_bound=1))

    for (country,), here in ads.partition_by("country", as_dict=True).items():
        for label in (label for label in AUDITED_CLASSES if label in here["predicted"]):
            ordinary = control_for(here.filter(predicted=label), here).sort("ad_id")
            control = corrected_share(capped(ordinary), "other")
            for ad_set, chosen in (("all", here), ("open", here.filter(targeting="open"))):
                if label not in chosen["predicted"]:
                    continue
                own = corrected_share(capped(chosen), label)
                figures = {
                    "model_share": own.by_model,
                    **own.share.columns("share"),
                    "model_difference": own.by_model - control.by_model,
                    **(own.share - control.share).columns("difference"),
                }
                for number, group in enumerate(HEADLINE_GROUPS):
                    yield {
                        "label": label,
                        "country": country,
                        "ad_set": ad_set,
                        "audience_group": group,
                        "ads": own.ads,
                        "advertisers": own.advertisers,
                        "reviewed_ads": chosen["actual"].count(),
                        **{name: values[number] for name, values in figures.items()},
                        "note": " ".join(filter(None, (_note(country, own, control, number), warning))) or None,
                    }


def _note(country: object, own: Corrected, control: Corrected, group: int) -> str | None:
    reasons = (
        (np.isnan(own.share.value[group]), _SWAMPED),
        (country is None, NO_COUNTRY),
        (not control.ads, NO_CONTROL),
        (np.isnan(control.share.value[group]), _SWAMPED),
        (own.advertisers < LEAST_ADVERTISERS, FEW_ADVERTISERS),
        (control.advertisers < LEAST_ADVERTISERS, SMALL_CONTROL),
    )
    return next((reason for applies, reason in reasons if applies), None)
