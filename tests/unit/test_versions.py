"""A step's code version covers what it imports, and no more."""

import pytest

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.storage import versions
from tests.support import ROOT


def covering(monkeypatch, edited):
    """The steps whose version changes with that file."""
    path = ROOT / "audit_pipeline" / edited
    assert path.is_file()
    before = {name: versions.function_version(step.compute, "table_asset") for name, step in STEPS.items()}
    of_file = versions._file_version
    monkeypatch.setattr(
        versions, "_file_version", lambda file: "edited" if file in (path, path.parent) else of_file(file)
    )
    return {
        name for name, step in STEPS.items() if versions.function_version(step.compute, "table_asset") != before[name]
    }


@pytest.mark.parametrize("measure", ["region_skew", "subclass_rules"])
def test_editing_a_measure_changes_only_its_own_version(monkeypatch, measure):
    module = {"region_skew": "skew/regions.py", "subclass_rules": "skew/subclass_rules.py"}[measure]
    assert covering(monkeypatch, module) - {"report"} == {measure}


def test_a_version_covers_sql_data_and_what_is_imported_in_turn(monkeypatch):
    assert covering(monkeypatch, "snapshots/ad_parts.sql") >= {"ad_parts"}
    assert covering(monkeypatch, "enrich/exclusion/de.toml") >= {"ad_wording"}
    assert covering(monkeypatch, "skew/intervals.py") >= {"comparisons", "class_skew", "trends"}


def test_every_query_is_covered_by_a_step_that_runs_it(monkeypatch):
    covered = set()
    monkeypatch.setattr(versions, "_file_version", lambda file: covered.add(file) or "")
    for step in STEPS.values():
        versions.function_version(step.compute, "table_asset")
    stages = ("raw", "snapshots", "enrich", "skew", "storage")
    assert {path for stage in stages for path in (ROOT / "audit_pipeline" / stage).rglob("*.sql")} <= covered
