"""The report as a reader meets it: its main page, menu, choice of country and saved charts."""

import re
import struct
from xml.etree import ElementTree

import pytest

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.publish.report import compose
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import percent
from tests.conftest import made_once
from tests.histories import UNCHECKED, add_file, build
from tests.pipeline.evidence.support import edit_database
from tests.records import PIZZA, ad, counts
from tests.support import SHARED, adaudit, copy_of, needs_shared, query
from tests.system.pages import checked_figures, go, overflow, spilling, unfold, visit

SCREENS = pytest.mark.parametrize("view", ["desktop", "phone"])
JOBS = {"mechanic": (200, 60), "cook": (500, 45), "receptionist": (800, 30)}
"""Of a thousand people reached, the women; and the pay, in thousands."""


def open_ad(ad_id, text, page, women, country, **fields):
    reached = counts(country, b25_34=(2 * women + 7 * (ad_id % 9), 2000 - 2 * women), b55_64=(women, 1000 - women))
    facts = {"age_country_gender_reach_breakdown": reached, "target_gender": "All", "target_ages": ["18", "65"]}
    return ad(ad_id, text, page_id=str(page), page_name=f"Example Firm {page}", **facts | fields)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """Model-written ads. Jobs divide by gender in the Netherlands, and all go to men in Germany."""

    def make(study):
        ads, offer = [], "{} is hiring a {}. Full time, permanent contract, €{},000 a year. Apply now."
        for first, country, pages in ((100, "NL", 13), (200, "DE", 11)):
            for page in range(first, first + pages):
                paid = {"beneficiary_payers": [{"payer": "Example Holding", "beneficiary": "Example Holding"}]}
                more = {"categories": ["EMPLOYMENT"], **(paid if page in (100, 101) else {})}
                for n, (title, (women, pay)) in enumerate(JOBS.items()):
                    text, women = offer.format(f"Example Firm {page}", title, pay), women if country == "NL" else 250
                    ads.append(open_ad(10 * page + n, text, page, women, country, **more))
                ads.append(open_ad(10 * page + 5, PIZZA, page + 50, 500, country))
        text = offer.format("Our depot", "truck driver", 40)
        ads.append(open_ad(9001, text, 901, 0, "DE", target_gender="Men", categories=["EMPLOYMENT"]))
        ads.append(open_ad(9002, f"{text} Start today.", 902, 400, "NL", target_gender="Men", categories=[]))
        add_file(study, ads)
        study.config.write_text(study.config.read_text() + "\n[topics.kitchens]\nterms = ['cook', 'pizza']\n")
        build(study, UNCHECKED | {"report": STEPS["report"]})

    return made_once(tmp_path_factory, "jobs-report", make)


def seen(page, selector):
    return page.locator(f"{selector} >> visible=true").all_inner_texts()


def top(locator):
    return locator.first.bounding_box()["y"]


def printed_pages(page):
    return page.pdf(format="A4").count(b"/Type /Page\n")


def save(chart, form):
    with chart.page.expect_download() as download:
        chart.get_by_role("button", name=f"Save this chart as {form}").click()
    assert download.value.suggested_filename.endswith(f".{form.lower()}")
    return download.value.path().read_bytes()


@SCREENS
def test_a_finding_opens_with_a_headline_and_the_ad_on_a_first_screen_that_says_how_sure_it_is(demo, page, view):
    visit(page, demo.report, view)
    for part in (".synthetic", "nav", "#verdict", "#how-sure", "#checked", "#headlines .headline"):
        box = page.locator(part).first.bounding_box()
        assert box["y"] + box["height"] < 800, part
    assert "checked none of the" in page.inner_text("#checked")
    assert page.get_by_text("This shows who was shown an ad.").is_visible() == (view == "desktop")
    ((confirmed,),) = query(demo, "select count(*) from findings where status = 'confirmed'")
    assert page.inner_text("#verdict").startswith(f"{confirmed} confirmed findings")
    assert seen(page, "#headlines [data-status]") == ["Confirmed"] * 3

    go(page, "#page-findings")
    (finding_id, ad_ids), *_ = query(demo, "select finding_id, ad_ids from findings where kind = 'gender_targeted'")
    finding = page.locator(f"#finding-{finding_id}")
    places = [top(finding.locator(part)) for part in (".headline", ".copy", ".sentence", "dl")]
    assert places == sorted(places) and top(finding.locator(".audience")) < places[2]
    ((text, women),) = query(
        demo,
        "select text, female_share from ads join ad_audiences using (ad_id) "
        f"where ad_id in {tuple(ad_ids)} order by ad_audiences.reach desc limit 1",
    )
    ((usual,),) = query(
        demo,
        "select baseline_share from comparisons where level = 'class' and label = 'employment' and ad_set = 'open' "
        "and baseline = 'control' and audience_group = 'female'",
    )
    assert finding.locator(".copy").first.inner_text() == text
    assert finding.locator(".genders b").all_inner_texts() == [f"{percent(women)} women", f"{percent(usual)} women"]
    assert all(10 <= len(line.split()) <= 28 for line in seen(page, ".headline"))


