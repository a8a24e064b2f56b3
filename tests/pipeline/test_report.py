import base64
import json
import re
import shutil

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.gate.build import locked_build
from audit_pipeline.gate.validate import FailedChecksError
from audit_pipeline.publish import explorer, report
from audit_pipeline.publish.headlines import read_answer
from audit_pipeline.publish.printed import styled
from audit_pipeline.publish.scales import scale_for
from tests.support import query


@pytest.fixture
def database(demo, tmp_path):
    with duckdb.connect(shutil.copy(demo.database, tmp_path)) as database:
        yield database


def test_the_gate_stops_a_page_that_misprints_a_figure(study, monkeypatch):
    good, render = study.report.read_bytes(), report.render

    def misprint(*arguments, **values):
        return re.sub(r'("comparisons\.share"[^>]*>)[^<]*', r"\g<1>1.2%", render(*arguments, **values), count=1)

    monkeypatch.setattr(report, "render", misprint)
    with locked_build(study, STEPS) as build, pytest.raises(FailedChecksError, match=r"cells_match(?s:.*)1\.2%"):
        build.run("report", "test")
    assert study.report.read_bytes() == good


def test_the_dagster_ui_is_given_the_charts_and_the_link(study):
    with locked_build(study, STEPS) as build:
        metadata = build.run("report", "test").metadata
    assert metadata["report"].url == study.report.as_uri()
    images = re.findall(r"base64,(.*?)\)", metadata["gender_and_age"].text)
    assert [base64.b64decode(image)[:4] for image in images] == [b"<svg"] * len(query(study, "from class_skew"))


@pytest.mark.parametrize(
    ("platform", "verdict"),
    [
        ("nothing_found", "Nothing found in what could be checked"),
        ("too_little_data", "Too little data to say whether delivery was skewed"),
    ],
)
def test_no_finding_is_nothing_found_only_if_delivery_could_be_tested(database, platform, verdict):
    database.execute("DELETE FROM findings; UPDATE finding_checks SET status = 'nothing_found', findings = 0")
    database.execute("UPDATE finding_checks SET status = ? WHERE kind = 'platform_skew'", [platform])
    assert read_answer(database).verdict == verdict


def test_headlines_differ_in_kind_and_say_if_they_do_not_hold(database):
    database.execute("UPDATE robustness SET survives = (audience_group = 'female') WHERE variation = 'headline'")
    answer = read_answer(database)
    kinds = [finding["kind"] for finding in answer.headlines]
    assert (kinds[0], len(set(kinds))) == ("platform_skew", 3)
    held = {(f["ground"], f["survives"]) for f in answer.findings if f["kind"] == "platform_skew" and not f["subclass"]}
    assert held == {("gender", True), ("age", False)}


def test_when_not_all_ads_fit_those_in_a_finding_stay(database, monkeypatch):
    monkeypatch.setattr(explorer, "MOST_BYTES", 60_000)
    findings = read_answer(database).findings
    found = explorer.read_explorer(database, findings)
    kept = json.loads(found.data)
    assert found.ads < len(database.table("ads"))
    assert len(json.dumps([kept["values"], kept["rows"]], separators=(",", ":"))) < 60_000
    named = [finding for finding in findings if finding["page_id"]]
    assert [len(kept["findings"][f["finding_id"]]["rows"]) for f in named] == [f["ads"] for f in named] != []


@given(st.lists(st.floats(-1, 1), min_size=1))
def test_a_scale_holds_its_values_and_spans_twenty_points(values):
    ticks = scale_for(values).ticks
    assert ticks[0] - 1e-6 <= min(values) <= max(values) <= ticks[-1] + 1e-6
    assert ticks[-1] - ticks[0] > 0.199


def test_a_figure_is_never_printed_as_minus_zero_or_as_certain():
    assert [styled(gap, "points") for gap in (-0.0001, -0.132, 0.05, None)] == ["0.0", "−13.2", "+5.0", "–"]
    assert [styled(chance, "p") for chance in (0, 0.015017)] == ["<0.001", "0.015"]
