import os
import shutil

import polars as pl
import pytest
from filelock import FileLock
from hypothesis import settings

from audit_pipeline.enrich import evaluation
from audit_pipeline.gate import validate
from audit_pipeline.storage.study import Study
from tests.manual import example_arguments
from tests.records import as_page, varied_ads
from tests.support import adaudit, copy_of, saved

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

# A developer's shell must never point the tests at their own database, workers or webhook.
for _name in ("ADAUDIT_DATABASE_URL", "ADAUDIT_SCHEDULER", "ADAUDIT_WEBHOOK_URL"):
    os.environ.pop(_name, None)


@pytest.fixture(autouse=True)
def no_ambient_study(monkeypatch):
    monkeypatch.delenv("ADAUDIT_STUDY", raising=False)
    monkeypatch.delenv("DAGSTER_HOME", raising=False)


@pytest.fixture(scope="session", autouse=True)
def repeated_work_is_remembered():
    """Hundreds of builds check the same few rows, and score the same model on the same corpus."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(validate, "_validate", remembered(validate._validate))
        patch.setattr(evaluation, "confusion", remembered(evaluation.confusion))
        yield


def remembered(function):
    answers = {}

    def described(value):
        if isinstance(value, pl.DataFrame):
            return str(value.schema), value.hash_rows().to_numpy().tobytes()
        return getattr(value, "model_id", None) or repr(value)

    def recall(*arguments):
        if (key := tuple(map(described, arguments))) not in answers:
            answers[key] = function(*arguments)
        return answers[key]

    return recall


@pytest.fixture
def new_study(tmp_path):
    return Study.at(tmp_path / "study")


def made_once(tmp_path_factory, name, make):
    """A study that all of pytest-xdist's workers share. The first to need it makes it, while any other waits."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    study = Study.at(folder / "study")
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(study)
            (folder / "done").touch()
    return study


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A built study of five ads. Tests that change it take `study`, a copy."""

    def make(study):
        adaudit(study, "run", saved(study.root.parent / "first.json", as_page(varied_ads())), history=True)

    return made_once(tmp_path_factory, "built", make)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The study that `adaudit demo` builds. A test that changes it takes `copy_of(demo, folder)`."""
    return made_once(
        tmp_path_factory, "demo", lambda study: adaudit(study, *example_arguments("adaudit demo"), history=True)
    )


@pytest.fixture
def study(built, tmp_path):
    return copy_of(built, tmp_path / "copy [1] of study")
