"""How a classifier does on the corpus ads that it did not train on."""

import polars as pl

from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.tables.common import CLASSES


def confusion(corpus: pl.DataFrame, classifier: Classifier) -> pl.DataFrame:
    held_out = corpus.filter(pl.col("split") != "train")
    answers = held_out.select("split", "language", "label", predicted_label=classifier.classify(held_out)["label"])
    return (
        pl.concat([answers, answers.with_columns(language=pl.lit("all"))]).group_by(answers.columns).agg(ads=pl.len())
    )


def scores(confused: pl.DataFrame) -> pl.DataFrame:
    """An ad called `unclear` counts as missed."""
    is_actual, is_predicted = pl.col("label") == pl.col("class"), pl.col("predicted_label") == pl.col("class")

    def part(correct: pl.Expr, whole: pl.Expr) -> pl.Expr:
        return pl.when(whole > 0).then((correct / whole).round(6))

    return (
        confused.join(pl.DataFrame({"class": CLASSES}), how="cross")
        .group_by("split", "language", "class")
        .agg(
            ads=(pl.col("ads") * is_actual).sum(),
            predicted_ads=(pl.col("ads") * is_predicted).sum(),
            correct_ads=(pl.col("ads") * (is_actual & is_predicted)).sum(),
        )
        .with_columns(
            label="class",
            precision=part(pl.col("correct_ads"), pl.col("predicted_ads")),
            recall=part(pl.col("correct_ads"), pl.col("ads")),
            f1=part(2 * pl.col("correct_ads"), pl.col("ads") + pl.col("predicted_ads")),
        )
    )
