"""The report's ad browser, on a page that has room for only some of a study's ads."""

import csv
import io
import json
import shlex

import duckdb
import pytest
from axe_playwright_python.sync_playwright import Axe

from audit_pipeline.publish.report import compose, explorer
from tests.support import adaudit, copy_of, query
from tests.system.pages import go, overflow, settle, visit

TEXTS = {
    "rent": "Flats to RENT, today.",
    "current": "Our current offer for parents: a team, young at heart",
    "team": "Join our young\n– team! Nurses and LKW-Fahrer, C++ or 𝐁𝐎𝐋𝐃 Brand™",
    "flat": "Pronájem: byt v Łodzi, Hauptstraße, Bus\u00adfahrer",
    "to be": "Chcete by\u0301t ŘIDIČ?",
    "greek": "ΖΗΤΕΙΤΑΙ ΟΔΗΓΟΣ",
    "mine": "мой дом, всё",
    "mine too": "мои дома",
    "arabic": "مَطلوب سائق 🚚",
    "chinese": "招聘卡车司机10名",
    "gas": "ガス会社のドライバー",
    "thai": "รับสมัครพนักงานขับรถ",
    "work": "काम चाहिए",
    "long": "filler " * 200 + "beyond",
}
SEARCHES = {
    "rent": ["rent"],
    "*rent*": ["current", "rent"],
    "young team": ["current", "team"],
    '"young team"': ["team"],
    "„young team“ nurses": ["team"],
    '"young te': [],
    '"team young': ["current"],
    "nurse": [],
    "nurs*": ["team"],
    "fahrer": ["team"],
    "*fahrer": ["flat", "team"],
    "c++ bold brand": ["team"],
    "(rent[": ["rent"],
    "lodzi hauptstrasse busfahrer": ["flat"],
    "byt": ["flat", "to be"],
    "ridic": ["to be"],
    "οδηγός": ["greek"],
    "МОЙ все": ["mine"],
    "мои": ["mine too"],
    "مطلوب": ["arabic"],
    "🚚": ["arabic"],
    "司机": ["chinese"],
    "机司": [],
    "ドライバー": ["gas"],
    "カス": [],
    "พนักงาน": ["thai"],
    "काम": ["work"],
    "कम": [],
    "filler": ["long"],
    "filler table": [],
    '"today quiet"': [],
}
TYPE_EACH = """(box, searches) => searches.map(words => {
    box.value = words;
    box.dispatchEvent(new Event("input", {bubbles: true}));
    return [words, [...document.querySelectorAll("#ad-list .ad")].map(ad => ad.dataset.ad)];
})"""
AWKWARD = '-O\'Hara "$(echo x)" `y` %z% & </script>é'
ABSENT = {"777": "Žlutý Absent Bakery", AWKWARD: "Absent with an odd id", None: f"Absent {AWKWARD}"}


@pytest.fixture(scope="module")
def crowded(demo, tmp_path_factory):
    """The demo, with the texts above on some ordinary ads, and others given to absent advertisers."""
    study = copy_of(demo, tmp_path_factory.mktemp("crowded") / "study")
    ids = [ad_id for (ad_id,) in query(study, "select ad_id from ad_labels where label = 'other' order by ad_id")]
    keys = dict(zip(ids, TEXTS, strict=False))
    change = "update ads set page_id = ?, page_name = ?, text = ?, link_title = null where ad_id = ?"
    with duckdb.connect(study.database) as database:
        for ad_id, key in [*keys.items(), (ids[-7], "rent")]:
            database.execute(change, ["555", "Quiet Tester", TEXTS[key], ad_id])
        for ad_id, (page_id, name) in zip(ids[-6:], [*ABSENT.items()] * 2, strict=True):
            database.execute(change, [page_id, name, "Bread", ad_id])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(explorer, "_BY_IMPORTANCE", f"FROM ({explorer._BY_IMPORTANCE}) WHERE ad_id NOT IN {ids[-7:]}")
        compose.write_report(study, study.report)
    return study, keys


@pytest.fixture(params=["desktop", "phone"])
def opened(crowded, page, request):
    faults = visit(page, crowded[0].report, request.param)
    go(page, "#ads?")
    yield page
    assert (overflow(page), faults) == (0, [])


def shown(page):
    return page.eval_on_selector_all("#ad-list .ad", "ads => ads.map(ad => ad.dataset.ad)")


def test_search_finds_whole_words_and_phrases_in_any_script(crowded, opened):
    def found(words):
        opened.fill("[name=search]", words)
        return sorted(crowded[1][ad_id] for ad_id in shown(opened))

    opened.fill("[name=name]", "quiet test")
    assert found("rent") == ["rent"]
    typed = opened.eval_on_selector("[name=search]", TYPE_EACH, list(SEARCHES))
    assert {words: sorted(map(crowded[1].get, ads)) for words, ads in typed} == SEARCHES
    opened.check("[name=accents]")
    assert [found(words) for words in ("byt", "BÝT", "ridic")] == [["flat"], ["to be"], []]