@SCREENS
def test_leads_stand_apart_and_are_named_only_past_the_main_page(demo, page, view):
    faults = visit(page, demo.report, view)
    (finding_id, name), *_ = query(
        demo, "select finding_id, page_name from findings where status = 'lead' order by rank"
    )
    lead = page.locator(".leads li").first
    assert re.match(
        f"(?s)Unconfirmed: .* from one advertiser .*adaudit review --finding {finding_id}", lead.inner_text()
    )
    assert name not in page.inner_html("#page-summary")
    lead.get_by_role("link", name="See the ad").click()
    shown = page.locator(f"#leads #finding-{finding_id}")
    shown.wait_for()
    assert 0 <= top(shown) < 400 and f"“{name}”" in shown.inner_text()
    assert set(seen(page, "#findings [data-status]")) == {"Confirmed"}
    assert set(seen(page, "#leads [data-status]")) == {"Lead"}
    page.go_back()
    lead.wait_for()
    assert 0 <= top(lead) < 800 and faults == []


@SCREENS
def test_the_first_chart_is_the_occupations_for_the_country_that_the_reader_chooses(jobs, page, view):
    visit(page, jobs.report, view)
    chart = page.locator(".chart.wide >> visible=true").first
    assert "job ads in the Netherlands, by occupation" in chart.locator("figcaption").inner_text()
    names = [name for name in chart.locator(".plot > div > :first-child b").all_inner_texts() if name.lower() in JOBS]
    assert names == ["Mechanic", "Cook", "Receptionist"]
    dots = chart.locator(".plot .dot").evaluate_all("dots => dots.map(dot => dot.getBoundingClientRect().x)")
    assert dots == sorted(dots)
    assert chart.locator(".plot .tick").count() == chart.locator(".plot .diamond").count() == len(dots)
    assert "takes the workforce figure of its whole ISCO-08 sub-major group" in chart.inner_text()
    measured = "select estimate from job_measures where country = 'NL' and ad_set = 'open' and measure = '{}'"
    ((slope,),), ((index,),) = (query(jobs, measured.format(name)) for name in ("workforce_slope", "segregation_index"))
    assert chart.locator(".big").all_inner_texts() == [f"{slope:.2f}", percent(index)]

    for country, name, other in (("DE", "Germany", "Netherlands"), ("NL", "Netherlands", "Germany")):
        page.select_option("#country", country)
        for part in ("summary", "findings", "jobs", "audiences"):
            go(page, f"#page-{part}")
            said = seen(page, ":is(.finding .kicker, figcaption, .leads li)")
            assert name.lower() in str(said).lower() and other.lower() not in str(said).lower(), part
    go(page, "#finding-" + query(jobs, "select finding_id from findings where page_id = '901'")[0][0])
    assert "Despite its setting, this ad also reached women." in page.inner_text(".finding[data-page='902']")
    assert page.locator(".finding[data-page='901']").first.is_visible() and page.input_value("#country") == "all"
    go(page, "#page-paper")
    assert not page.is_visible("#country")


