"""A change to one analysis setting makes exactly the tables that depend on it stale."""

from collections.abc import Iterator

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.records import ANALYSIS
from audit_pipeline.gate.build import Build
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.skew.settings import AnalysisSettings


def declared(step):
    return {name for name, record in ANALYSIS.items() if record in step.records}


def test_each_measure_declares_the_settings_that_it_reads_and_no_others(demo, tmp_path, monkeypatch):
    build, read = Build(demo, STEPS), set()

    def noting(settings, name):
        read.add(name)
        return object.__getattribute__(settings, name)

    monkeypatch.setattr(AnalysisSettings, "__getattribute__", noting)
    monkeypatch.setattr("audit_pipeline.assets.findings.was_fixed_before_data", lambda *_: True)
    for step in (step for step in STEPS.values() if step.table.stage == "skew"):
        read.clear()
        inputs = Inputs(demo, build.ledger, tmp_path, build.files, step.inputs)
        result = step.compute(inputs.with_tables(shared=step.shared(inputs)) if step.shared else inputs)
        if isinstance(result, Iterator):
            list(result)
        if step.name != "findings":  # Loading the settings checks the hypotheses, which only this step uses.
            read.discard("hypotheses")
        inherited = {name for parent in step.inputs for name in declared(STEPS[parent])}
        assert declared(step) == (read & ANALYSIS.keys()) | inherited, step.name


def test_each_setting_has_a_version_of_its_own(new_study):
    def versions(text):
        new_study.create().config.write_text(f"format = 1\n[analysis]\nbaseline_file = 'own.csv'\n{text}\n")
        return {(name, record.version(new_study, [])) for name, record in ANALYSIS.items()}

    (own := new_study.create().root / "own.csv").write_text("first")
    before = versions("")
    assert versions("Size_Floor = 300.0") == before
    assert [name for name, _ in versions("platform_gap = 0.1") - before] == ["platform_gap"]
    own.write_text("second")
    assert [name for name, _ in versions("") - before] == ["baseline_file"]
