"""The manual's examples, run on the demo as they are written."""

import re
import shutil

import pytest

from tests.support import ROOT, query


def examples(language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs/recipes.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("sql", examples("sql"), ids=range(len(examples("sql"))))
def test_each_query_finds_something(demo, sql):
    assert query(demo, sql) != []


@pytest.mark.parametrize("code", examples("python"), ids=range(len(examples("python"))))
def test_each_script_prints_a_result(demo, code, tmp_path, monkeypatch, capsys):
    (tmp_path / "study").mkdir()
    for file in (demo.config, demo.database):
        shutil.copy(file, tmp_path / "study")
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert re.search(r"[1-9]", capsys.readouterr().out)


def test_the_guide_to_challenges_names_a_finding_of_the_demo(demo):
    (finding_id,) = re.findall("FINDING=(.+)", (ROOT / "docs/guides/answer-a-challenge.md").read_text(encoding="utf-8"))
    found = query(demo, f"select kind, label, audience_group from findings where finding_id = '{finding_id}'")
    assert found == [("platform_skew", "employment", "45+")]
