"""A study's Dagster instance: in SQLite files in its folder, or in PostgreSQL."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import dagster as dg
import sqlalchemy

from audit_pipeline.assets.plain_path import plain_path
from audit_pipeline.deployment import DATABASE_VARIABLE, deployment
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import write_atomically
from audit_pipeline.storage.study import Study

INSTANCE_SETTINGS: dict[str, Any] = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "run_monitoring": {"enabled": True},
    "compute_logs": {"module": "dagster.core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    "run_coordinator": {
        "module": "dagster",
        "class": "QueuedRunCoordinator",
        "config": {
            "dequeue_interval_seconds": 1,
            "dequeue_use_threads": True,
            # Calls are made one at a time, so more runs would only take memory, and keep a build waiting.
            "tag_concurrency_limits": [
                {"key": "dagster/backfill", "limit": 3},
                {"key": "dagster/schedule_name", "limit": 1},
            ],
        },
    },
}

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
"""For a run's config. Its events are still stored."""

_OWNER = "adaudit/study"
_SECONDS_TO_CONNECT = 10


def study_instance(study: Study) -> dg.DagsterInstance:
    chosen = deployment()
    storage = {"storage": {"postgres": {"postgres_url": chosen.database_url}}} if chosen else {}
    settings = INSTANCE_SETTINGS | storage
    with study.lock("dagster"):
        # This file can name classes to load, so one that came with a stranger's study is never used.
        write_atomically(study.dagster_home / "dagster.yaml", json.dumps(settings, indent=2).encode())
        if chosen:
            return _postgres_instance(study, chosen.database_url, settings)
        # Dagster would read its own dagster.yaml's path as a pattern, so the settings are given again.
        return dg.DagsterInstance.local_temp(str(plain_path(study.dagster_home)), overrides=settings)


def _postgres_instance(study: Study, url: str, settings: Mapping[str, Any]) -> dg.DagsterInstance:
    options = {"connect_timeout": _SECONDS_TO_CONNECT}
    try:
        # Dagster's own attempt would repeat itself for a while, and bury the cause.
        sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args=options).connect().close()
        instance = dg.DagsterInstance.local_temp(str(study.dagster_home), overrides=settings)
    except sqlalchemy.exc.DBAPIError as error:
        raise AuditError(f"The database in {DATABASE_VARIABLE} cannot be used: {str(error.orig).strip()}") from None
    # Without this, each of a build's thousands of events logs in anew.
    instance.optimize_for_webserver(statement_timeout=0, pool_recycle=60, max_overflow=-1)
    owner = instance.run_storage.get_cursor_values({_OWNER}).get(_OWNER)
    if owner is None:
        instance.run_storage.set_cursor_values({_OWNER: str(study.root)})
    elif owner != str(study.root):
        instance.dispose()
        raise AuditError(
            f"The database in {DATABASE_VARIABLE} holds the runs of {owner}. Give each study a database of its own."
        )
    return instance


@contextmanager
def event_log_kept_open(study: Study, run_id: str) -> Iterator[None]:
    """Dagster connects anew for each event, and SQLite writes its log back whenever the last connection closes."""
    with ExitStack() as connections:
        for name in ("index", run_id):
            if (path := study.dagster_home / "history" / "runs" / f"{name}.db").exists():
                connections.enter_context(closing(sqlite3.connect(path, timeout=30))).execute("PRAGMA schema_version")
        yield
