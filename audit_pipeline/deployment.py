"""Where runs are stored and who shares the work. Only the environment says so, since a study may be a stranger's."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from urllib.parse import SplitResult, parse_qs, urlsplit

from audit_pipeline.errors import AuditError

DATABASE_VARIABLE = "ADAUDIT_DATABASE_URL"
SCHEDULER_VARIABLE = "ADAUDIT_SCHEDULER"

WORKER_OPTIONS = "--nthreads 1 --memory-limit 0"
"""Dagster is not thread-safe. Dask would pause a worker that holds more than one core's share of the memory."""


@dataclass(frozen=True)
class Deployment:
    database_url: str
    """Holds no password, so it may be written down and sent to workers."""
    scheduler: str | None


def deployment() -> Deployment | None:
    """None on a single machine. No message quotes an address, which may have been pasted with a password in it."""
    database, workers = (os.environ.get(name, "").strip() for name in (DATABASE_VARIABLE, SCHEDULER_VARIABLE))
    if not database:
        if workers:
            raise AuditError(f"{SCHEDULER_VARIABLE} needs {DATABASE_VARIABLE} too: workers report to PostgreSQL.")
        return None
    found = Deployment(_database_url(database), _scheduler(workers) if workers else None)
    if not (find_spec("dagster_postgres") and find_spec("dagster_dask")):
        raise AuditError(f"{DATABASE_VARIABLE} needs the `cluster` extra. In a clone, run: pip install '.[cluster]'")
    return found


def scheduler() -> str | None:
    return chosen.scheduler if (chosen := deployment()) else None


def _database_url(written: str) -> str:
    url = _address(written)
    if not url or url.scheme.split("+")[0] not in ("postgresql", "postgres") or not url.path[1:] or "@" in url.path:
        raise AuditError(f"{DATABASE_VARIABLE} must look like postgresql://USER@HOST:5432/DATABASE, with no password.")
    if url.password is not None or any("password" in key.lower() for key in parse_qs(url.query)):
        raise AuditError(
            f"{DATABASE_VARIABLE} holds a password, which Dagster would write down and send to workers. "
            "Take it out, and put it in PGPASSWORD or ~/.pgpass."
        )
    # SQLAlchemy's default driver is not the one that Dagster installs.
    return url._replace(scheme="postgresql+psycopg2").geturl()


def _scheduler(written: str) -> str:
    url = _address(written if "://" in written else f"tcp://{written}")
    if not url or url.scheme not in ("tcp", "tls") or not url.port or "@" in url.netloc or url.path[1:] or url.query:
        raise AuditError(f"{SCHEDULER_VARIABLE} must look like tcp://HOST:8786 or tls://HOST:8786.")
    return f"{url.scheme}://{url.netloc}"


def _address(written: str) -> SplitResult | None:
    try:
        url = urlsplit(written)
        return url if url.hostname and url.port != 0 and not url.fragment else None
    except ValueError:
        return None
