import shutil

import pytest

from audit_pipeline.storage.study import Study
from tests.conftest import made_once
from tests.manual import ROOT
from tests.pipeline.manual.reader import reading_in
from tests.support import copy_of


@pytest.fixture
def reader(tmp_path):
    with reading_in(tmp_path) as reader:
        yield reader


@pytest.fixture(scope="session")
def tutorial(tmp_path_factory):
    """A folder as it is after the tutorial's first command, with what that printed in `output.txt`."""

    def make(study):
        (folder := study.root.parent).mkdir()
        shutil.copy(ROOT / "docs/examples/example-ads.json", folder)
        with reading_in(folder) as reader:
            (folder / "output.txt").write_text(reader.run("adaudit run example-ads.json").output, encoding="utf-8")

    return made_once(tmp_path_factory, "tutorial", make).root.parent


@pytest.fixture
def with_leads(tutorial, tmp_path):
    """The tutorial's study before its review, as `./study`."""
    return copy_of(Study.at(tutorial / "tutorial"), tmp_path / "study")
