"""`[analysis]` in study.toml, the plan in the ledger, and the user's baseline table."""

import json
import re
from datetime import date

import pytest

from audit_pipeline.errors import AuditError
from audit_pipeline.skew.plan import current_plan, register_plan, was_fixed_before_data
from audit_pipeline.skew.settings import CONFIG_TEMPLATE, AnalysisSettings, analysis_settings
from audit_pipeline.skew.user_baseline import user_baseline
from audit_pipeline.storage.ledger import append_entry, read_ledger
from tests.support import saved


def configured(study, text):
    study.create().config.write_text(f"format = 1\n[analysis]\n{text}\n")
    return study


def test_the_template_states_the_defaults_and_its_examples_work(new_study):
    new_study.create().config.write_text(f"format = 1\n{CONFIG_TEMPLATE}")
    assert analysis_settings(new_study) == AnalysisSettings()
    new_study.config.write_text("format = 1\n" + re.sub(r"(?m)^# (?=\w+ = )", "", CONFIG_TEMPLATE))
    settings = analysis_settings(new_study)
    assert (settings.events[-1].day, settings.hypotheses[0].audience_group) == (date(2026, 3, 1), "female")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("platform_gap = 5", "platform_gap: 5 is not a number from 0 to 1"),
        ("size_floor = 2.5", "size_floor: 2.5 is not a whole number"),
        ("platform_gap = nan", "is not a number"),
        ("size_floor = true", "is not a whole number"),
        ("platfrom_gap = 0.1", "has no setting 'platfrom_gap'. It has least_reach, advertiser_cap"),
        ('workforce_countries = ["XX"]', "workforce_countries: 'XX' is not a two-letter ISO country code"),
        ('events = [{name = "x", date = "01/02/2024"}]', "is not a date written year first"),
        ('events = [{name = "x"}]', "events: needs date"),
        ('hypotheses = [{kind = "bias", label = "credit"}]', "hypotheses: kind: 'bias' is not one of age_"),
    ],
)
def test_a_wrong_setting_is_named(new_study, text, cause):
    with pytest.raises(AuditError, match=rf"study.toml: \[analysis\] .*{re.escape(cause)}"):
        analysis_settings(configured(new_study, text))


def test_the_ledger_keeps_the_plan_in_one_spelling(new_study):
    written = """Size_Floor = 400.0
    platform_gap = 0
    workforce_countries = " uk"
    robustness_modes = ["Rules", "rules"]
    events = { NAME = "Complaint", date = "2026/03/01" }
    hypotheses = [{ kind = "Platform_Skew", label = "credit", page_id = 7, audience_group = "Female" }]"""
    assert json.dumps(current_plan(configured(new_study, written))) == (
        '{"least_reach": 100, "advertiser_cap": 5, "size_floor": 400, "platform_gap": 0.0, "advertiser_gap": 0.2, '
        '"false_discovery_rate": 0.05, "like_ads_distance": 0.2, "agencies": [], "baseline_file": null, '
        '"workforce_countries": ["GB"], '
        '"robustness_modes": ["rules"], "events": [{"name": "Facebook\'s US settlement with civil-rights groups", '
        '"day": "2019-03-19"}, {"name": "Complaint", "day": "2026-03-01"}], "hypotheses": [{"kind": "platform_skew", '
        '"label": "credit", "subclass": null, "country": null, "page_id": "7", "audience_group": "female"}], '
        '"baseline_sha256": null}'
    )


def arrive(study, kind="import", is_synthetic=False):
    register_plan(study)
    brought = {"files": [{"is_synthetic": is_synthetic}], "pages": [{"is_source": True}]}
    append_entry(study, kind, {**brought, "is_synthetic": is_synthetic})


def is_fixed(study):
    return was_fixed_before_data(study, read_ledger(study))


@pytest.mark.parametrize("kind", ["import", "pull"])
def test_a_plan_is_fixed_only_if_it_stood_when_the_data_came(new_study, kind):
    arrive(configured(new_study, "platform_gap = 0.1"), kind)
    assert is_fixed(new_study)
    arrive(configured(new_study, "platform_gap = 0.01"), kind)
    assert not is_fixed(new_study)
    assert is_fixed(configured(new_study, "platform_gap = 0.1"))
    assert [entry["kind"] for entry in read_ledger(new_study)] == ["plan", kind, "plan", kind]


def test_a_demo_does_not_use_up_the_plan_and_no_plan_is_not_fixed(new_study):
    arrive(new_study.create(), is_synthetic=True)
    assert not is_fixed(new_study)
    arrive(configured(new_study, "platform_gap = 0.1"))
    assert is_fixed(new_study)


@pytest.mark.parametrize(
    "data",
    [
        b"country,gender,count\nNL,female,300\nNL,male,700\nNL,unknown,50\n",
        "Applicants 2024\n\nCountry;Sex;Share\nnl;Women;30,0%\n\nnl;Men;70,0%\n".encode("utf-16"),
        b"country,gender,count\nNL,W,3\nNL,males,7\nNL,unknown,5\nNL,non-binary,1\nNL,All,16\nTotal,,16\n",
        b"country\tgender\tpercent\nNL\tF\t30\nNL\tM\t70\n",
    ],
)
def test_a_baseline_as_people_save_it(tmp_path, data):
    found = user_baseline(saved(tmp_path / "own.csv", data))
    assert found.select("country", "audience_group", "share").rows() == [("NL", "female", 0.3), ("NL", "male", 0.7)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("NL,female,,0.3", "line 2: the baseline for NL that starts here lacks male"),
        ("NL,female,,0.3\nNL,male,,0.3", "sum to 0.6"),
        ("NL,female,,0.3\nNL,female,,0.7", "line 3: this group stands twice"),
        ("NL,female,,0.3\nNL,male,18-24,0.7", "line 3: every row of a baseline must give"),
        ("NL,,18-30,1", "line 2: age is '18-30'"),
        ("Holland,female,,1", "line 2: 'Holland' is not a two-letter"),
        ("NL,female,,-1", "line 2: share must be a number from 0 up"),
        ("", "no rows"),
    ],
)
def test_a_bad_baseline_is_named(tmp_path, rows, cause):
    with pytest.raises(AuditError, match=f"own.csv.*{cause}"):
        user_baseline(saved(tmp_path / "own.csv", f"country,gender,age,share\n{rows}\n".encode()))
