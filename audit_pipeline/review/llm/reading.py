"""Chooses the texts that a language model reads, asks about each, and records the answers."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from audit_pipeline.enrich.corrections import all_corrections, record_corrections
from audit_pipeline.errors import AuditError
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.review.items import Item, select_items
from audit_pipeline.review.llm.endpoint import Endpoint, RefusedTextError
from audit_pipeline.review.llm.question import PROMPT, SCHEMA, BadAnswerError, Reading, accepted, ad_message
from audit_pipeline.review.queue import WITH_LEAD_RANK
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import Entry, read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES, CATEGORY_CLASSES

SCREEN = 0.05
"""The least chance of an audited class, by the study's model, at which a text is sent."""

PROMPT_SHA256 = sha256_json([PROMPT, SCHEMA])

_SECONDS_BETWEEN_SAVES, _ANSWERS_BETWEEN_SAVES = 2, 20
_REFUSALS_AT_THE_START = 5
_ORDER = "lead_rank NULLS LAST, audited_probability DESC NULLS LAST, ads DESC, ad_id"


@dataclass
class Tally:
    labelled: int = 0
    bad: Counter[str] = field(default_factory=Counter)
    """Answers that gave no label, by cause."""


def texts_to_send(study: Study, model: str) -> list[Item]:
    """Those behind leads first, and last those that this model answered badly before.

    A text is not sent if this model has labelled it, or if it has a label that would outrank the answer.
    """
    items = select_items(
        study,
        f"{WITH_LEAD_RANK} WHERE model_label IN {AUDITED_CLASSES} OR audited_probability >= $1 "
        f"OR NOT is_language_supported OR list_has_any(declared_categories, {list(CATEGORY_CLASSES)}) "
        f"QUALIFY row_number() OVER (PARTITION BY text_sha256 ORDER BY {_ORDER}) = 1 ORDER BY {_ORDER}",
        SCREEN,
    )
    ledger = read_ledger(study)
    done = {item["text_sha256"] for item in all_corrections(ledger) if item["label_source"] != "llm"}
    done |= {item["text_sha256"] for entry in _entries(ledger, model) for item in entry["corrections"]}
    failed = {item["text_sha256"] for entry in _entries(ledger, model) for item in entry["bad_answers"]}
    return sorted((item for item in items if item.text_sha256 not in done), key=lambda item: item.text_sha256 in failed)


def read_texts(
    study: Study, items: Sequence[Item], endpoint: Endpoint, tally: Tally, progress: Progress = no_progress
) -> None:
    """Answers are saved as they come, and also when an error or a signal ends the run."""
    readings: list[Reading] = []
    bad: list[dict[str, str]] = []
    saved_at, refusals = 0.0, 0
    has_answered = any(entry["corrections"] for entry in _entries(read_ledger(study), endpoint.model))

    def save() -> None:
        if not (readings or bad):
            return
        is_known = any(entry.get("prompt_sha256") == PROMPT_SHA256 for entry in read_ledger(study))
        asked = {"prompt_sha256": PROMPT_SHA256} | ({} if is_known else {"prompt": PROMPT, "schema": SCHEMA})
        host = urlsplit(endpoint.access.url).hostname
        record_corrections(study, readings, endpoint.model, "llm", True, host=host, **asked, bad_answers=list(bad))
        tally.labelled += len(readings)
        tally.bad.update(answer["cause"] for answer in bad)
        readings.clear()
        bad.clear()

    try:
        for done, item in enumerate(items, 1):
            try:
                readings.append(accepted(item, endpoint.ask(ad_message(item))))
                has_answered = True
            except BadAnswerError as error:
                bad.append({"text_sha256": item.text_sha256, "cause": str(error)})
                if isinstance(error, RefusedTextError) and not has_answered:
                    refusals += 1
                    if refusals == min(_REFUSALS_AT_THE_START, len(items)):
                        raise AuditError(f"{endpoint.access.url} refuses every text: {error.detail}") from None
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES or done % _ANSWERS_BETWEEN_SAVES == 0:
                save()
                saved_at = time.monotonic()
            progress("Labelling texts", done, len(items))
    finally:
        save()


def _entries(ledger: list[Entry], model: str) -> list[Entry]:
    return [entry for entry in ledger if entry.get("prompt_sha256") == PROMPT_SHA256 and entry["reviewer"] == model]
