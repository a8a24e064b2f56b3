"""The labels of a study's ads: from the text, then the declared category, then any correction."""

from pathlib import Path

import polars as pl

from audit_pipeline.enrich import corrections
from audit_pipeline.enrich.cache import per_distinct
from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.enrich.declared import DECLARED_CLASSES, HAS_AUDITED_CATEGORY, weighed_with_declarations
from audit_pipeline.enrich.predictions import classify_once
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.files import sha256_bytes
from audit_pipeline.tables import PAPER_MODES
from audit_pipeline.tables.common import UNCLEAR
from audit_pipeline.tables.enrich import WORDS

AD_COLUMNS = ["ad_id", "page_name", *WORDS, "declared_categories"]
"""What labelling needs of `ads`. It has nothing of an ad's audience or targeting."""

SURE_LABEL = pl.when("is_doubtful").then(pl.lit(UNCLEAR)).otherwise("label")

_MADE_BY = {
    "person": "Labelled by {} on {}.",
    "imported": "From a file that {} imported on {}, which does not say who labelled it.",
    "llm": "Labelled by a language model ({}) on {}.",
}


def label_ads(
    ads: pl.DataFrame,
    classifier: Classifier,
    untaught: Classifier,
    corrected: pl.DataFrame,
    cache: Path | None = None,
    progress: Progress = no_progress,
) -> pl.DataFrame:
    """`untaught` is the classifier as it was before any retraining."""
    labels = model_labels(ads, classifier, cache, progress)
    is_taught = untaught.model_id != classifier.model_id
    plain = model_labels(ads, untaught, cache, progress) if is_taught else labels
    unselected = corrected.filter(~pl.col("is_selected"), label_source="person").sort("correction_number")
    plain = _with_corrections(plain, corrections.numbered(unselected.to_dicts()).filter("is_current"), untaught)
    labels = labels.with_columns(
        *plain.select("text_label", "text_confidence", unselected_label=SURE_LABEL, unselected_subclasses="subclasses"),
        model_label="label",
        model_confidence="confidence",
        mode=pl.lit(classifier.mode),
        model_id=pl.lit(classifier.model_id),
    )
    return _with_corrections(labels, corrected.filter("is_current"), classifier)


def model_labels(
    ads: pl.DataFrame, classifier: Classifier, cache: Path | None = None, progress: Progress = no_progress
) -> pl.DataFrame:
    """The ads, in order, as the model labels them with their declared categories."""

    def label(texts: pl.DataFrame) -> pl.DataFrame:
        hashes = [corrections.text_sha256(*row) for row in texts.select(WORDS).iter_rows()]
        bodies = [int(sha256_bytes(body.encode())[:15], 16) if body else None for body in texts["text"]]
        texts = texts.with_columns(
            text_sha256=pl.Series(hashes, dtype=pl.String),
            body_hash=pl.Series(bodies, dtype=pl.Int64),
            title=pl.concat_str("link_title", "link_description", separator="\n", ignore_nulls=True).replace("", None),
        )
        return classify_once(texts, classifier, cache, progress)

    labels = per_distinct(ads, ["page_name", *WORDS], label).with_columns(
        text_label="label", text_confidence="confidence", label_source=pl.lit("model")
    )
    return labels if classifier.mode in PAPER_MODES else _with_declarations(labels, classifier)


def _with_declarations(labels: pl.DataFrame, classifier: Classifier) -> pl.DataFrame:
    """An ad with no words stays unclear, since nobody could check its label."""
    declared = labels.with_row_index("row").filter(HAS_AUDITED_CATEGORY, pl.col("is_language_supported").is_not_null())
    if declared.is_empty():
        return labels
    declared = declared.with_columns(weighed_with_declarations(declared))
    # A text that cannot be read takes a label only from a declaration that settles the matter.
    declared = declared.filter(pl.col("is_language_supported") | ~pl.col("is_doubtful"))
    is_changed = pl.col("label") != pl.col("text_label")
    alone = pl.when(is_changed).then(", where the text alone gives " + pl.col("text_label")).otherwise(pl.lit(""))
    return _replaced(
        labels,
        declared.with_columns(
            subclasses=_subclasses(declared, classifier),
            confidence=pl.when(pl.col("label") != UNCLEAR).then("confidence"),
            label_source=pl.when(is_changed).then(pl.lit("declared")).otherwise("label_source"),
            reason=pl.format(
                "Declared as {}{}. {}",
                DECLARED_CLASSES.list.join(" and "),
                alone,
                pl.col("reason").str.replace(r"^Doubtful: may be \w+\. ", ""),
            ),
        ),
    )


def _with_corrections(labels: pl.DataFrame, corrected: pl.DataFrame, classifier: Classifier) -> pl.DataFrame:
    """Where a correction gives a class and no subclass, the model still supplies that."""
    labels = labels.with_columns(reviewer=pl.lit(None, pl.String))
    if corrected.is_empty():
        return labels
    given = ["label", "subclasses", "label_source", "reviewer"]
    corrected = corrected.select("text_sha256", *given, "corrected_at", "phrase", "is_disputed")
    changed = labels.with_row_index("row").drop(given).join(corrected, on="text_sha256")
    source, day = pl.col("label_source"), pl.col("corrected_at").dt.date()
    said = pl.coalesce(pl.when(source == name).then(pl.format(how, "reviewer", day)) for name, how in _MADE_BY.items())
    is_checked = (source == "person") & ~pl.col("is_disputed")
    dispute = pl.when("is_disputed").then(pl.lit(" In dispute: another reviewer gave it another class."))
    return _replaced(
        labels,
        changed.with_columns(
            subclasses=pl.when(pl.col("subclasses").list.len() > 0)
            .then("subclasses")
            .otherwise(_subclasses(changed, classifier)),
            confidence=pl.when(is_checked, pl.col("label") != UNCLEAR).then(1.0),
            is_doubtful="is_disputed",
            reason=pl.concat_str(said, dispute, pl.format(" Deciding phrase: “{}”.", "phrase"), ignore_nulls=True),
            reviewer=pl.when(is_checked).then("reviewer"),
        ),
    )


def _subclasses(labels: pl.DataFrame, classifier: Classifier) -> pl.Series:
    def predict(texts: pl.DataFrame) -> pl.DataFrame:
        return classifier.subclasses.predict(texts, texts["label"]).to_frame("subclasses")

    return per_distinct(labels, ["page_name", "title", "text", "label"], predict)["subclasses"]


def _replaced(labels: pl.DataFrame, changed: pl.DataFrame) -> pl.DataFrame:
    """`changed` gives the number of each row that it replaces, in `row`."""
    places = pl.int_range(labels.height, eager=True).scatter(
        changed["row"], pl.int_range(labels.height, labels.height + changed.height, eager=True)
    )
    return pl.concat([labels, changed.select(labels.columns).cast(labels.schema)], rechunk=True)[places]
