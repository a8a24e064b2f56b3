"""Dossiers in Chromium: on a desktop, on a phone and on paper. Most are of the demo, with its database edited."""

import html
import re
from datetime import UTC, datetime

import pytest

from audit_pipeline.errors import AuditError
from audit_pipeline.publish import dossier as dossiers
from audit_pipeline.publish.query import open_database
from audit_pipeline.publish.report.names import day_name
from audit_pipeline.publish.unnamed import open_unnamed
from audit_pipeline.skew.law import all_provisions
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.wording import percent
from tests.pipeline.evidence.support import edit_database
from tests.support import adaudit, copy_of, query
from tests.system.pages import VIEWS, checked_figures, overflow, serious_violations, spilling, visit

INSTRUCTION = re.compile(r"`|--[a-z]|adaudit [a-z]|study\.toml|[Ii]mport it|see the table")
MARKUP = "<img src=x onerror=alert(1)>"
FAILED = """
INSERT INTO label_errors BY NAME
SELECT 'S-1' AS sample_id, 'all' AS slice, 'credit' AS label, 7 AS predicted_ads, 0 AS correct_ads, true AS is_failed
"""
# Every finding is given to one page, with the longest rules and long texts, and six reviewers share the labels.
CROWDED = """
UPDATE ads SET page_id = 'crowded', page_name = repeat({word} || ' ', 90), text = repeat({word} || {gap}, 900),
    link_title = repeat({word}, 90), payer = 'Crowded Ltd', library_url = 'given'
WHERE ad_id IN (SELECT unnest(ad_ids) FROM findings WHERE NOT is_across_advertisers);
UPDATE findings SET status = 'lead', country = 'FR', rules = {rules}, caveat = repeat('A long caveat. ', 60),
    page_name = if(is_across_advertisers, NULL, repeat({word} || ' ', 90)), sentence = repeat({word} || ' ', {words});
UPDATE ad_labels SET label_source = 'person', reviewer = repeat({word}, 9) || hash(ad_id) % 6 WHERE hash(ad_id) % 7 > 0;
INSERT INTO corrections BY NAME
SELECT DISTINCT text_sha256, 'S-1' AS sample_id, reviewer, label, 'person' AS label_source, true AS is_current,
    TIMESTAMP '2026-09-23' AS corrected_at, true AS is_informed
FROM ad_labels WHERE reviewer NOT NULL;
UPDATE ad_audiences SET country = 'FR';
UPDATE api_slices SET status = 'incomplete' WHERE kind = 'control';
"""


def opened(page, tmp_path, text, view="desktop"):
    (path := tmp_path / f"{abs(hash(text))}.html").write_text(text, encoding="utf-8")
    return visit(page, path, view)


def printed_pages(page):
    """On A4 and on Letter."""
    page.emulate_media(media="print")
    return [page.pdf(format=paper).count(b"/Type /Page\n") for paper in ("A4", "Letter")]


def advertiser_with(study, status):
    return query(
        study,
        f"select page_id, min(page_name) from findings where page_id not null group by 1 "
        f"having max(status) = '{status}' order by count(*) desc, 1 limit 1",
    )[0]


def words(text):
    return " ".join(html.unescape(re.sub("<[^>]+>", "", text.partition("<main>")[2])).split())


