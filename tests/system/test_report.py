import re

import pytest

from audit_pipeline.wording import percent
from tests.records import JOB, PIZZA, ad, as_page, counts
from tests.support import adaudit, copy_of, query, saved
from tests.system.pages import VIEWS, checked_figures, go, overflow, serious_violations, settle, spilling, unfold, visit

MARKUP = "</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>\"'&amp;"
ARABIC = "مطلوب سائقو شاحنات للعمل بدوام كامل 🚚"
HEBREW = "הובלות כהן 24"


def shown_ads(page):
    return page.eval_on_selector_all("#ad-list .ad", "ads => ads.map(ad => ad.dataset.ad)")


def most_named(study):
    return query(study, "select page_id, page_name from findings where page_id not null order by rank limit 1")[0]


@pytest.mark.parametrize("view", VIEWS)
def test_the_report_fetches_nothing_fits_and_is_accessible(demo, page, view):
    faults = visit(page, demo.report, view)
    go(page, "#everything")
    page.evaluate("document.querySelector('.ad details').open = true")
    assert serious_violations(page) == []
    if view != "print":
        unfold(page)
    assert overflow(page) <= 0
    assert (spilling(page), faults) == ([], [])


def test_the_figures_on_the_page_are_the_databases(demo, page):
    visit(page, demo.report)
    go(page, "#everything")
    expected = {"findings", "class_skew", "class_demographics", "comparisons", "gap_split", "trends", "robustness"}
    assert checked_figures(page, demo) >= expected
    for label, ads, share in query(demo, "select label, ads, female_share from class_skew"):
        row = page.locator(f"[data-label={label}]")
        assert row.locator("[data-ads]").inner_text() == f"{ads:,}"
        assert row.locator("[data-female-share]").inner_text() == percent(share)
    for finding_id, sentence, caveat in query(demo, "select finding_id, sentence, caveat from findings"):
        assert page.locator(f"#finding-{finding_id} .sentence").text_content() == sentence
        assert caveat.replace("`", "") in page.locator(f"#finding-{finding_id}").text_content()
    checks = "select kind, label, if(is_checked, status, 'not_checked'), findings from finding_checks"
    for kind, label, status, found in query(demo, checks):
        said = f"{found} found" if status == "found" else status.replace("_", " ").capitalize()
        assert page.locator(f'[data-check="{kind} {label}"]').inner_text().startswith(said)


def test_a_finding_leads_to_its_advertiser_and_its_ads(demo, page):
    faults = visit(page, demo.report)
    unfold(page)
    ((finding_id, page_id, ad_ids),) = query(
        demo,
        "select finding_id, page_id, ad_ids from findings where page_id not null and ads <= 10 order by rank limit 1",
    )
    page.click(f"#finding-{finding_id} a[data-finding]")
    settle(page)
    assert sorted(shown_ads(page)) == sorted(ad_ids)

    card = page.locator("#ad-list .ad").first
    card.locator("summary").click()
    card.locator("table").wait_for()
    facts = "text, started_at::date::text, ads.source_sha256, female_share"
    where = f"where ad_id = '{shown_ads(page)[0]}'"
    ((*said, women),) = query(
        demo, f"select {facts} from ads join ad_labels using (ad_id) join ad_skew using (ad_id) {where}"
    )
    assert [fact for fact in (*said, f"Women {percent(women)}", "not checked") if fact not in card.inner_text()] == []
    words = re.findall("“(.+?)”", re.search("Declared as housing. Words in the ad: (.+)", card.inner_text())[1])
    assert {word in said[0] for word in words} == {True}
    for age, share in query(
        demo, f"select age, sum(share) from ad_demographics {where} and gender = 'male' group by 1"
    ):
        assert card.locator(f"tr:has(th:text-is('{age}')) td").nth(1).inner_text() == percent(share)

    go(page, "#page-findings")
    page.click(f"#finding-{finding_id} a[data-advertiser]")
    settle(page)
    ((ads,),) = query(demo, f"select count(*) from ads where page_id = '{page_id}'")
    assert page.locator("#ad-status").inner_text().startswith(f"{ads} ad")
    assert page.locator(f"#ad-findings a[data-finding='{finding_id}']").is_visible()
    assert faults == []


def test_ads_and_advertisers_can_be_searched_filtered_and_sorted(demo, page):
    visit(page, demo.report)
    go(page, "#ads")
    page.fill("[name=search]", "BALCONY")
    page.select_option("[name=label]", "Housing")
    page.select_option("[name=order]", "fewest-women")
    matching = "from ads join housing_ads h using (ad_id) where ads.text ilike '%balcony%'"
    expected = [percent(share) for (share,) in query(demo, f"select female_share {matching} order by 1")]
    assert page.locator("#ad-status").inner_text() == f"{len(expected)} ads, the first 10 shown."
    page.click("#ad-more")
    assert page.locator("#ad-list b.female").all_inner_texts() == [f"Women {share}" for share in expected[:20]]
    page.fill("[name=search]", "no such words")
    assert page.locator("#ad-status").inner_text() == "No ad on this page matches."

    page.click("#advertisers th button:text-is('Ads')")
    ((most,),) = query(demo, "select count(*) from ads group by page_id order by 1 desc limit 1")
    assert page.locator("#advertisers td").first.inner_text() == str(most)
    page.fill("#advertiser-search", most_named(demo)[1])
    assert most_named(demo)[1] in page.locator("#advertisers tbody").inner_text()


