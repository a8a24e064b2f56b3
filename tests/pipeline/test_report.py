import base64
import json
import re
import shutil

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.cli.summary import summarise
from audit_pipeline.gate.build import locked_build
from audit_pipeline.gate.validate import FailedChecksError
from audit_pipeline.publish.dossier import advertiser_dossier, platform_dossier
from audit_pipeline.publish.overview import overview_of
from audit_pipeline.publish.query import open_database
from audit_pipeline.publish.report import compose, explorer, paper
from audit_pipeline.publish.report.ad_cards import ad_cards
from audit_pipeline.publish.report.cell_references import styled
from audit_pipeline.publish.report.headlines import read_answer
from audit_pipeline.publish.report.paper import read_paper
from audit_pipeline.publish.report.scales import scale_for
from audit_pipeline.skew.findings.kinds import ACROSS_ADVERTISERS
from tests.pipeline.evidence.support import edit_database
from tests.support import copy_of, query


def words(page):
    return re.sub("<[^>]*>", "", page)


@pytest.fixture
def database(demo, tmp_path):
    with duckdb.connect(shutil.copy(demo.database, tmp_path)) as database:
        yield database


@pytest.mark.parametrize("cell", ["comparisons.share", "ad_audiences.female_share"])
def test_the_gate_stops_a_page_that_misprints_a_figure(study, monkeypatch, cell):
    good, render = study.report.read_bytes(), compose.render

    def misprint(*arguments, **values):
        return re.sub(f'("{cell}"[^>]*>)[^<]*', r"\g<1>1.2%", render(*arguments, **values), count=1)

    monkeypatch.setattr(compose, "render", misprint)
    with locked_build(study, STEPS) as build, pytest.raises(FailedChecksError, match=r"cells_match(?s:.*)1\.2%"):
        build.run("report", "test")
    assert study.report.read_bytes() == good


def test_the_dagster_ui_is_given_the_charts_of_classes_with_enough_ads(study, monkeypatch):
    monkeypatch.setattr(paper, "LEAST_ADS_CHARTED", 2)
    with locked_build(study, STEPS) as build:
        metadata = build.run("report", "test").metadata
    images = re.findall(r"base64,(.*?)\)", metadata["gender_and_age"].text)
    charted = query(study, "from class_skew where ads_with_demographics >= 2")
    assert [base64.b64decode(image)[:4] for image in images] == [b"<svg"] * len(charted) != []


@pytest.mark.parametrize(
    ("platform", "verdict"),
    [
        ("nothing_found", "Nothing found in what could be checked"),
        ("too_little_data", "Too little data to say whether delivery was skewed"),
    ],
)
def test_no_finding_is_nothing_found_only_if_delivery_could_be_tested(database, platform, verdict):
    database.execute("DELETE FROM findings; UPDATE finding_checks SET status = 'nothing_found', findings = 0")
    database.execute(
        "UPDATE finding_checks SET status = ? WHERE kind IN ?", [platform, [*ACROSS_ADVERTISERS, "audience_gap"]]
    )
    assert read_answer(database).verdict == verdict


def test_a_lead_that_a_failed_sample_undermines_is_no_headline_and_is_not_said_to_hold(database):
    database.execute("UPDATE findings SET status = 'lead'; UPDATE robustness SET survives = true")
    assert any(finding["survives"] for finding in read_answer(database).headlines if finding["label"] == "employment")
    database.execute("UPDATE label_errors SET label = 'employment', is_failed = true")
    answer = read_answer(database)
    assert "employment" not in [finding["label"] for finding in answer.headlines]
    assert {finding["survives"] for finding in answer.findings if finding["label"] == "employment"} == {None}


def test_headlines_differ_in_kind_and_say_if_they_do_not_hold(database):
    database.execute("UPDATE robustness SET survives = (audience_group = 'female') WHERE variation = 'headline'")
    answer = read_answer(database)
    kinds = [finding["kind"] for finding in answer.headlines]
    assert (kinds[0], len(set(kinds))) == ("platform_skew", 3)
    whole = [f for f in answer.findings if f["kind"] == "platform_skew" and not f["subclass"]]
    # No repeat tests a single age band, so it cannot borrow the result for 45 and over.
    held = {("female", True), ("male", True), ("45+", False), ("18-24", None)}
    assert {(f["audience_group"], f["survives"]) for f in whole} == held


def test_a_shortfall_names_its_group_and_baseline_and_is_rounded(demo):
    text = words(demo.report.read_text(encoding="utf-8"))
    assert "120,547 exposures. At their share of adult residents, men would have had about 59,000 more of" in text
    assert "At their share of ordinary ads’ audiences, people aged 45 or over would have had about 440,000 more" in text
    assert "At their share of adult residents, the ages left out would have had about 67,000 more" in text


