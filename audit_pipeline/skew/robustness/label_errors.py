"""The classifier's precision, recall and calibration in this study, from its blind samples."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from scipy.special import betaincinv

from audit_pipeline.enrich.models.calibration import SURE
from audit_pipeline.skew.exact import DECIMALS, exact_sum
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.robustness.samples import NO_SAMPLE, Sample
from audit_pipeline.tables.common import AUDITED_CLASSES, CLASSES, UNCLEAR
from audit_pipeline.tables.robustness import LABEL_ERRORS, POOLED

_VERY_SURE = 0.95
_CONFIDENCE = pl.col("model_confidence")
_SLICES = {
    "all": pl.lit("all"),
    "language": pl.col("language").fill_null("unknown"),
    "majority_gender": pl.col("top_gender").fill_null("no audience"),
    "confidence": pl.when(_CONFIDENCE < SURE)
    .then(pl.lit(f"under {SURE}"))
    .when(_CONFIDENCE < _VERY_SURE)
    .then(pl.lit(f"{SURE} to {_VERY_SURE}"))
    .when(_CONFIDENCE >= _VERY_SURE)
    .then(pl.lit(f"{_VERY_SURE} and over")),
}


def weighted_share_interval(
    part: Sequence[float], rest: Sequence[float], unseen_part: float, unseen_rest: float
) -> tuple[float, float]:
    """A 95% interval for part / (part + rest), from each advertiser's total weight on either side.

    Each side is a gamma variable, and at each end the other side gets one more case, of the largest weight that could
    have been drawn (Fay and Feuer 1997). So a sample that shows no miss does not claim that there is none. With equal
    weights this is Clopper and Pearson's interval.
    """

    def least(own: Sequence[float], other: Sequence[float]) -> float:
        if not own:
            return 0.0
        scale, other_scale = (sum(weight**2 for weight in side) / sum(side) for side in (own, other))
        quantile = float(betaincinv(sum(own) / scale, sum(other) / other_scale, 0.025))
        return scale * quantile / (scale * quantile + other_scale * (1 - quantile))

    return least(part, [*rest, unseen_rest]), 1 - least(rest, [*part, unseen_part])


def label_errors(samples: Sequence[Sample], described: pl.DataFrame) -> pl.DataFrame:
    """`described` has each ad's `page_id`, `model_label`, `model_confidence`, `language` and `top_gender`."""
    rows = [row for sample in samples for row in _rows(sample, described)]
    none = {"slice": "all", "label": POOLED, "note": NO_SAMPLE} | dict.fromkeys(
        ("reviewed_ads", "advertisers", "predicted_ads", "actual_ads"), 0
    )
    return pl.DataFrame(rows or [none], schema=LABEL_ERRORS.schema).with_columns(pl.col(pl.Float64).round(DECIMALS))


def _rows(sample: Sample, described: pl.DataFrame) -> Iterator[dict[str, Any]]:
    reviewed = sample.reviewed.join(described, on="ad_id").sort("ad_id")
    scored = reviewed.filter(pl.col("actual") != UNCLEAR)
    for name, value in _SLICES.items():
        sliced = scored.with_columns(value=value).drop_nulls("value")
        for (slice_value,), ads in sliced.partition_by("value", as_dict=True).items():
            for label in (POOLED, *CLASSES):
                row = _scores(sample, reviewed, ads, label, with_misses=name != "confidence")
                if name == "all" or row["predicted_ads"] or (row["actual_ads"] and name != "confidence"):
                    yield {"sample_id": sample.sample_id, "slice": name, "slice_value": slice_value, **row}


def _scores(sample: Sample, reviewed: pl.DataFrame, ads: pl.DataFrame, label: str, with_misses: bool) -> dict[str, Any]:
    classes = AUDITED_CLASSES if label == POOLED else (label,)
    is_predicted, is_actual = pl.col("model_label").is_in(classes), pl.col("actual").is_in(classes)
    is_right = pl.col("model_label") == pl.col("actual")
    # What one more ad could weigh, if the model put it in the class, and if the model put it anywhere.
    heaviest = max(sample.weights.values())
    found = reviewed.select(pl.col("weight").filter(is_predicted).max()).item() or heaviest
    rates = {"precision": (is_predicted, is_right, found, found, "The model put no reviewed ad in this class.")}
    notes = [sample.caveat, sample.warning]
    if not with_misses:
        notes.append("Ads are sliced by the model's own answer, so only precision is given.")
    elif not sample.empty_strata:
        rates["recall"] = (is_actual, is_right, found, heaviest, "No reviewed ad belongs to this class.")
        rates["false_positive_rate"] = (~is_actual, is_predicted, found, heaviest, "Every reviewed ad belongs to it.")
    predicted = ads.filter(is_predicted)
    row: dict[str, Any] = {
        "label": label,
        "reviewed_ads": ads.height,
        "advertisers": ads["page_id"].drop_nulls().n_unique(),
        "predicted_ads": predicted.height,
        "actual_ads": ads.filter(is_actual).height,
    }
    if predicted.height:
        weight = pl.col("weight")
        row["mean_confidence"] = predicted.select(exact_sum(_CONFIDENCE * weight) / exact_sum(weight)).item()
    for name, (among, counts, unseen_part, unseen_rest, why_none) in rates.items():
        cases = ads.filter(among)
        if cases.is_empty():
            notes.append(why_none)
            continue
        part, rest = _by_advertiser(cases.filter(counts)), _by_advertiser(cases.filter(~counts))
        row[name] = sum(part) / (sum(part) + sum(rest))
        if cases["page_id"].drop_nulls().n_unique() >= LEAST_ADVERTISERS:
            row[f"{name}_low"], row[f"{name}_high"] = weighted_share_interval(part, rest, unseen_part, unseen_rest)
        else:
            notes.append(
                f"A rate on fewer than {LEAST_ADVERTISERS} known advertisers is descriptive, with no interval."
            )
    return row | {"note": " ".join(dict.fromkeys(filter(None, notes))) or None}


def _by_advertiser(ads: pl.DataFrame) -> list[float]:
    return ads.group_by("page_id").agg(exact_sum(pl.col("weight")))["weight"].sort().to_list()