def test_without_scripts_the_findings_and_charts_remain(demo, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        visit(page, demo.report)
        assert page.locator("#headlines .headline").first.is_visible()
        assert page.locator("#against svg").first.is_visible()
        assert page.locator("#advertisers tbody tr").count() > 1
        assert not page.locator("#ad-filters").is_visible()


def test_markup_stays_text_and_other_scripts_keep_their_direction(built, tmp_path, page):
    def job(number, month, **fields):
        dates = {"ad_delivery_start_time": f"2024-{month:02}-01", "ad_delivery_stop_time": f"2024-{month:02}-05"}
        return ad(number, age_country_gender_reach_breakdown=counts(b25_34=(0, 900)), **dates | fields)

    hostile = {
        "page_id": "666",
        "page_name": MARKUP,
        "bylines": MARKUP,
        "target_gender": "Men",
        "ad_creative_link_titles": [MARKUP],
        "ad_creative_link_captions": ["javascript:alert(3)"],
        "target_locations": [{"name": MARKUP, "type": "CITY", "excluded": True}],
        "delivery_by_region": [{"region": MARKUP, "percentage": "1"}],
    }
    ads = [
        *(job(10 + month, month, text=f"{JOB} {JOB} {MARKUP}", **hostile) for month in (1, 2, 4, 6)),
        job(19, 1, page_id="20", page_name=f"Once {MARKUP}", text=PIZZA),
        job(20, 3, page_id="20", page_name=HEBREW, target_gender="Men"),
        ad(21, ARABIC),
        job(22, 3, text=PIZZA),
    ]
    study = copy_of(built, tmp_path / "study")
    with study.config.open("a", encoding="utf-8") as config:
        config.write('[analysis]\nsize_floor = 777\nevents = [{ name = "<img src=x>", date = 2024-02-15 }]\n')
        config.write('[[pairs]]\nfile = "pairs.csv"\na = "<img src=a>"\nb = "Counsel"\n')
        config.write('[[pairs]]\nfile = "pairs.csv"\na = "Counsel"\nb = "<img src=a>"\n')
    saved(study.root / "pairs.csv", b"ad,women,men\n<img src=a>,2616,2520\nCounsel,3496,3646\n")
    adaudit(study, "run", saved(tmp_path / "<img src=x onerror=alert(4)>.json", as_page(ads)))
    adaudit(study, "dossier", "666", "--out", tmp_path / "dossier.html")

    faults = visit(page, study.report)
    unfold(page)
    page.locator("#ad-list dl").first.wait_for()
    assert MARKUP in page.locator("[data-ad='11'] .copy").first.text_content()
    assert MARKUP in page.locator(".finding[data-page='666'] .sentence").first.text_content()
    page.select_option("#country", "NL")
    assert page.locator("#page-further .event").all_inner_texts() == ["Line 1, 15 February 2024: <img src=x>"]
    assert page.locator("#page-further svg").first.locator("text:text-is('1')").count() == 1
    assert "<img src=x onerror=alert(4)>.json" in page.locator("#quality").text_content()
    assert "<img src=a>: 50.9% women" in page.locator("#pairs").inner_text()
    assert page.locator("#pairs td:last-child").all_inner_texts() == [
        "Larger, by more than chance explains\nZ 2.17, p 0.030",
        "Smaller, against what was expected\nZ −2.17, p 0.985",
    ]
    assert checked_figures(page, study) >= {"paired_tests", "event_effects", "region_skew"}
    links = page.eval_on_selector_all("a:not([href^='#'])", "links => links.map(link => link.href)")
    assert "https://www.facebook.com/ads/library/?id=11" in links
    assert all(link.startswith("https://www.facebook.com/ads/library/?id=") for link in links)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)

    page.fill("#advertiser-search", "once")
    assert page.locator("#advertisers tbody th").all_text_contents() == [f"{HEBREW} also “Once {MARKUP}”"]
    page.fill("[name=search]", "شاحنات")
    assert shown_ads(page) == ["21"]
    arabic = page.locator("[data-ad='21'] .copy")
    assert (arabic.text_content(), arabic.evaluate("copy => getComputedStyle(copy).direction")) == (ARABIC, "rtl")
    assert page.locator(".finding[data-page='20'] .sentence bdi").first.text_content() == HEBREW
    page.set_viewport_size({"width": VIEWS["print"][0], "height": 800})
    page.emulate_media(media="print")
    assert (spilling(page), faults) == ([], [])

    page = page.context.new_page()
    faults = visit(page, tmp_path / "dossier.html")
    assert page.locator(".subject").text_content() == MARKUP
    assert page.locator("#settings tr:has-text('size_floor') td").last.inner_text() == "777"
    assert (page.locator("img, script").count(), faults) == (0, [])