@pytest.mark.parametrize(
    ("least", "most", "said"),
    [(0, None, "Size not given"), (0, 999, "Shown 0 to 999 times"), (1000, None, "Shown 1,000 times or more")],
)
def test_an_ads_size_is_given_only_if_it_says_something(database, least, most, said):
    database.execute("UPDATE ad_skew SET reach = NULL")
    database.execute(
        "UPDATE ads SET eu_total_reach = NULL, impressions_lower = ?, impressions_upper = ?", [least, most]
    )
    (card,) = ad_cards(database, "SELECT min(ad_id) AS ad_id FROM ads", characters=10)
    assert card["extent"] == said


def test_an_audience_in_doubt_is_marked_on_its_card(database):
    database.execute("UPDATE ads SET audience_doubt = 'tie'")
    (card,) = ad_cards(database, "SELECT min(ad_id) AS ad_id FROM ads", characters=10)
    assert card["extent"].endswith("(audience in doubt: a tie between snapshots whose audiences differ)")


def test_the_overview_leaves_an_audience_in_doubt_out_and_counts_it_once(study):
    for table in ("ads", "ad_skew"):
        edit_database(study, f"UPDATE {table} SET audience_doubt = 'tie' WHERE ad_id <> '2'")
    with open_database(study) as database:
        overview = overview_of(database)
    assert overview.scope.endswith("1 with usable demographics. Women were 70.0% of the average ad's audience.")
    assert [gap[:16] for gap in overview.gaps if "tie" in gap or "demographics" in gap] == ["4 ads with a tie"]


def test_a_stored_file_that_is_mostly_unread_is_named_but_not_in_what_is_shared(study, capsys):
    edit_database(study, "UPDATE sources SET records = 10, rejected = 5")
    summarise(study)
    assert "mostly unread" not in capsys.readouterr().out
    edit_database(study, "UPDATE sources SET rejected = 6, file_names = ['<b>old.csv']")
    summarise(study)
    told = "old.csv is mostly unread: 6 of its 10 records cannot be read"
    assert f"<b>{told}" in capsys.readouterr().out
    assert f"&lt;b&gt;{told}" in compose.compose_report(study).page.partition("<h2>The data")[2]
    shared = platform_dossier(study)
    assert "1 stored file with more than half" in shared
    assert "old.csv" not in shared


def test_pages_without_an_id_are_not_put_under_one_name(database):
    ran = "SELECT DISTINCT page_name FROM single_gender_ads WHERE is_exact ORDER BY 1"
    names = [name for (name,) in database.execute(ran).fetchall()]
    database.execute("UPDATE single_gender_ads SET page_id = NULL, label = 'housing', gender = 'male'")
    assert sorted(row["page_name"] for row in read_paper(database).one_gender) == names != names[:1]


def test_a_dossier_takes_the_latest_name_and_is_not_padded_with_other_ads(demo, tmp_path):
    study = copy_of(demo, tmp_path / "study")
    ((page_id, name, ads),) = query(
        demo, "select page_id, page_name, count(*) from housing_ads group by all order by 3 desc, 1 limit 1"
    )
    with duckdb.connect(study.database) as database:
        oldest = f"SELECT ad_id FROM ads WHERE page_id = '{page_id}' ORDER BY started_at, ad_id LIMIT {ads - 3}"
        database.execute(f"UPDATE ad_labels SET label = 'other' WHERE ad_id IN ({oldest})")
        database.execute(f"UPDATE ads SET page_name = 'Zenith' WHERE ad_id IN ({oldest})")
    page = advertiser_dossier(study, page_id)
    assert f"<title>Dossier: {name}" in page
    assert "Some of these ads name it “Zenith”." in words(page)
    assert [dossier.count("data-ad=") for dossier in (page, advertiser_dossier(study, page_id, 500))] == [10, ads]


def test_a_study_without_a_country_or_sure_labels_says_so_beside_its_figures(demo, tmp_path):
    study = copy_of(demo, tmp_path / "study")
    with duckdb.connect(study.database) as database:
        database.execute("UPDATE class_skew SET doubtful_ads = ads - 1 WHERE label = 'credit'")
        for table in ("ad_audiences", "comparisons"):
            database.execute(f"UPDATE {table} SET country = NULL WHERE label = 'housing'")
    ((ads,),) = query(demo, "select ads from class_skew where label = 'credit'")
    text = words(compose.compose_report(study).page)
    assert text.count(f"{ads - 1} of {ads} doubtful") == 4
    assert "Housing, country not given" in text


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
    assert [styled(chance, "p") for chance in (0, 0.015017, 1)] == ["<0.001", "0.015", ">0.999"]


def test_coverage_names_a_querys_words_and_none_for_one_that_matches_any_ad(demo):
    page = demo.report.read_text(encoding="utf-8")
    assert "Ireland: ads with “<bdi>hiring</bdi>”<br>" in page
    assert "Ireland: housing ads<br>" in page
