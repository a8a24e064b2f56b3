"""The page on review, on the tutorial's study."""

from tests.pipeline.manual.reader import read_csv
from tests.support import query

BEHIND_LEADS = ["synthetic-1-000001", "synthetic-1-000002", "synthetic-2-000001"]
GAME = BEHIND_LEADS[-1]


def ids(visit):
    return [ad["ad_id"] for ad in visit[0]]


def lead_on(study, page):
    return query(study, f"select finding_id from findings where page_name like '%{page}%'")[0][0]


def test_each_option_chooses_its_ads(reader, with_leads):
    in_order = ids(reader.review("adaudit review"))
    assert len(in_order) == 18 and in_order[:3] == ids(reader.review("adaudit review --leads")) == BEHIND_LEADS
    assert ids(reader.review("--finding ID", given={"ID": lead_on(with_leads, "Games")})) == [GAME]
    assert sorted(ids(reader.review("--advertiser NAME", given={"NAME": "Haulage"}))) == BEHIND_LEADS[:2]
    assert ids(reader.review("--ad ID", given={"ID": "synthetic-6-000001"})) == ["synthetic-6-000001"]
    reader.run("--label housing", "Nothing is waiting for review.")
    reader.run("--export labels.csv", "Wrote 18 texts")
    assert [row["ad_id"].lstrip("'") for row in read_csv("labels.csv")] == in_order
    sample, _ = reader.review("adaudit review --sample 200", "40 ads")
    assert len(sample) == query(with_leads, "select count(distinct text) from ads")[0][0]
    assert {ad["hints"] for ad in sample} == {None}


def test_two_reviewers_disagree_and_a_lead_is_dismissed_and_reopened(reader, with_leads):
    def strictly(ad):
        return "other" if ad["ad_id"] == GAME else "employment"

    reader.review("--reviewer ana", "2 confirmed findings", label=lambda _: "employment")
    assert sorted(ids(reader.review("--reviewer ben", label=strictly))) == BEHIND_LEADS
    reader.run("--agreement", "2 of 3 texts", "1 text in dispute")
    (disputed,), _ = reader.review("--reviewer eve")
    assert disputed["dispute"] == [{"reviewer": "ana", "label": "employment"}, {"reviewer": "ben", "label": "other"}]
    findings = "select status, dismissal_note from findings where page_name like '%Haulage%'"
    assert query(with_leads, findings) == [("confirmed", None)]

    haulage = {"ID": lead_on(with_leads, "Haulage")}
    reader.run("--dismiss ID --note", given=haulage)
    assert query(with_leads, findings) == [("confirmed", "The law sets a minimum age for this work")]
    reader.run("--dismiss ID --undo", given=haulage)
    assert query(with_leads, findings) == [("confirmed", None)]
