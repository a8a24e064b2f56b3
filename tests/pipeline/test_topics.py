"""`[topics.NAME]`: which ads a term finds, what a bad topic says, and what a changed one builds again."""

import polars as pl
import pytest

from audit_pipeline.enrich.topics import ad_topics, study_topics
from audit_pipeline.errors import AuditError
from audit_pipeline.skew.plan import current_plan
from audit_pipeline.skew.user_baseline import user_baseline
from tests.histories import UNCHECKED, add_file, build
from tests.records import ad, counts
from tests.support import query, saved


@pytest.mark.parametrize(
    ("term", "text", "is_found"),
    [
        ("truck driver", "TRUCK\n DRIVERS wanted!", True),
        ("nurse", "Our nursery is hiring", False),
        ("art", "Start now", False),
        ("řidič* kamion*", "Hledáme ŘIDIČE kamionu", True),
        ("*fahrer", "LKW-Kraftfahrer (m/w/d)", True),
        ("c++", "Senior C++ developer", True),
        ("a.b", "axb", False),
        ("οδηγός", "ΟΔΗΓΟΣ", True),
        ("司机", "招聘卡车司机两名", True),
    ],
)
def test_a_term_stands_whole_in_any_letter_case(term, text, is_found):
    ads = pl.DataFrame({"ad_id": "1", "text": None, "link_title": text, "link_description": None}).cast(pl.String)
    assert ad_topics(ads, {"mine": [term]}).rows() == [("1", "mine")] * is_found


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("[topics]\nterms = ['a']", "must be headed"),
        ("[topics.a]\nterms = []", "needs at least one"),
        ("[topics.a]\nterms = ['*']", "has no letter or digit"),
        ("[topics.a]\nwords = ['b']", "has no setting 'words'"),
        ("[topics.'isco:72']\nterms = ['b']", "needs a name of letters"),
        ("[topics.Mortgage]\nterms = ['b']", "built-in subclass"),
    ],
)
def test_a_bad_topic_is_named_with_its_cause(new_study, written, cause):
    new_study.create().config.write_text(f"format = 1\n{written}\n")
    with pytest.raises(AuditError, match=rf"study\.toml.*{cause}"):
        study_topics(new_study)


def test_a_hypothesis_and_a_baseline_may_name_a_topic(new_study, tmp_path):
    def plan(subclass, term="truck"):
        hypothesis = f"{{kind = 'platform_skew', label = 'employment', subclass = '{subclass}'}}"
        settings = f"[analysis]\nhypotheses = [{hypothesis}]\n[topics.HGV]\nterms = ['{term}']"
        new_study.create().config.write_text(f"format = 1\n{settings}\n")
        return current_plan(new_study)

    assert plan("HGV") != plan("HGV", "lorry")
    assert plan("occupation:cook / occupation:nurse") == plan("Occupation:cook / occupation:nurse", "lorry")
    with pytest.raises(AuditError, match=r"'vans' is not one of .*HGV"):
        plan("vans")
    own = saved(tmp_path / "own.csv", b"country,subclass,gender,count\nNL,HGV,female,1\nNL,HGV,male,9\n")
    assert user_baseline(own, ["HGV"]).select("subclass", "share").rows() == [("HGV", 0.1), ("HGV", 0.9)]


def test_a_new_topic_is_compared_and_shown_and_classifies_nothing_again(new_study):
    jobs = [
        ad(
            f"{page}{women}",
            f"We are hiring a {title}. Full time, permanent contract, €{pay},000 a year. Apply now.",
            page_id=str(page),
            age_country_gender_reach_breakdown=counts("NL", b25_34=(women + page, 1000 - women)),
            target_gender="All",
            target_ages=["18", "65"],
        )
        for page in range(1, 12)
        for title, women, pay in (("mechanic for zeppelins", 200, 60), ("receptionist", 800, 30))
    ]
    add_file(new_study, jobs)
    build(new_study, UNCHECKED)
    new_study.config.write_text(new_study.config.read_text() + "\n[topics.control]\nterms = ['zeppelin']\n")
    built = build(new_study, UNCHECKED)
    assert {name for name in built if UNCHECKED[name].table.stage not in ("skew", "publish")} == {"ad_topics"}
    assert built.keys().isdisjoint({"ad_skew", "class_skew", "baselines"})
    assert query(new_study, "select distinct label, ads from comparisons where subclass = 'control'") == [
        ("employment", 11)
    ]
    report = new_study.report.read_text()
    assert "The study’s own topics" in report and "<b>Control, among employment ads</b>" in report
    assert "Mechanic and receptionist" in report and "for each doubling of pay" in report
