"""From a lead to a confirmed finding, as a user goes."""

import html
import os
import re
import signal

from audit_pipeline.enrich.corrections import record_corrections
from audit_pipeline.publish.dossier import advertiser_dossier
from audit_pipeline.review.queue import ad_queue
from audit_pipeline.review.sample import open_sample, unlabelled_items
from audit_pipeline.review.session import Session
from tests.chat_mock import answer, chat_endpoint
from tests.manual import example, example_arguments
from tests.records import JOB, LOAN, PIZZA, ad, as_page
from tests.support import adaudit, query, saved

NAME = "Example Haulage"
STATUS = "select distinct status from findings where page_id = '88'"
SOURCE = "select label, label_source, reviewer from ad_labels where ad_id = '20'"


def first_screen(study):
    return re.search(r"<header>.*?</header>", study.report.read_text("utf-8"), re.DOTALL)[0]


def test_only_a_person_turns_this_lead_into_a_finding_that_names_the_advertiser(study, tmp_path):
    def dossier():
        adaudit(study, "dossier", "88", "--out", tmp_path / "dossier.html", "--force")
        return (tmp_path / "dossier.html").read_text("utf-8")

    lopsided = ad(20, f"{JOB} Start on Monday.", women=0, page_id="88", page_name=NAME)
    summary = adaudit(study, "run", saved(tmp_path / "more.json", as_page([lopsided]))).stdout
    assert query(study, STATUS) == [("lead",)]
    for shown in (summary, first_screen(study)):
        assert NAME not in shown
        assert re.search(r"\d leads? whose labels.*adaudit review --leads", shown)
    assert "DRAFT" in dossier().partition("</title>")[0]
    adaudit(study, "review", "--leads", "--export", tmp_path / "leads.csv")
    assert "Start on Monday" in (tmp_path / "leads.csv").read_text("utf-8-sig")

    with chat_endpoint() as endpoint:
        address = {"http://127.0.0.1:8080/v1": endpoint.url}
        assert "4 texts would go" in adaudit(study, *example_arguments("your-model --dry-run", address)).stderr
        assert endpoint.ads == []
        arguments = example_arguments("adaudit label --url http://127.0.0.1:8080/v1 --model your-model", address)
        assert "Recorded 4 labels, and 0 bad answers" in adaudit(study, *arguments).stderr
    assert (query(study, SOURCE), query(study, STATUS)) == ([("employment", "llm", None)], [("lead",)])
    assert PIZZA not in [sent["text"] for sent in endpoint.ads]
    answers = query(study, example("where label_source = 'llm'"))
    assert [(label, gloss) for label, _, _, gloss in answers] == [("employment", "An offer.")] * 4

    labels = saved(
        tmp_path / "labels.csv", example("ad_id,label", {"1234567890123456,housing": "20,employment"}).encode()
    )
    assert "--by person" in adaudit(study, "review", "--import", labels).stderr
    assert (query(study, SOURCE), query(study, STATUS)) == ([("employment", "imported", None)], [("lead",)])

    by_person = example_arguments("--import labels.csv --by person", {"labels.csv": labels})
    summary = adaudit(study, *by_person, "--reviewer", "ana").stdout
    assert (query(study, SOURCE), query(study, STATUS)) == ([("employment", "person", "ana")], [("confirmed",)])
    assert NAME in summary and NAME in first_screen(study)
    assert "DRAFT" not in dossier().partition("</title>")[0]


def test_a_dismissal_a_dispute_and_a_failed_sample_reach_every_output(study, tmp_path):
    """In two builds: the first gives the leads, and the second has all three."""
    for_men = [
        ad(n, f"{JOB} Shift {n}.", women=0, page_id=str(n), page_name=f"Example {n}", categories=["EMPLOYMENT"])
        for n in (88, 89)
    ]
    wrong = [ad(n, f"{LOAN} Offer {n}.", women=0, page_id="90") for n in range(90, 96)]
    adaudit(study, "run", saved(tmp_path / "more.json", as_page([*for_men, *wrong])))
    [(dismissed,)] = query(study, "select min(finding_id) from findings where page_id = '88'")
    assert query(study, "select distinct status from findings where page_id = '89'") == [("confirmed",)]

    sample = open_sample(study, 100, 0)
    blind = [item for item in unlabelled_items(study, sample) if LOAN in item.text]
    record_corrections(study, [item.corrected("other", (), sample["sample_id"]) for item in blind], "ana", "person")
    for reviewer, label in (("ben", "other"), ("ana", "employment")):
        Session(study, ad_queue(study, ["89"]), reviewer, "").save(0, label, ())
    note = "<b>A lawful exception</b>"
    summary = adaudit(study, "review", "--dismiss", dismissed.lower(), "--note", note, "--reviewer", "ana").stdout

    failed = "A blind sample failed: a person agreed with 0 of 7 credit labels."
    report = study.report.read_text("utf-8")
    assert summary.startswith(failed) and report.index(failed) < report.index("<header>")
    assert "among them 7 of the" in first_screen(study)
    assert re.search(r">0</span> of <span[^>]*predicted_ads[^>]*>7<", report)
    assert query(study, "select distinct status from findings where page_id = '89'") == [("lead",)]
    for shown in (summary, first_screen(study)):
        assert "ana and ben agreed on 0 of 1 text" in shown and "; 1 dismissed" in shown
    assert "ana and ben agreed on 0 of 1 text" in adaudit(study, "review", "--agreement").stdout
    assert query(study, "select arg_max(finding_id, rank), count_if(is_dismissed) from findings") == [(dismissed, 1)]
    assert f"{dismissed} was dismissed by ana: {note}" in summary
    for page in (report, advertiser_dossier(study, "88")):
        assert "data-status>Dismissed<" in page and html.escape(note) in page and note not in page


def test_an_interrupted_reading_keeps_its_answers(study):
    def interrupting(ad):
        if len(endpoint.ads) == 3:
            os.kill(os.getpid(), signal.SIGTERM)
        return answer(ad)

    with chat_endpoint(interrupting) as endpoint:
        said = adaudit(study, "label", "--url", endpoint.url, "--model", "tiny", exit_code=1).stderr
        assert "Recorded 2 labels" in said and "Run the same command" in said
        assert (
            "1 text would go" in adaudit(study, "label", "--url", endpoint.url, "--model", "tiny", "--dry-run").stderr
        )


def test_the_demo_shows_both_kinds(demo):
    assert query(demo, "select distinct status from findings order by 1") == [("confirmed",), ("lead",)]


def test_unread_ads_are_counted_and_no_class_is_said_to_be_absent(new_study, tmp_path):
    foreign = [ad(n, f"低金利のローンをご紹介します。第{n}号", categories=["CREDIT"]) for n in range(1, 4)]
    summary = adaudit(new_study, "run", saved(tmp_path / "ads.json", as_page([*foreign, ad(9, PIZZA)]))).stdout
    for shown in (summary, new_study.report.read_text("utf-8")):
        assert "ads were found" not in shown
        assert "3 of 4 ads could not be read: 3 in a language that the model does not read." in shown
        assert "No ad is labelled credit, though 3 were declared in that category." in shown
    assert "3 of 4 ads could not be read" in first_screen(new_study)
