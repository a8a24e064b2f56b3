from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.api.access import Access, environment_access
from audit_pipeline.raw.api.budget import Usage, read_usage
from audit_pipeline.raw.api.coverage import limit_on
from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.api.replies import OutageError, read_reply
from audit_pipeline.raw.api.settings import checked_settings, collect_settings
from audit_pipeline.raw.api.template import starter_section, write_section
from audit_pipeline.raw.api.windows import SIZES, Window, archive_day, windows_between
from audit_pipeline.tables.common import EU
from tests.records import TOKEN
from tests.support import adaudit


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('countries = ["NL", "Holland"]', "countries: 'Holland' is not a two-letter"),
        ("countries = []", "names no country"),
        ('start = "03/04/2026"', "start: '03/04/2026' is not a date"),
        ("start = 2017-01-01", "before 2018-05-07"),
        ("end = 2019-01-01", "end: 2019-01-01 is before the start"),
        ('serch_terms = ["a"]', "no setting 'serch_terms'"),
        ('partition = "fortnight"', "not one of day, week, month"),
        (f'terms = ["{"a" * 101}"]', "has 101 characters"),
        ('terms.DE = ["a"]', "terms: DE is not among the countries"),
        ("terms = [5]", "terms: 5 is not text"),
        ('page_ids = ["Example Lettings"]', "not a page id"),
        ('categories = ["jobs"]', "categories: 'jobs' is not one of"),
        ("calls_per_hour = 0", "of 1 or more"),
        ("page_size = true", "from 1 to 2000"),
        ('schedule = "0 25 * * *"', "not a cron line"),
        ('api_version = "../me"', "not a version"),
    ],
)
def test_a_wrong_setting_is_named(new_study, line, said):
    countries = "" if line.startswith("countries") else 'countries = ["NL"]\n'
    new_study.create().config.write_text(f"format = 1\n[collect]\n{countries}{line}\n")
    with pytest.raises(AuditError, match=r"study\.toml: \[collect\]") as refused:
        collect_settings(new_study)
    assert said in str(refused.value)


def test_settings_as_people_type_them(new_study):
    typed = 'Countries = "uk"\nstart = "2026-03-04"\nterms = [" a  b", "a b"]\nPARTITION = "Month"\npage_ids = 7'
    new_study.create().config.write_text(f"format = 1\n[Collect]\n{typed}\n", encoding="utf-16")
    plain = {"countries": ["GB"], "start": date(2026, 3, 4), "terms": ["a b"], "partition": "month", "page_ids": ["7"]}
    assert collect_settings(new_study) == checked_settings(plain)
    write_section(new_study, plain | {"countries": ["NL"]})
    assert collect_settings(new_study).countries == ("NL",)


def test_the_queries_follow_the_contract():
    settings = checked_settings({"countries": ["NL"], "terms": ['"te huur"'], "page_ids": list(range(1, 13))})
    phrase, ten, two = (query.parameters for query in settings.queries)
    assert (phrase["search_terms"], phrase["search_type"]) == ("te huur", "KEYWORD_EXACT_PHRASE")
    assert (ten["search_page_ids"].count(","), two["search_page_ids"]) == (9, '["11", "12"]')
    assert not {"search_terms", "search_type"} & two.keys()


def test_init_writes_what_it_was_given_and_keeps_the_rest(new_study):
    new_study.create().config.write_text('format = 1\n[classifier]\nmode = "rules"  # mine\n')
    odd = 'chauffeur "C" \\ é # ]'
    said = adaudit(new_study, "init", "--country", "be", "--country", "US", "--terms", odd, "--terms", "*").stderr
    assert "ads that ran only in US" in said
    queries = [query for query in collect_settings(new_study).queries if query.country == "BE"]
    assert [(query.kind, query.search_terms) for query in queries] == [
        *(("terms", odd), ("terms", "''")),
        *(("control", word) for word in ("altijd", "omdat", "toujours", "parce que")),
        *[("category", "''")] * 3,
    ]
    written = new_study.config.read_text(encoding="utf-8")
    assert all(part in written for part in ('"rules"  # mine', "[analysis]", "# Starters for housing in BE"))
    assert "--force" in adaudit(new_study, "init", "--country", "DE", exit_code=1).stderr
    adaudit(new_study, "init", "--country", "DE", "--force")
    assert "Kredit" in collect_settings(new_study).terms["DE"]
    assert new_study.config.read_text(encoding="utf-8").count("# An ad is compared") == 1


def test_init_sets_up_one_class_with_terms_for_each_country(new_study):
    countries = ("--country", "FR", "--country", "DE", "--country", "NL")
    adaudit(new_study, "init", *countries, "--class", "Employment", "--terms", "fr=CDI", "--terms", "DE=E=mc2")
    settings = collect_settings(new_study)
    assert settings.terms == {"FR": ("CDI",), "DE": ("E=mc2",), "NL": ("vacature", "solliciteer")}
    assert (settings.categories, len(settings.control_terms)) == (("employment",), 3)
    adaudit(new_study, "init", *countries[:4], "--terms", "FR=CDI", "--terms", "job", "--force")
    assert collect_settings(new_study).terms == {"FR": ("CDI", "job"), "DE": ("job",)}


