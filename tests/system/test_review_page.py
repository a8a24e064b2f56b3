"""The review page in Chromium."""

import shlex
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from audit_pipeline.publish.query import open_database
from audit_pipeline.review.app import review_app
from audit_pipeline.review.queue import doubt_queue, lead_queue
from audit_pipeline.review.session import Session
from audit_pipeline.skew.findings.kinds import ACROSS_ADVERTISERS
from audit_pipeline.skew.robustness.samples import reviewed_samples
from audit_pipeline.storage.ledger import read_ledger
from tests.support import copy_of, query
from tests.unit.test_review import doubtful_ad, hosting, labelled_ad, recorded, with_ads

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> & <b>more</b>'


@pytest.fixture
def address(new_study):
    ads = [
        *(doubtful_ad(n, MARKUP, 0.5, page_name=MARKUP, link_title=MARKUP, reason=MARKUP) for n in (1, 2)),
        labelled_ad(3, "Loan", "credit", confidence=0.61, subclasses=["mortgage"], declared_categories=["credit"]),
        labelled_ad(4, "مطلوب سائق", "employment", confidence=0.7, is_synthetic=True, library_url=None),
        labelled_ad(5, "Flat", "housing", confidence=0.8),
    ]
    session = Session(with_ads(new_study, ads), doubt_queue(new_study), "ana", "Queue")
    with hosting(lambda port: review_app(session, port, lambda: None)) as address:
        yield address


def shows(page, **texts):
    for name, text in texts.items():
        expect(page.locator(f"#{name.replace('_', '-')}:visible")).to_contain_text(text, timeout=30_000)


def press(page, keys, **texts):
    for key in keys.split():
        page.keyboard.press(key)
    shows(page, **texts)


def test_labelling_by_keyboard(page, address, new_study):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address)
    shows(page, text=MARKUP, page_name=MARKUP, link_title=MARKUP, reason=MARKUP, sharing="2 ads share")
    shows(page, label="unclear", suggested="housing", doubtful="Doubtful", proposal="Accept housing")
    assert page.locator("#item img, #item script, #item b").count() == 0
    assert page.title() == "adaudit review"
    press(page, "Control+c o", place="2 of 4", status="Saved number 1 as other, for 2 ads.")
    shows(page, label="credit (mortgage)", confidence="61%", declared="credit")
    assert page.get_attribute("#library", "href") == "https://www.facebook.com/ads/library/?id=3"
    press(page, "Enter", place="3 of 4", synthetic="Synthetic")
    expect(page.locator("#text")).to_have_css("direction", "rtl")
    press(page, "Shift+H a Escape Shift+E a v Enter", place="4 of 4")
    press(page, "s", end_text="You labelled 3 texts and left 1.")
    for place in (4, 3, 2):
        press(page, "ArrowLeft", place=f"{place} of 4")
    shows(page, saved="You said credit (mortgage)")
    press(page, "Shift+C a b i Enter", place="3 of 4")
    page.reload()
    shows(page, place="3 of 4", tally="3 labelled by ana")
    press(page, "b", place="2 of 4")
    assert recorded(new_study, "ad_id label subclasses is_current") == [
        ("1", "other", [], True),
        ("3", "credit", ["mortgage"], False),
        ("4", "employment", ["transportation_and_material_moving"], True),
        ("3", "credit", ["auto_loan", "insurance"], True),
    ]
    assert errors == []
    assert [url for url in requests if not url.startswith(f"{address}/")] == []


@pytest.fixture
def with_leads(new_study):
    long = "\n".join(f"Line {n}" for n in range(200))
    ads = [*(labelled_ad(n, f"Job {n}\n{long}", "employment") for n in (1, 2, 3)), labelled_ad(4, "Skanūs ledai")]
    glosses = [{"text_sha256": ads[3]["text_sha256"], "correction_number": 1, "gloss": MARKUP}]
    study = with_ads(new_study, ads, [["1", "2"], ["3"]], glosses)
    with hosting(lambda port: review_app(Session(study, lead_queue(study), "ana", "Leads"), port, lambda: None)) as at:
        yield at


def test_a_double_click_labels_one_ad(page, with_leads, new_study):
    page.goto(with_leads)
    shows(page, place="1 of 3")
    page.hover("button[data-key=e]")
    for count in (1, 2):  # The next ad has come by the second click, as it does for a person's double click.
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        shows(page, place="2 of 3")
    press(page, "s", place="3 of 3")
    assert recorded(new_study) == [("1", "employment")]


@pytest.mark.parametrize("width", [1500, 390])
def test_the_next_ad_opens_at_its_top(page, with_leads, width):
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(with_leads)
    shows(page, place="1 of 3")
    scrolled = "document.getElementById('text').scrollTop + scrollY"
    page.evaluate("document.getElementById('text').scrollTop = 900; scrollTo(0, 900)")
    assert page.evaluate(scrolled) >= 900
    expect(page.locator("button[data-key=e]")).to_be_in_viewport()
    press(page, "e", place="2 of 3")
    assert (page.evaluate(scrolled), page.evaluate("document.documentElement.scrollWidth")) == (0, width)
    press(page, "Shift+E", picker_title="job family")
    expect(page.locator("#picker [data-key=enter]")).to_be_in_viewport()


def test_leads_count_down_and_can_be_dismissed(page, with_leads, new_study):
    page.goto(with_leads)
    shows(page, own_leads="2 checks left until it is confirmed or gone", leads_title="2 leads still open")
    assert "Only the young" not in page.inner_text("body")
    press(page, "e", own_leads="1 check left")
    press(page, "e", status="Lead 1: confirmed.", place="3 of 3")
    press(page, "d", sentence="Only the young saw it.")
    page.keyboard.type("A legal minimum <b>age</b>")
    press(page, "Enter", own_leads="dismissed: A legal minimum <b>age</b>", leads_title="0 leads")
    page.click("#own-leads button")
    shows(page, own_leads="1 check left")
    press(page, "o", status="Lead 2: gone.")
    kinds = [entry["kind"] for entry in read_ledger(new_study)]
    assert kinds == ["correction", "correction", "dismissal", "dismissal_undone", "correction"]


