"""What a study teaches its model: corrections, declared categories, and its own surest labels."""

from typing import Any

import polars as pl

from audit_pipeline.enrich.corrections import all_corrections, current_corrections, disputed_texts
from audit_pipeline.enrich.declared import DECLARED_CLASSES
from audit_pipeline.storage.ledger import Entry, append_entry, read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES, UNCLEAR
from audit_pipeline.tables.enrich import WORDS

Example = dict[str, Any]

SUREST = 0.9
"""The confidence from which a label from the text alone is learned from."""

_MOST_PER_ADVERTISER, _MOST_PER_CLASS = 25, 600
_CHARACTERS_KEPT = 1000


def sampled_texts(ledger: list[Entry]) -> set[str]:
    """Texts drawn for measuring error. They are never trained on."""
    drawn = {item["text_sha256"] for entry in ledger if entry["kind"] == "sample" for item in entry["items"]}
    return drawn | {item["text_sha256"] for item in all_corrections(ledger) if item["sample_id"]}


def trainable_corrections(ledger: list[Entry]) -> list[Example]:
    given = all_corrections(ledger)
    current, held_out = current_corrections(given), sampled_texts(ledger) | disputed_texts(given)
    return [item for key, item in sorted(current.items()) if key not in held_out and item["label"] != UNCLEAR]


def trained_on(ledger: list[Entry]) -> list[Example]:
    """The corrections from before the last retraining, and the study's own examples that it lists, if any."""
    last = next((entry for entry in reversed(ledger) if entry["kind"] == "retraining"), None)
    return [*trainable_corrections(ledger[: last["position"]]), *last.get("examples", ())] if last else []


def checked_and_learnt(ledger: list[Entry]) -> frozenset[str]:
    """Texts whose true label the model was told, so that they cannot measure its error."""
    return frozenset(item["text_sha256"] for item in trained_on(ledger) if item["label_source"] == "person")


def request_retraining(study: Study, labelled: pl.DataFrame) -> list[Example]:
    """Has the next build learn from the study as it is now. `labelled` is `ad_labels` with each ad's page and text.

    The examples go into the ledger, so that new ads never change the model, and `verify` can fit it again.
    """
    ledger = read_ledger(study)
    corrected = trainable_corrections(ledger)
    own = surest_examples(labelled, sampled_texts(ledger) | {item["text_sha256"] for item in all_corrections(ledger)})
    if [*corrected, *own] != trained_on(ledger):
        append_entry(study, "retraining", {"corrections_used": len(corrected), "examples": own})
    return [*corrected, *own]


def surest_examples(labelled: pl.DataFrame, passed_over: set[str]) -> list[Example]:
    """They rest on the untaught model, so that retraining again and again cannot drift."""
    is_declared_job = DECLARED_CLASSES == ["employment"]
    label = pl.when(is_declared_job).then(pl.lit("employment")).otherwise("unselected_label")
    is_declared = label.is_in(AUDITED_CLASSES) & DECLARED_CLASSES.list.contains(label)
    is_sure = (label == pl.col("text_label")) & (pl.col("text_confidence") >= SUREST)
    place = pl.int_range(pl.len())
    chosen = (
        labelled.filter(~pl.col("text_sha256").is_in(list(passed_over)), label != UNCLEAR, is_declared | is_sure)
        .with_columns(
            label=label, label_source=pl.when(is_declared).then(pl.lit("declared")).otherwise(pl.lit("model"))
        )
        # A declared ad comes before an undeclared one with its text. The hash orders the rest as if at random.
        .sort("label_source", "text_sha256", "ad_id")
        .filter(pl.col("text_sha256").is_first_distinct())
        .filter(place.over("label", "page_id") < _MOST_PER_ADVERTISER)
        .filter(place.over("label") < _MOST_PER_CLASS)
    )
    return chosen.select(
        *("text_sha256", "label", "label_source", "page_name"),
        pl.col(WORDS).str.slice(0, _CHARACTERS_KEPT),
        subclasses=pl.lit([], pl.List(pl.String)),
    ).to_dicts()
