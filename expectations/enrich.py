"""Good labels and time features cover every ad, and claim nothing that the ad does not give."""

import polars as pl

from audit_pipeline.expectations.common import has_parent, same_ads_as
from audit_pipeline.gate.rules import Rule, Tables, between, equal, one_of
from audit_pipeline.tables.common import CLASSES, SUBCLASSES, UNCLEAR

_EVERY_AD = same_ads_as("ads", "Every ad is here, and no other.")


def _label_grounds(labels: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    allowed = [f"{label}/{subclass}" for label, subclasses in SUBCLASSES.items() for subclass in subclasses]
    strays = (
        labels.select("ad_id", "label", "subclasses")
        .explode("subclasses")
        .filter(~(pl.col("label") + "/" + pl.col("subclasses")).is_in(allowed))
    )
    return labels.join(tables.read("ads", ["ad_id", "text_status"]), on="ad_id", how="left").select(
        "ad_id",
        is_labelled_without_text=(pl.col("text_status") != "present") & (pl.col("label") != UNCLEAR),
        lacks_confidence=(pl.col("label") != UNCLEAR) & pl.col("confidence").is_null(),
        has_stray_subclass=pl.col("ad_id").is_in(strays["ad_id"].implode()),
    )


def _dates(times: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    return times.join(tables.read("ads", ["ad_id", "started_at", "stopped_at"]), on="ad_id", how="left").select(
        "ad_id",
        has_duration=pl.col("duration_seconds").is_not_null(),
        has_both_dates=pl.col("started_at").is_not_null() & pl.col("stopped_at").is_not_null(),
    )


CLASSIFIER = (
    Rule(
        "trained",
        "There is a model, it has learned from ads, and it knows every class.",
        (
            between("models", 1, None),
            between("training_ads", 1, None),
            between("terms", 1, None),
            one_of("classes", len(CLASSES)),
        ),
        lambda frame, _: frame.select(pl.col("training_ads", "terms", "classes").min(), models=pl.len()),
        (),
    ),
)

AD_LABELS = (
    _EVERY_AD,
    has_parent("classifier", "model_id"),
    Rule(
        "grounded",
        "An ad with no text is unclear; any other label has a confidence, and only its own class's subclasses.",
        tuple(one_of(name, False) for name in ("is_labelled_without_text", "lacks_confidence", "has_stray_subclass")),
        _label_grounds,
    ),
)

AD_TIME_FEATURES = (
    _EVERY_AD,
    Rule(
        "duration_needs_dates",
        "An ad has a duration only if it has both dates.",
        (equal("has_duration", "has_both_dates"),),
        _dates,
    ),
)
