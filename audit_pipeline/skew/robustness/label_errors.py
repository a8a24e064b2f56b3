"""The classifier's precision, recall and calibration in this study, from its blind samples."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl
from scipy.special import betaincinv

from audit_pipeline.enrich.models.calibration import SURE
from audit_pipeline.skew.exact import DECIMALS, exact_sum
from audit_pipeline.skew.robustness.samples import NO_SAMPLE, Sample
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import AUDITED_CLASSES, CLASSES, UNCLEAR
from audit_pipeline.tables.comparisons import NOTE, SAMPLE_ID, figure, with_interval
from audit_pipeline.tables.schema import Column, Table, count

SLICES = ("all", "language", "majority_gender", "confidence")
POOLED = "audited"

LABEL_ERRORS = Table(
    "label_errors",
    "skew",
    "How often the model is right in this study, from a blind sample weighted to all its ads. "
    "One row per sample, slice of the ads and class.",
    ("sample_id", "slice", "slice_value", "label"),
    (
        SAMPLE_ID,
        Column("slice", "text", "How the ads are divided.", True, SLICES),
        Column("slice_value", "text", "The language, the audience's largest gender, or the range of confidence."),
        Column("label", "text", "The class; `audited` pools housing, employment and credit.", True, (*CLASSES, POOLED)),
        count("reviewed_ads", "Sampled ads in the slice that a person gave a class."),
        count("advertisers", "Their known pages."),
        count("predicted_ads", "Those that the model put in this class."),
        count("actual_ads", "Those that the person put in it."),
        *with_interval("precision", "The part of the model's ads that the person agrees with.", "share"),
        figure("mean_confidence", "The model's confidence in those ads. If calibrated, near the precision.", "share"),
        *with_interval("recall", "The part of the person's ads that the model found.", "share"),
        *with_interval("false_positive_rate", "The part of all other ads that the model put in the class.", "share"),
        NOTE,
        count("correct_ads", "The model's ads that the person gave the same class."),
        count("false_positive_ads", "The model's ads that the person put outside the class."),
        Column("is_failed", "flag", "Whether the whole sample shows that the model's labels of the class fail.", True),
    ),
    lineage={
        "advertisers": "ads.page_id",
        "mean_confidence": "ad_labels.model_confidence",
        "predicted_ads correct_ads precision* recall* false_positive_*": "ad_labels.model_label",
    },
)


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


def label_errors(samples: Sequence[Sample], labels: Source, ads: Source, ad_skew: Source) -> pl.DataFrame:
    """`ads` gives each ad's `page_id`, and `ad_skew` its `top_gender`."""
    sums = partial(advertiser_sums, SQL / "label_errors.sql", ad_labels=labels, ads=ads, ad_skew=ad_skew, sure=SURE)
    rows = [row for sample in samples for row in _rows(sample, sums(reviewed=sample.reviewed))]
    none = {"slice": "all", "label": POOLED, "note": NO_SAMPLE, "is_failed": False} | dict.fromkeys(
        ("reviewed_ads", "advertisers", "predicted_ads", "actual_ads", "correct_ads", "false_positive_ads"), 0
    )
    return pl.DataFrame(rows or [none], schema=LABEL_ERRORS.schema).with_columns(pl.col(pl.Float64).round(DECIMALS))


def _rows(sample: Sample, sums: pl.DataFrame) -> Iterator[dict[str, Any]]:
    scored = sums.filter(pl.col("actual") != UNCLEAR)
    for (name, value), ads in scored.partition_by("slice", "slice_value", as_dict=True).items():
        for label in (POOLED, *CLASSES):
            row = _scores(sample, sums, ads, label, with_misses=name != "confidence")
            if name == "all" or row["predicted_ads"] or (row["actual_ads"] and name != "confidence"):
                yield {"sample_id": sample.sample_id, "slice": name, "slice_value": value, **row}


def _scores(sample: Sample, reviewed: pl.DataFrame, ads: pl.DataFrame, label: str, with_misses: bool) -> dict[str, Any]:
    classes = AUDITED_CLASSES if label == POOLED else (label,)
    is_predicted, is_actual = pl.col("model_label").is_in(classes), pl.col("actual").is_in(classes)
    is_right = pl.col("model_label") == pl.col("actual")
    # What one more ad could weigh, if the model put it in the class, and if the model put it anywhere.
    heaviest = max(sample.weights.values())
    found = reviewed.select(pl.col("heaviest").filter(is_predicted).max()).item() or heaviest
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
        "reviewed_ads": ads["ads"].sum(),
        "advertisers": ads["advertiser"].drop_nulls().n_unique(),
        "predicted_ads": predicted["ads"].sum(),
        "actual_ads": ads.filter(is_actual)["ads"].sum(),
        "correct_ads": predicted.filter(is_right)["ads"].sum(),
        "false_positive_ads": predicted.filter(~is_actual)["ads"].sum(),
        "is_failed": label in sample.failed,
    }
    if predicted.height:
        row["mean_confidence"] = predicted.select(exact_sum(pl.col("confidence")) / exact_sum(pl.col("weight"))).item()
    for name, (among, counts, unseen_part, unseen_rest, why_none) in rates.items():
        cases = ads.filter(among)
        if cases.is_empty():
            notes.append(why_none)
            continue
        part, rest = _by_advertiser(cases.filter(counts)), _by_advertiser(cases.filter(~counts))
        row[name] = sum(part) / (sum(part) + sum(rest))
        row[f"{name}_low"], row[f"{name}_high"] = weighted_share_interval(part, rest, unseen_part, unseen_rest)
    return row | {"note": " ".join(dict.fromkeys(filter(None, notes))) or None}


def _by_advertiser(ads: pl.DataFrame) -> list[float]:
    return ads.group_by("advertiser").agg(exact_sum(pl.col("weight")))["weight"].sort().to_list()
