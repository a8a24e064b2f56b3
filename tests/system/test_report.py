from audit_pipeline.wording import percent
from tests.records import ad, as_page
from tests.support import adaudit, query, saved

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_page_is_self_contained_and_shows_the_databases_figures(study, tmp_path, page):
    adaudit(study, "run", saved(tmp_path / f"{MARKUP}.json", as_page([ad(6, MARKUP, page_name=MARKUP)])))
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(study.report.as_uri())

    classes = query(study, "select label, ads, female_share from class_skew")
    for label, ads, share in classes:
        row = page.locator(f"[data-label={label}]")
        assert row.locator("[data-ads]").inner_text() == str(ads)
        assert row.locator("[data-female-share]").inner_text() == percent(share)
    assert page.locator("figure svg").count() == len(classes)
    assert f"{MARKUP}.json" in page.locator("main").text_content()
    assert page.locator("img").count() == 0
    assert (len(requests), errors) == (1, [])

    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