def test_a_search_reaches_any_ad_and_an_earlier_label_and_leads_back(page, with_leads, new_study):
    page.goto(with_leads)
    shows(page, place="1 of 3")
    press(page, "e", place="2 of 3")
    page.keyboard.press("/")
    page.keyboard.type("LEDAI skanus")
    press(page, "Enter", results="Skanūs ledai")
    press(page, "h Enter", place="From your search", gloss=MARKUP)
    page.reload()
    shows(page, text="Skanūs ledai")
    press(page, "c", place="2 of 3")
    press(page, "m", results="You said employment")
    press(page, "Tab Enter", saved="You said employment")
    press(page, "p", place="2 of 3")
    assert recorded(new_study) == [("1", "employment"), ("4", "credit"), ("1", "political")]


def test_a_failed_save_is_shown_and_can_be_repeated(page, address, new_study):
    page.goto(address)
    shows(page, place="1 of 4")
    new_study.ledger.write_text("damaged\n")
    press(page, "h", status="Not saved.", place="1 of 4")
    shows(page, status="ledger.jsonl, line 1")
    new_study.ledger.unlink()
    page.click("button[data-key=h]")
    shows(page, status="Saved number 1 as housing", place="2 of 4")
    press(page, "Enter", place="3 of 4")
    assert recorded(new_study) == [("1", "housing"), ("3", "credit")]


def test_another_site_cannot_write_even_with_the_secret(page, address, new_study):
    page.goto(address)
    secret = page.get_attribute("meta[name=review-secret]", "content")
    target = f"{address}/api/items/0"
    other_site = HTMLResponse(
        f"""<iframe src="{address}"></iframe><form method=post enctype=text/plain action="{target}">
        <input name='{{"label": "other", "label": "' value='other"}}'><button>Send</button></form>"""
    )
    attempts = """([target, secret]) => {
        const request = {method: "POST", body: '{"label": "other"}'};
        const headers = {"X-Review-Secret": secret, "Content-Type": "application/json"};
        return Promise.allSettled([
            fetch(new URL("/", target)),
            fetch(target, {...request, headers}),
            fetch(target, {...request, headers, mode: "no-cors"}),
        ]).then(results => results.map(result => result.status));
    }"""
    with hosting(lambda _: other_site) as elsewhere:
        page.goto(elsewhere)
        assert page.frames[1].locator("#keys").count() == 0
        assert page.evaluate(attempts, [target, secret]) == ["rejected"] * 3
        with page.expect_response(target) as reply:
            page.click("button")
        assert reply.value.status == 403
    assert recorded(new_study) == []


@contextmanager
def reviewing(page, study, *arguments):
    """Runs `adaudit` with these arguments, and opens the address that it prints."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--study", str(study.root), "--reviewer", "ana", "--port", str(port)]
    command = [sys.executable, "-m", "audit_pipeline", *arguments, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().strip())
            yield server
        finally:
            server.kill()


@pytest.mark.parametrize("ending", ["q", signal.SIGTERM, signal.SIGINT])
def test_the_command_serves_a_blind_sample_and_rebuilds_when_it_ends(page, study, ending):
    with reviewing(page, study, "review", "--sample", "10") as server:
        shows(page, place="1 of 4", blind="hidden")
        expect(page.locator("#hints:visible, #accept:visible, #library:visible")).to_have_count(0)
        text = page.inner_text("#text")
        press(page, "Enter p", place="2 of 4")
        press(page, "q", end_title="Finished") if ending == "q" else server.send_signal(ending)
        assert server.wait(240) == 0
    corrected = "SELECT DISTINCT text, label FROM ads JOIN ad_labels USING (ad_id) WHERE reviewer = 'ana'"
    assert query(study, corrected) == [(text, "political")]
    [(sample_id,)] = query(study, "SELECT sample_id FROM corrections")
    if ending == "q":  # A slip is put right within the sample, and still blind.
        with reviewing(page, study, "review", "--sample", "10"):
            shows(page, place="2 of 4")
            press(page, "b", text=text, saved="You said political", blind="hidden")
            press(page, "o", place="2 of 4")
        (sample,) = reviewed_samples(read_ledger(study), labels_of(study))
        assert (sample.sample_id, set(sample.reviewed["actual"])) == (sample_id, {"other"})


def labels_of(study):
    with open_database(study) as database:
        return database.sql("FROM ad_labels").pl()


def test_the_reports_command_checks_the_top_leads_first_ad_with_one_key(page, demo, tmp_path):
    study = copy_of(demo, tmp_path / "copy")
    top = f"FROM findings WHERE status = 'lead' AND kind NOT IN {ACROSS_ADVERTISERS} ORDER BY rank LIMIT 1"
    [(finding_id, label, waiting)] = query(study, f"SELECT finding_id, label, unconfirmed_ad_ids {top}")
    page.goto(study.report.as_uri())
    program, *arguments = shlex.split(page.text_content(f"#finding-{finding_id} [data-review]"))
    assert program == "adaudit"
    with reviewing(page, study, *arguments):
        shows(page, own_leads=finding_id)
        press(page, label[0], status="Saved number 1")
    ad_id, *given = recorded(study, "ad_id label label_source is_selected")[-1]
    assert ad_id in waiting and given == [label, "person", True]
