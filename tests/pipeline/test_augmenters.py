"""The manual's example plug-in, found through its entry point by real runs."""

import os
import re
import subprocess
import sys
import tomllib

import pytest

from tests.manual import example
from tests.records import JOB, ad, as_page
from tests.support import query, saved

EXAMPLE = example("# text_length.py")


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "site"
    info = folder / "text_length-1.0.dist-info"
    saved(info / "METADATA", b"Metadata-Version: 2.1\nName: text-length\nVersion: 1.0\n")
    ((group, points),) = tomllib.loads(example("[project.entry-points"))["project"]["entry-points"].items()
    saved(info / "entry_points.txt", "\n".join([f"[{group}]", *map(" = ".join, points.items())]).encode())
    saved(folder / "text_length.py", EXAMPLE.encode())
    return folder


def run(study, site, *paths, exit_code=0):
    """In a new process, because plug-ins are found when the graph is imported."""
    command = [sys.executable, "-m", "audit_pipeline", "run", *paths, "--study", study.root]
    environment = os.environ | ({"PYTHONPATH": str(site)} if site else {})
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    output = result.stdout + result.stderr
    assert result.returncode == exit_code, output
    assert "Traceback" not in output
    return output


def test_a_plugin_adds_a_gated_table_until_it_is_uninstalled(study, site, tmp_path):
    run(study, site)
    lengths = query(study, "SELECT ad_id, characters FROM ad_text_length")
    assert lengths == query(study, "SELECT ad_id, length(text) FROM ads")
    assert lengths[0] == ("1", len(JOB))
    assert query(study, "SELECT count(*) FROM ad_image_objects") == [(0,)]

    saved(site / "text_length.py", EXAMPLE.replace("100_000", "200").encode())
    output = run(study, site, saved(tmp_path / "long.json", as_page([ad(6, JOB * 5)])), exit_code=1)
    assert "ad_text_length failed its checks" in output
    assert re.search(r"plausible: .*ad_id='6'", output)
    assert query(study, "SELECT count(*) FROM ads") == [(5,)]

    run(study, None)
    assert query(study, "SELECT count(*) FROM ads") == [(6,)]
    assert ("ad_text_length",) not in query(study, "SHOW TABLES")


def test_a_broken_plugin_is_named(new_study, site):
    saved(site / "text_length.py", b"import a_package_that_is_absent")
    output = run(new_study.create(), site, exit_code=1)
    assert "ad_text_length (from text-length) could not be loaded: ModuleNotFoundError" in output
