import sys

import pytest

from audit_pipeline import deployment as settings
from audit_pipeline.deployment import DATABASE_VARIABLE, SCHEDULER_VARIABLE, Deployment, deployment
from audit_pipeline.errors import AuditError

DATABASE = "postgresql://audit@db.example:5432/runs"


@pytest.fixture
def chosen(monkeypatch):
    """Reads the variables, which connects to nothing."""
    monkeypatch.setattr(settings, "find_spec", lambda name: True)

    def read(database, scheduler=""):
        monkeypatch.setenv(DATABASE_VARIABLE, database)
        monkeypatch.setenv(SCHEDULER_VARIABLE, scheduler)
        return deployment()

    return read


def test_empty_variables_mean_one_machine(chosen):
    assert chosen("", " ") is None


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "POSTGRESQL", "postgresql+psycopg2"])
def test_each_spelling_gets_the_driver_that_is_installed(chosen, scheme):
    found = chosen(f" {scheme}://audit@db.example/runs?sslmode=require\n", "head.example:8786")
    assert found == Deployment("postgresql+psycopg2://audit@db.example/runs?sslmode=require", "tcp://head.example:8786")


@pytest.mark.parametrize(
    ("database", "scheduler", "advice"),
    [
        ("postgresql://audit:hunter2@db.example/runs", "", "PGPASSWORD"),
        ("postgresql://audit:hunter2@x@db.example/runs", "", "PGPASSWORD"),
        (f"{DATABASE}?Password=hunter2", "", "PGPASSWORD"),
        ("postgresql://audit:12/hunter2@db.example/runs", "", "with no password"),
        ("postgresql://audit:hunter2#@db.example/runs", "", "with no password"),
        ("host=db.example password=hunter2", "", "must look like"),
        ("postgresql:///runs", "", "must look like"),
        ("postgresql://db.example", "", "must look like"),
        ("mysql://db.example/runs", "", "must look like"),
        (DATABASE, "head.example", "tcp://HOST:8786"),
        (DATABASE, "tcp://audit:hunter2@head.example:8786", "tcp://HOST:8786"),
        ("", "tcp://head.example:8786", f"needs {DATABASE_VARIABLE}"),
    ],
)
def test_a_wrong_address_is_explained_and_not_repeated(chosen, database, scheduler, advice):
    with pytest.raises(AuditError, match=advice) as refusal:
        chosen(database, scheduler)
    assert "hunter2" not in str(refusal.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "dagster_dask", None)
    monkeypatch.setenv(DATABASE_VARIABLE, DATABASE)
    with pytest.raises(AuditError, match=r"pip install '\.\[cluster\]'"):
        deployment()