def test_every_advertiser_is_listed_and_one_without_ads_here_has_a_command_that_works(crowded, opened):
    study = crowded[0]
    ((advertisers,),) = query(study, "select count(distinct coalesce(page_id, page_name)) from ads")
    assert opened.inner_text("#advertiser-status") == f"{advertisers:,} advertisers, the first 12 shown."
    opened.click("#advertiser-more")
    assert opened.locator("#advertisers tbody tr").count() == 62
    opened.fill("#advertiser-search", "zluty")
    assert opened.inner_text("#advertisers tbody th") == "Žlutý Absent Bakery (no ad on this page)"
    opened.click("#advertisers tbody a")
    settle(opened)
    assert "This page holds none of its 2 ads." in opened.inner_text("#ad-scope")
    assert (shown(opened), opened.inner_text("#ad-scope code")) == ([], "adaudit dossier 777 --ads 2")

    for name in list(ABSENT.values())[1:]:
        go(opened, "#ads?search=absent")
        opened.locator("#ad-choices").get_by_text(name, exact=True).click()
        settle(opened)
        command = opened.inner_text("#ad-scope code")
        assert not set(command) & set("$`%&!\\<>") and command.count('"') == 2
        rows = list(csv.DictReader(io.StringIO(adaudit(study, *shlex.split(command)[1:]).stdout)))
        assert [row["page_name"] for row in rows] == [name, name]

    opened.fill("[name=name]", "absent")
    assert opened.inner_text("#ad-scope").startswith("3 advertisers match. This page holds 0 of their 6 ads.")
    assert Axe().run(opened, context="#ads").response["violations"] == []
    opened.fill("[name=name]", "555")
    assert f"This page holds {len(TEXTS)} of its {len(TEXTS) + 1} ads." in opened.inner_text("#ad-scope")
    opened.fill("[name=name]", "nobody at all")
    assert (shown(opened), opened.inner_text("#ad-scope")) == ([], "No advertiser in this study matches.")


def test_a_selection_has_a_link_that_lives_beside_the_pages_other_fragments(crowded, opened):
    go(opened, "#ads?advertiser=555")
    opened.fill("[name=search]", '"young team" & c++')
    opened.select_option("[name=label]", "Other")
    opened.select_option("[name=order]", "newest")
    opened.check("[name=accents]")
    link, selected = opened.evaluate("document.getElementById('ad-link').href"), shown(opened)
    assert link == opened.evaluate("location.href") and "#ads?advertiser=555&search=" in link
    assert [crowded[1][ad_id] for ad_id in selected] == ["team"]

    opened.goto("about:blank")
    opened.goto(link)
    settle(opened)
    typed = [opened.input_value(f"[name={name}]") for name in ("search", "name", "label", "order")]
    assert (typed, shown(opened)) == (['"young team" & c++', "Quiet Tester", "Other", "newest"], selected)
    assert opened.is_checked("[name=accents]")
    assert 0 <= opened.locator("#ad-browser").bounding_box()["y"] < 400

    go(opened, "#methods")
    assert (opened.evaluate("location.hash"), shown(opened)) == ("#methods", selected)
    opened.go_back()
    opened.click("#ad-all")
    settle(opened)
    assert (len(shown(opened)), opened.input_value("[name=search]")) == (10, "")
    opened.go_back()
    settle(opened)
    assert shown(opened) == selected

    go(opened, "#ads?finding=__proto__&order=constructor&only=%&label=<img>")
    assert (shown(opened), "does not list the finding" in opened.inner_text("#ad-scope")) == ([], True)


def test_a_findings_link_gives_its_ads_and_so_does_its_command(crowded, opened):
    small = "select finding_id, ad_ids from findings where page_id not null and ads <= 10 order by rank limit 1"
    ((finding_id, ad_ids),) = query(crowded[0], small)
    go(opened, f"#ads?finding={finding_id}")
    printed = adaudit(crowded[0], *shlex.split(opened.inner_text("#ad-scope code"))[1:]).stdout
    assert (
        sorted(shown(opened)) == sorted(row["ad_id"] for row in csv.DictReader(io.StringIO(printed))) == sorted(ad_ids)
    )


def test_the_list_of_advertisers_is_bounded_and_says_what_it_leaves_out(demo, page, monkeypatch, tmp_path):
    monkeypatch.setattr(explorer, "MOST_ADVERTISER_BYTES", 2_000)
    compose.write_report(demo, tmp_path / "index.html")
    visit(page, tmp_path / "index.html")
    listed = json.loads(page.text_content("#ad-data"))["advertisers"]
    assert 1_500 < len(json.dumps(listed, separators=(",", ":"))) < 2_000 + len(listed) + 2
    ((advertisers,),) = query(demo, "select count(distinct page_id) from ads")
    go(page, "#ads?name=nobody")
    assert f"leaves out {advertisers - len(listed):,} advertisers" in page.inner_text("#ad-scope")
