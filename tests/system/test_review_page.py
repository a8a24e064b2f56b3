"""The review page in Chromium."""

import signal
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from audit_pipeline.review.app import review_app
from audit_pipeline.review.queue import review_queue
from audit_pipeline.review.session import Session
from tests.support import query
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
    session = Session(with_ads(new_study, ads), review_queue(new_study), "ana", "Queue")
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
    shows(page, place="4 of 4", tally="3 labelled by ana")
    assert recorded(new_study, "ad_id label subclasses is_current") == [
        ("1", "other", [], True),
        ("3", "credit", ["mortgage"], False),
        ("4", "employment", ["transportation_and_material_moving"], True),
        ("3", "credit", ["auto_loan", "insurance"], True),
    ]
    assert errors == []
    assert [url for url in requests if not url.startswith(f"{address}/")] == []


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


@pytest.mark.parametrize("ending", ["q", signal.SIGTERM, signal.SIGINT])
def test_the_command_serves_a_blind_sample_and_rebuilds_when_it_ends(page, study, ending):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--study", str(study.root), "--sample", "10", "--reviewer", "ana", "--port", str(port)]
    command = [sys.executable, "-m", "audit_pipeline", "review", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().strip())
            shows(page, place="1 of 4", blind="hidden")
            expect(page.locator("#hints:visible, #accept:visible, #library:visible")).to_have_count(0)
            text = page.inner_text("#text")
            press(page, "Enter p", place="2 of 4")
            press(page, "q", end_title="Finished") if ending == "q" else server.send_signal(ending)
            assert server.wait(240) == 0
        finally:
            server.kill()
    corrected = "SELECT DISTINCT text, label FROM ads JOIN ad_labels USING (ad_id) WHERE reviewer = 'ana'"
    assert query(study, corrected) == [(text, "political")]
    assert query(study, "SELECT count(sample_id) FROM corrections") == [(1,)]