@pytest.mark.parametrize("subject", ["advertiser", "payer", "topic", "platform"])
def test_a_dossier_is_sound_on_a_desktop_a_phone_and_paper(demo, page, tmp_path, subject):
    page_id, name = advertiser_with(demo, "confirmed")
    ((payer,),) = query(demo, f"select min(payer) from ads where page_id = '{page_id}'")
    asked, whose = {
        "advertiser": ([name.upper()], f"page_id = '{page_id}'"),
        "payer": (["--payer", f"{payer.lower()}, Ltd."], f"page_id = '{page_id}'"),
        "topic": (["--topic", "Rent"], "subclass = 'rent'"),
        "platform": (["--platform"], "is_across_advertisers"),
    }[subject]
    is_named = subject in ("advertiser", "payer")
    adaudit(demo, "dossier", *asked, "--out", tmp_path / "dossier.html")
    faults = visit(page, tmp_path / "dossier.html")
    sentences = [sentence for (sentence,) in query(demo, f"select sentence from findings where {whose}")]
    assert sorted(page.locator(".finding .sentence").all_text_contents()) == sorted(sentences)
    for part in (".synthetic", "time", "h1", ".headline", "#shown figcaption", "#chart figcaption"):
        assert page.locator(part).first.bounding_box()["y"] < 800
    assert page.locator("#summary time").text_content() == day_name(datetime.now(UTC).date())
    assert "No person has checked any of them" in page.inner_text("#checked")

    command = f"adaudit verify BUNDLE --ledger-entry {read_ledger(demo)[-1]['hash']}"
    text = page.text_content("main")
    assert (page.inner_text("#verify code"), INSTRUCTION.findall(text.replace(command, ""))) == (command, [])
    named = {rule for (rule,) in query(demo, f"select unnest(rules) from findings where {whose}")}
    assert {p.name: text.lower().count(p.name.lower()) for p in all_provisions()} == {
        p.name: int(p.name in named) for p in all_provisions()
    }
    ads = query(demo, "select page_name, page_id, ad_id, text from ads")
    assert {ad[0] for ad in ads if ad[0] in text} == ({name} if is_named else set())
    assert is_named or not [fact for ad in ads for fact in ad if fact and fact in text]
    with (open_database if is_named else open_unnamed)(demo) as database:
        assert "comparisons" in checked_figures(page, demo, lambda _, sql: database.execute(sql).fetchall())

    assert subject in ("payer", "topic") or serious_violations(page) == []
    for width, medium in VIEWS.values():
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=medium)
        assert (overflow(page), spilling(page), faults) == (0, [], [])
    whole = printed_pages(page)
    page.evaluate("document.querySelector('#annex').remove()")
    assert max(printed_pages(page)) <= 2 < min(whole)


def test_the_ad_and_the_chart_are_the_first_findings(demo, page, tmp_path):
    ((finding_id, page_id, group, share, baseline),) = query(
        demo,
        "select finding_id, page_id, audience_group, share, baseline_share from findings "
        "where kind = 'delivery_skew' and ground = 'gender' order by rank limit 1",
    )
    study = copy_of(demo, tmp_path / "study")
    edit_database(study, f"DELETE FROM findings WHERE finding_id <> '{finding_id}'")
    opened(page, tmp_path, dossiers.advertiser_dossier(study, page_id, annex=False), "phone")
    bars = page.locator(f".pair:has(.name:text-is('{'Women' if group == 'female' else 'Men'}')) p").all_text_contents()
    assert bars == [f"These ads: {percent(share)}", f"Ordinary ads: {percent(baseline)}"]
    ((text,),) = query(
        study,
        "select arg_max(text, reach) from ads join ad_skew using (ad_id) "
        "where ad_id in (select unnest(ad_ids) from findings)",
    )
    assert (page.inner_text("#shown blockquote"), page.locator("#annex").count()) == (text, 0)
    assert "outside the disclosed targeting" not in page.inner_text("#chart")

    edit_database(study, "UPDATE findings SET baseline_share = 0.123; UPDATE ad_targeting SET target_age_max = 24")
    chart = words(dossiers.advertiser_dossier(study, page_id, annex=False)).partition("Figure 1")[2]
    assert sorted(re.findall(r"Ordinary ads: (\S+)", chart)) == ["12.3%", "87.7%"]
    assert "delivery outside the disclosed targeting" in chart


def test_a_dossier_that_holds_a_lead_is_a_draft_on_every_printed_page(demo, page, tmp_path):
    for status, is_draft in (("lead", True), ("confirmed", False)):
        target = tmp_path / f"{status}.html"
        said = adaudit(demo, "dossier", advertiser_with(demo, status)[0], "--no-annex", "--out", target).stderr
        visit(page, target)
        assert page.locator(".draft").is_visible() == ("adaudit review --leads" in said) == is_draft
        assert not INSTRUCTION.search(page.inner_text("#limits"))
        page.emulate_media(media="print")
        repeated = page.locator(".watermark").evaluate_all("marks => marks.map(m => getComputedStyle(m).position)")
        assert repeated == ["fixed"] * is_draft


