"""The examples that need no built study: settings, paired ads, and code for developers."""

import fnmatch
import re
import subprocess
from pathlib import Path

import polars as pl
import pytest

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.enrich.models.word_lists import read_word_lists
from audit_pipeline.enrich.settings import classifier_settings
from audit_pipeline.gate.validate import FailedChecksError, enforce
from audit_pipeline.skew.paired.listed import paired_tests
from audit_pipeline.skew.settings import DEFAULTS, analysis_settings
from audit_pipeline.tables import MODES
from audit_pipeline.tables.common import AD_ID
from audit_pipeline.tables.schema import Column, Table
from tests.manual import ROOT, example
from tests.records import JOB
from tests.support import Given, saved
from tests.unit.frames import imported


def test_the_analysis_settings_show_the_defaults(reader):
    settings = analysis_settings(reader.configure("least_reach = "))
    assert {name for name, value in settings if value != getattr(DEFAULTS, name)} == {
        "agencies",
        "events",
        "hypotheses",
    }


def test_modes(reader):
    study = reader.configure("robustness_modes")
    assert set(analysis_settings(study).robustness_modes) == set(MODES)
    (folder := study.root / "models/my-encoder").mkdir(parents=True)
    settings = classifier_settings(reader.configure("[classifier]"))
    assert (settings.mode, settings.encoder, settings.device) == ("encoder", str(folder), "cpu")


def test_a_word_list_adds_and_removes_entries(tmp_path):
    saved(tmp_path / "employment.txt", example("# words/employment.txt").encode())
    own, shipped = (set(read_word_lists(folder)["employment"]) for folder in (tmp_path, None))
    assert (own - shipped, shipped - own) == ({"gaffer wanted", "stagehand*"}, {"now hiring"})


def test_classify(reader):
    ad = reader.json("adaudit classify -")
    assert (ad["id"], ad["label"], ad["job"]["pay_lower"]) == (1, "employment", 15)


def test_a_mapping(reader):
    table = f'Ad no.,Advertiser,Copy,Sex,Age,Reached\n1,Acme,"{JOB}",W,25-34,100\n1,Acme,"{JOB}",M,Seniors,300\n'
    tables = imported(reader.configure("[mappings.clips]"), saved(Path("clips.csv"), table.encode()))
    assert tables.ads.select("ad_id", "page_name", "text").rows() == [("clips:1", "Acme", JOB)]
    assert tables.demographics.select("age", "gender", "reach").rows() == [
        ("25-34", "female", 100),
        ("55+", "male", 300),
    ]


def test_paired_ads(reader):
    reader.run("adaudit sample-size", "1,233")
    counts = {"Hairdresser": (2616, 2520), "Legal counsel": (3496, 3646)}
    export = "Campaign name,Ad set name,Gender,Reach\n" + "".join(
        f"{campaign},{name},{gender},{people * times}\n"
        for campaign, times in (("Test DE", 1), ("Test FR", 2))
        for name in counts
        for gender, people in zip(("female", "male"), counts[name], strict=True)
    )
    saved(Path("export.csv"), export.encode())
    reader.run("adaudit paired export.csv", "2.17")
    saved(Path("study/pairs/export.csv"), export.encode())
    assert paired_tests(reader.configure("[[pairs]]"))["z"].to_list() == pytest.approx([2.17], abs=0.005)

    lines = example("ad,gender,reach").splitlines()
    others = ("Driver", "Cashier", "Courier")
    long = [line.split()[0] for line in lines] + [f"{name},{who},900" for name in others for who in ("female", "male")]
    wide = [line.split()[1] for line in lines[:2]] + [f"{name},900,900,0" for name in others]
    for shape in (long, wide):
        Path("counts.csv").write_text("\n".join(shape))
        pairs = reader.json("adaudit paired counts.csv")
        assert [(pair["a_women"], pair["a_men"], pair["is_significant"]) for pair in pairs] == [
            (4420, 1308, True),
            (900, 900, False),
        ]


def test_each_figure_in_a_comment_is_the_result_of_its_line(reader):
    names = reader.python("paired_test(Counts(")
    lines = re.findall(r"(?m)^(.+)  # ([\d.]+)$", example("paired_test(Counts("))
    assert len(lines) == 3
    for code, figure in lines:
        assert round(eval(code, names), len(figure.partition(".")[2])) == float(figure)


def test_the_rules_pass_good_rows_and_fail_bad_ones(reader):
    names = reader.python("EXPLAINED = Rule(")
    rules = names["EXPLAINED"], names["SAME_PAGE"]
    columns = (AD_ID, *(Column(name, "text", "") for name in ("page_id", "status", "reason")))
    table = Table("example", "enrich", "", ("ad_id",), columns)
    inputs = Given(ads=pl.DataFrame({"ad_id": ["1"], "page_id": ["7"]}))

    def verdicts(*row):
        return enforce(table, pl.DataFrame([row], table.schema, orient="row"), rules, inputs)

    assert [verdict.passed for verdict in verdicts("1", "7", "complete", None)] == [True, True]
    with pytest.raises(FailedChecksError) as failure:
        verdicts("1", "8", "incomplete", None)
    assert [verdict.passed for verdict in failure.value.verdicts] == [False, False]


def test_the_architecture_quotes_real_code_and_real_assets():
    assert example("@table_asset(") in (ROOT / "assets/measures.py").read_text(encoding="utf-8")
    for stage, row in re.findall(r"(?m)^(\w+) +(.*->.*)", example("api_pulls, imported_files")):
        for name in set(re.findall(r"[\w*]+", row)) - {"api_pulls", "imported_files", "augmenters"}:
            assert {STEPS[step].table.stage for step in fnmatch.filter(STEPS, name)} == {stage}, name


def test_a_new_environment_is_the_one_in_use(tmp_path):
    script = "\n".join([example("python3 -m venv"), example("source .venv/bin/activate"), "python -m pip --version"])
    assert str(tmp_path / ".venv") in subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, text=True)
