import pytest
from hypothesis import settings

from audit_pipeline.storage.study import Study
from tests.records import as_page, varied_ads
from tests.support import adaudit, copy_of, saved

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_ambient_study(monkeypatch):
    monkeypatch.delenv("ADAUDIT_STUDY", raising=False)
    monkeypatch.delenv("DAGSTER_HOME", raising=False)


@pytest.fixture
def new_study(tmp_path):
    return Study.at(tmp_path / "study")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A built study of five ads. Tests that change it take `study`, a copy."""
    folder = tmp_path_factory.mktemp("built")
    study = Study.at(folder / "study")
    adaudit(study, "run", saved(folder / "first.json", as_page(varied_ads())))
    return study


@pytest.fixture
def study(built, tmp_path):
    return copy_of(built, tmp_path / "copy [1] of study")