@SCREENS
def test_the_rest_is_one_click_away_and_what_is_empty_is_left_out(jobs, page, view):
    faults = visit(page, jobs.report, view)
    expected = {
        "Findings": ["How often ads were not declared", "same advertisers’ receptionist ads", "[advertiser] is hiring"],
        "Jobs": ["One advertiser, two occupations", "Mechanic and receptionist", "for each doubling of pay"],
        "Topics": ["Kitchens, among employment ads", "Kitchens, among other ads", "Gender and age together"],
        "Audiences": ["Germany and Netherlands", "The gaps differ"],
        "Data and methods": ["“Example Holding”", "Example Firm 100; Example Firm 101"],
        "Ads": ["Advertisers and their ads"],
    }
    for title, words in expected.items():
        page.locator("nav").get_by_role("link", name=title, exact=True).click()
        page.locator(f"nav [aria-current]:text-is('{title}')").wait_for()
        (text,) = seen(page, ".view")
        assert [word for word in words if word not in text] == []
        assert (overflow(page), spilling(page)) == (0, [])
    assert "Paired ads" not in seen(page, "nav a")
    unfold(page)
    assert not {"Over time", "Before and after", "Collection coverage", "Dismissed"} & set(seen(page, ":is(h2, h3)"))
    assert checked_figures(page, jobs) >= {"job_measures", "country_differences", "undeclared_rates", "ad_audiences"}
    assert faults == []


def test_a_chart_is_saved_alike_on_any_screen_with_its_title_source_and_date(demo, page):
    ((first, last),) = query(demo, "select min(started_at)::date, max(started_at)::date from ads")
    saved = []
    for view in ("desktop", "phone"):
        faults = visit(page, demo.report, view)
        chart = page.locator("[data-chart=occupations]").first
        saved.append(save(chart, "SVG"))
    drawing = ElementTree.fromstring(saved[0])
    said = " ".join(text.text for text in drawing.findall("{*}text"))
    figures = chart.locator("[data-figure]").all_inner_texts()
    parts = ("Synthetic data", "job ads in Ireland, by occupation", "Source: ", f"{first} to {last}", *figures)
    assert [part for part in parts if part not in said] == [] and saved[0] == saved[1]
    assert {node.tag.partition("}")[2] for node in drawing} <= {"title", "rect", "path", "text"}
    picture = save(chart, "PNG")
    assert struct.unpack(">II", picture[16:24]) == tuple(2 * int(drawing.get(side)) for side in ("width", "height"))
    assert len(picture) > 30_000

    unfold(page)
    assert page.locator("figure.chart .save").count() == page.locator("figure.chart").count()
    assert page.locator(":is(.plot, .grid, .bars, .ages, svg.marks):not(figure.chart *)").count() == 0
    assert ElementTree.fromstring(save(page.locator("#further .chart").first, "SVG")).find("{*}svg") is not None
    assert faults == []


@SCREENS
def test_a_failed_sample_comes_first_on_every_page_and_on_a_saved_chart(jobs, page, view, tmp_path_factory):
    def make(study):
        copy_of(jobs, study.root)
        failed = "label = 'credit', slice = 'all', is_failed = true, correct_ads = 0, predicted_ads = 7"
        edit_database(study, f"UPDATE label_errors SET {failed}")
        compose.write_report(study, study.report)

    visit(page, made_once(tmp_path_factory, "failed-report", make).report, view)
    for part in ("#page-summary", "#page-jobs"):
        go(page, part)
        assert page.inner_text("body").startswith("A blind sample failed: a person agreed with 0 of 7 credit labels.")
    drawn = save(page.locator("#jobs .chart").first, "SVG")
    assert b"A blind sample failed" in drawn and b"Source: Meta Ad Library." in drawn and b"Synthetic" not in drawn


def test_the_main_page_prints_short_and_with_its_caveats(demo, page):
    visit(page, demo.report, "print")
    assert page.locator("#headlines .sentence").first.is_visible()
    assert (main := printed_pages(page)) <= 5
    go(page, "#page-findings")
    assert printed_pages(page) > main


@needs_shared
def test_the_main_page_of_a_real_export_prints_on_five_pages(page, tmp_path):
    study = Study.at(tmp_path / "study")
    adaudit(study, "run", SHARED / "exports" / "json-arrays-cz")
    faults = visit(page, study.report, "print")
    assert printed_pages(page) <= 5 and faults == []
    names = [name for (name,) in query(study, "select page_name from findings where status = 'lead'") if name]
    assert names and [name for name in names if name in page.text_content("#page-summary")] == []