def test_a_wrong_flag_makes_no_study(new_study):
    for term, fault in (("DE=Job", "Add --country DE"), ('FR=""', "holds no word")):
        assert fault in adaudit(new_study, "init", "--country", "FR", "--terms", term, exit_code=1).stderr
    assert "'XX' is not" in adaudit(new_study, "init", "--country", "XX", exit_code=2).stderr
    assert "not a date" in adaudit(new_study, "collect", "--from", "2026-02-30", exit_code=2).stderr
    assert "before" in adaudit(new_study, "collect", "--from", "2026-02-03", "--to", "2026-01-01", exit_code=2).stderr
    assert "adaudit init" in adaudit(new_study, "collect", exit_code=1).stderr
    assert not new_study.root.exists()


def test_every_eu_country_has_valid_starters():
    settings = checked_settings(starter_section({"countries": sorted(EU)}))
    assert all(len(settings.terms[country]) >= 6 and settings.control_terms[country] for country in EU)


@given(st.dates(date(2018, 5, 7), date(2030, 1, 1)), st.integers(0, 100), st.sampled_from(list(SIZES)))
def test_windows_and_their_halves_hold_each_day_once(first, length, size):
    def days(*windows):
        return [each.start + timedelta(n) for each in windows for n in range((each.end - each.start).days + 1)]

    windows = windows_between(first, first + timedelta(length), size)
    assert days(*windows) == days(Window(windows[0].start, windows[-1].end))
    assert first in days(windows[0])
    assert first + timedelta(length) in days(windows[-1])
    assert size == "day" or days(*windows[0].halves()) == days(windows[0])


def test_the_archives_day_lags_utc():
    assert archive_day(datetime(2026, 3, 2, 7, 59, tzinfo=UTC)) == date(2026, 3, 1)


def test_what_the_archive_cannot_answer():
    today, recent, old = (
        date(2026, 6, 1),
        Window.around(date(2026, 5, 1), "day"),
        Window.around(date(2024, 5, 1), "day"),
    )
    jobs, politics = Query("category", "NL", "EMPLOYMENT_ADS"), Query("category", "NL", "POLITICAL_AND_ISSUE_ADS")
    assert limit_on(jobs, recent, today) is limit_on(politics, old, today) is None
    assert limit_on(replace(politics, country="US"), recent, today) is None
    assert "It has political and issue ads there" in limit_on(replace(jobs, country="US"), recent, today)
    assert "not clear" in limit_on(replace(jobs, country="GB"), recent, today)
    assert "a year after" in limit_on(jobs, old, today)
    assert "October 2025" in limit_on(politics, recent, today)


@pytest.mark.parametrize(
    ("token", "url", "said"),
    [
        (" ", "http://127.0.0.1:1", "META_ACCESS_TOKEN is not set"),
        (f"{TOKEN}\nmore", "http://127.0.0.1:1", "line break"),
        (TOKEN, f"http://127.0.0.1:1/?access_token={TOKEN}", "base address"),
        (TOKEN, "127.0.0.1:1", "base address"),
        (TOKEN, "http://api.example", "https://"),
    ],
)
def test_a_wrong_token_or_address_is_refused_and_not_quoted(monkeypatch, token, url, said):
    monkeypatch.setenv("META_ACCESS_TOKEN", token)
    monkeypatch.setenv("ADAUDIT_API_URL", url)
    with pytest.raises(AuditError, match=said) as refused:
        environment_access()
    assert TOKEN not in str(refused.value)


def test_a_token_of_any_form_is_scrubbed():
    access = Access("http://127.0.0.1:1", "12|odd/token")
    assert access.scrub(b"12|odd/token 12%7Codd%2Ftoken 12|odd\\/token") == (b"REMOVED REMOVED REMOVED", 3)
    assert "odd" not in repr(access)


def test_usage_headers_may_be_absent_or_garbled():
    for garbled in ("", "null", "[1]", '{"1": 5}', '{"1": [{"call_count": "x"}]}', '{"call_count": NaN}'):
        assert read_usage({"X-App-Usage": garbled, "X-Business-Use-Case-Usage": garbled}).pause == 0
    by_id = '{"9": [{"call_count": 4, "total_time": 100, "estimated_time_to_regain_access": 7}]}'
    assert read_usage({"X-Business-Use-Case-Usage": by_id, "X-App-Usage": '{"call_count": 9}'}) == Usage(100, 420)


def test_the_code_decides_and_only_the_cursor_is_taken_from_the_next_link():
    with pytest.raises(OutageError, match="error 2"):
        read_reply(b'{"error": {"code": 2, "type": "OAuthException", "message": "x"}}', 200, False)
    assert read_reply(b'{"data": [], "paging": {"next": "https://x.example/?after=A%3D"}}', 200, True).cursor == "A="
    assert read_reply(b'{"data": [{}], "paging": {"cursors": {"after": "A"}}}', 200, True).cursor is None
