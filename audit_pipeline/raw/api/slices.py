"""The tables that say what was asked of the API, and what each query found."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime, time
from pathlib import Path
from typing import Any

import polars as pl

from audit_pipeline.raw.api.attempts import Attempt, latest_attempts, read_attempts
from audit_pipeline.raw.api.plan import NOT_PULLED, Plan
from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.api.settings import CollectSettings, collect_settings
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.pulls import API_PULLS, API_SLICES

AD_QUERIES_SQL = Path(__file__).with_name("ad_queries.sql")


def pulls_version(study: Study, ledger: list[Entry]) -> str:
    settings = collect_settings(study)
    pulls = [entry["hash"] for entry in ledger if entry["kind"] == "pull"]
    return sha256_json(pulls and [pulls, settings.partition, [query.id for query in settings.queries]])


def list_slices(ledger: list[Entry], settings: CollectSettings, sources: pl.DataFrame) -> pl.DataFrame:
    attempts = read_attempts(ledger)
    if not sources["is_synthetic"].all() or not all(attempt.is_synthetic for attempt in attempts):
        attempts = [attempt for attempt in attempts if not attempt.is_synthetic]
    latest = latest_attempts(attempts)
    left_out = set(sources.filter(pl.col("status") != "active")["source_sha256"])
    rows = [_attempted(attempt, latest[attempt.window, attempt.query] is attempt, left_out) for attempt in attempts]
    return pl.DataFrame([*rows, *_not_pulled(latest, settings)], schema=API_SLICES.schema)


def window_slices(plan: Plan, window: Window) -> pl.DataFrame:
    rows = [_attempted(attempt, True, set()) for attempt in plan.latest_in(window)]
    return pl.DataFrame(rows, schema=API_PULLS.schema)


def _slice(query: Query, window: Window) -> dict[str, Any]:
    days = {"window_start": datetime.combine(window.start, time()), "window_end": datetime.combine(window.end, time())}
    return {**asdict(query), "query_id": query.id, "page_ids": list(query.page_ids), **days}


def _attempted(attempt: Attempt, is_latest: bool, left_out: set[str]) -> dict[str, Any]:
    hashes = list(dict.fromkeys(page.sha256 for page in attempt.pages if page.is_source))
    row = {
        **_slice(attempt.query, attempt.window),
        **{name: getattr(attempt, name) for name in ("pull_id", "status", "reason", "ads", "calls", "origin")},
        "requested_at": attempt.requested_at.replace(tzinfo=None),
        "ended_at": attempt.ended_at.replace(tzinfo=None),
        "sample_rate": float(attempt.sample_rate) if attempt.is_finished else None,
        "is_latest": is_latest,
        "is_settled": attempt.is_settled,
        "is_synthetic": attempt.is_synthetic,
        "api_version": attempt.pages[-1].api_version if attempt.pages else None,
        "source_sha256s": hashes,
    }
    if attempt.is_finished and left_out.intersection(hashes):
        row.update(status="incomplete", reason="one of its pages was withdrawn")
    return row


def _not_pulled(latest: dict[tuple[Window, Query], Attempt], settings: CollectSettings) -> Iterator[dict[str, Any]]:
    """Without these rows, a window would look whole after a kill between two queries, or after a query was added."""
    queries = settings.queries
    begun = {attempt.window: attempt for attempt in latest.values()}
    for window, attempt in begun.items():
        if window == Window.around(window.start, settings.partition):
            for query in queries:
                if (window, query) not in latest:
                    yield {
                        **_slice(query, window),
                        "pull_id": f"{window.key}-{query.id}",
                        "status": "incomplete",
                        "reason": NOT_PULLED,
                        "calls": 0,
                        "is_latest": True,
                        "is_settled": False,
                        "is_synthetic": attempt.is_synthetic,
                        "source_sha256s": [],
                    }
