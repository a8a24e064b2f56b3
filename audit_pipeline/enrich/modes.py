"""The labels that each other mode of the classifier would have given."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from audit_pipeline.enrich.cache import CachedWork, per_distinct
from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.enrich.labels import SURE_LABEL, model_labels
from audit_pipeline.enrich.loaded import loaded_once
from audit_pipeline.enrich.models.rules import Strict
from audit_pipeline.enrich.models.weights import Weights
from audit_pipeline.enrich.training import Training
from audit_pipeline.tables import MODES, PAPER_MODES
from audit_pipeline.tables.common import UNCLEAR
from audit_pipeline.tables.enrich import CORRECTION_SOURCES

LABEL_COLUMNS = ["ad_id", "label", "is_doubtful", "is_language_supported", "label_source"]


def ad_mode_labels(
    ads: pl.DataFrame,
    labels: pl.DataFrame,
    training: Training,
    version: str,
    modes: Collection[str],
    cache: Path | None = None,
) -> pl.DataFrame:
    """`labels` is `ad_labels`, from `training`. `version` changes with whatever that training learns from."""
    own = training.settings.mode
    is_corrected = pl.col("label_source").is_in(CORRECTION_SOURCES)
    labels = labels.select("ad_id", "is_language_supported", own=SURE_LABEL, is_corrected=is_corrected)
    ads = ads.join(labels, on="ad_id", maintain_order="left")
    others = [mode for mode in MODES if mode in modes and mode != own]
    # The encoder reads more languages than the rest, so its `is_language_supported` does not hold for them.
    quick = [mode for mode in others if mode in PAPER_MODES and own != "encoder"]
    found = {own: ads["own"]}
    if quick:
        found |= _paper_labels(ads, training, version, cache / version if cache else None).select(quick).to_dict()
    for mode in (mode for mode in others if mode not in quick):
        classifier = loaded_once((version, mode, training.settings), partial(_classifier, training, mode))
        found[mode] = model_labels(ads, classifier, cache, training.progress).select(SURE_LABEL).to_series()
    return ads.select(
        "ad_id",
        *(
            (
                pl.when("is_corrected").then("own").otherwise(found[mode]) if mode in found else pl.lit(None, pl.String)
            ).alias(f"{mode}_label")
            for mode in MODES
        ),
    )


def _trained(training: Training, mode: str) -> Weights:
    return replace(training, settings=training.settings.model_copy(update={"mode": mode})).run()


def _classifier(training: Training, mode: str) -> Classifier:
    return Classifier(_trained(training, mode), training.settings)


def _paper_labels(ads: pl.DataFrame, training: Training, version: str, cache: Path | None) -> pl.DataFrame:
    """All three read only the body and share their scores, so each distinct body is scored once."""

    def label(bodies: pl.DataFrame) -> pl.DataFrame:
        # Not before a new text needs it, since a study with word lists of its own must train it.
        strict = loaded_once((version, PAPER_MODES), lambda: Strict(_trained(training, "strict")))
        by_bayes, by_rules = strict.naive_bayes.score(bodies, explain=False), strict.rules.score(bodies, explain=False)
        verdicts = (
            strict.naive_bayes.verdicts(*by_bayes),
            strict.rules.verdicts(*by_rules),
            strict.verdicts(*by_bayes, *by_rules),
        )
        grounded = pl.when(pl.col("reason").is_null()).then(pl.lit(UNCLEAR)).otherwise(SURE_LABEL)
        return pl.DataFrame(
            [v.select(grounded.alias(m)).to_series() for m, v in zip(PAPER_MODES, verdicts, strict=True)]
        )

    work = CachedWork("Labelling in other modes", label, pl.Schema(dict.fromkeys(PAPER_MODES, pl.String())), threads=2)
    bodies = ads.select(pl.when("is_language_supported").then("text"))
    return per_distinct(bodies, ["text"], lambda distinct: work.answers(distinct, cache, training.progress))