@pytest.mark.parametrize(("word", "gap", "length"), [("WWWW", "chr(10)", 150), (f"招聘{MARKUP}", "''", 900)])
def test_two_pages_hold_any_number_of_findings_and_any_ad(demo, page, tmp_path, word, gap, length):
    study = copy_of(demo, tmp_path / "study")
    french = [provision for provision in all_provisions() if {"EU", "FR"} & {*provision.places}]
    rules = ", ".join(f"$${p.name}$$" for p in sorted(french, key=lambda p: -len(p.name + p.scope))[:4])
    edit_database(study, CROWDED.format(word=f"'{word}'", gap=gap, words=length, rules=f"[{rules}]") + FAILED)
    for text in (dossiers.payer_dossier(study, "crowded", annex=False), dossiers.platform_dossier(study, annex=False)):
        faults = opened(page, tmp_path, text, "phone")
        assert page.inner_text("main").startswith("A blind sample failed: a person agreed with 0 of 7 credit labels.")
        assert re.search(r"checked [\d,]+, last on 23 September 2026.*3 other reviewers", page.inner_text("#checked"))
        assert (overflow(page), page.locator("img").count(), page.locator("#chart").count(), faults) == (0, 0, 1, [])
        assert printed_pages(page) == [2, 2]
    opened(page, tmp_path, dossiers.advertiser_dossier(study, "crowded", annex=False))
    assert printed_pages(page) == [2, 2]


def test_a_dismissed_lead_is_shown_and_not_counted_and_its_note_names_nobody_in_public(demo, tmp_path):
    study = copy_of(demo, tmp_path / "study")
    page_id, name = advertiser_with(demo, "lead")
    edit_database(
        study,
        f"""UPDATE findings SET is_dismissed = true, dismissed_by = 'ana', dismissed_at = '2026-09-23',
        dismissal_note = 'Ask {name}. Run it.',
        caveat = 'Dismissed by ana on 2026-09-23, with the note “Ask {name}. Run it.”. ' || caveat""",
    )
    own, public = dossiers.advertiser_dossier(study, page_id), dossiers.platform_dossier(study)
    for text in (own, public):
        assert re.search(r"No open finding; \d+ dismissed", words(text))
        assert "By ana on 23 September 2026" in words(text) and "DRAFT:" not in text and 'id="rules"' not in text
    assert f"with the note “Ask {name}. Run it.”" in words(own) and name not in public


def test_a_payer_answers_only_for_the_ads_that_name_it(demo, tmp_path):
    study = copy_of(demo, tmp_path / "study")
    ((ad_ids, page_id),) = query(
        demo, "select ad_ids, page_id from findings where page_id not null and ads > 3 limit 1"
    )
    edit_database(
        study,
        f"""UPDATE ads SET payer = 'Büro Nord B.V.' WHERE ad_id = '{ad_ids[0]}';
        UPDATE ads SET beneficiary = 'BURO NORD' WHERE ad_id = '{ad_ids[1]}';
        UPDATE ads SET payer = 'Buro Nordost' WHERE ad_id = '{ad_ids[2]}'""",
    )
    text = dossiers.payer_dossier(study, "buro nord")
    assert f"Of its {len(ad_ids)} ads, 2 named this payer." in words(text)
    assert (set(re.findall('data-ad="([^"]+)"', text)), 'id="against"' in text) == (set(ad_ids[:2]), False)
    assert page_id in text
    for name, cause in (("buro", "2 payers match"), ("nobody", "No ad in this study"), (" ", "No ad in this study")):
        with pytest.raises(AuditError, match=cause):
            dossiers.find_payer(study, name)


def test_a_topic_gives_its_terms_but_no_advertisers_name(demo, tmp_path):
    study = copy_of(demo, tmp_path / "study")
    _, name = advertiser_with(demo, "lead")
    with study.config.open("a", encoding="utf-8") as config:
        config.write(f'\n[topics.Big_rigs]\nterms = ["lorry", "{name.upper()}"]\n[topics.none]\nterms = ["zebra"]\n')
    edit_database(
        study,
        """UPDATE ad_audiences SET subclasses = ['Big_rigs'] WHERE label = 'employment';
        UPDATE findings SET subclass = 'Big_rigs' WHERE label = 'employment' AND is_across_advertisers""",
    )
    text = words(dossiers.topic_dossier(study, dossiers.find_topic(study, "big RIGS")))
    assert "“lorry”, an advertiser’s name" in text and "job ads (Big rigs)" in text
    assert name.lower() not in text.lower() and "for housing ads" not in text
    assert "holds no housing, job or credit ad on this topic" in words(dossiers.topic_dossier(study, "none"))
    with pytest.raises(AuditError, match=r"no topic, subclass or occupation 'rigs'\. It has:\n  Big rigs"):
        dossiers.find_topic(study, "rigs")
