"""Ads to classify without a study: JSON lines with `id`, `text`, and optionally `title` and `page_name`."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from audit_pipeline.enrich.classifier import INPUT, Classifier
from audit_pipeline.enrich.details import job_details
from audit_pipeline.enrich.exclusionary import exclusionary_wording
from audit_pipeline.enrich.occupations.coder import code_ad
from audit_pipeline.enrich.predictions import classify_once
from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.raw.containers.encoding import to_utf8
from audit_pipeline.raw.fields.names import by_field_name
from audit_pipeline.raw.formats.meta.json_export import read_json
from audit_pipeline.raw.tokens import remove_tokens
from audit_pipeline.raw.values.creative import own_words
from audit_pipeline.raw.values.literals import decoded
from audit_pipeline.raw.values.single import RecordError


def read_loose_ads(data: bytes, name: str) -> tuple[list[Any], pl.DataFrame]:
    """Each ad's id as it was written, and the classifier's INPUT. AuditError names the first bad line."""
    ids, rows = [], []
    try:
        text = to_utf8(remove_tokens(data)[0])[0]
        if (export := read_json(text)) is None:
            raise SourceError("it is not JSON lines" if text.strip() else "it is empty")
        for record in export.records():
            fields = {key: decoded(value) for key, value in by_field_name(record.fields).items()}
            try:
                if record.fault or fields.get("id") is None or not fields.keys() & {"text", "title"}:
                    raise RecordError(record.fault or "an ad needs `id` and `text`")
                rows.append([own_words(fields.get(key), "\n\n")[0] for key in INPUT])
            except RecordError as error:
                raise AuditError(f"{name}, {record.place}: {error}.") from None
            ids.append(fields["id"])
    except SourceError as error:
        raise AuditError(f"{name}: {error}.") from None
    except RecursionError:
        raise AuditError(f"{name}: its JSON is nested too deeply.") from None
    return ids, pl.DataFrame(rows, schema=INPUT, orient="row")


def described(
    ids: list[Any], ads: pl.DataFrame, classifier: Classifier, progress: Progress = no_progress
) -> Iterator[dict[str, Any]]:
    """For each ad, the model's columns of `ad_labels`, with its `job` and `wording`."""
    for ad_id, row in zip(ids, classify_once(ads, classifier, None, progress).iter_rows(named=True), strict=True):
        words = "\n".join(filter(None, (row["text"], row["title"])))
        job = None
        if row["label"] == "employment":
            job = job_details(row["subclasses"], words, code_ad(row["text"], row["title"], row["language"]))
        yield {
            "id": ad_id,
            **{name: value for name, value in row.items() if name not in (*INPUT, "chances")},
            "job": job,
            "wording": exclusionary_wording(words, row["label"]),
            "model_id": classifier.model_id,
        }
