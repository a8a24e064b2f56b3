"""The history of findings, the feed, the webhook, `status` and `doctor`."""

import json
import logging
import shutil
import socket
import traceback
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace
from xml.etree import ElementTree

import dagster as dg
import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from audit_pipeline.assets import automation
from audit_pipeline.errors import AuditError
from audit_pipeline.monitor import heartbeat, history, webhook
from audit_pipeline.monitor.alerts import standing_alerts
from audit_pipeline.monitor.feed import atom_feed
from audit_pipeline.monitor.sequential import always_valid_q_value
from audit_pipeline.monitor.webhook import WEBHOOK_VARIABLE, post_alerts
from audit_pipeline.raw.api.slices import list_slices
from audit_pipeline.standin.server import serving
from audit_pipeline.standin.service import StandIn
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.synthetic.studies import modelled_pool
from benchmarks.repeated_looks import Design, simulate
from tests.collecting import WEEK, Waits, ads_starting, configure, environment, files_with_token, last_weeks, pull
from tests.pipeline.test_automation import tick
from tests.records import TOKEN
from tests.support import ROOT, adaudit, query
from tests.webhook_mock import SECRET, serving_webhook

ATOM = "{http://www.w3.org/2005/Atom}"
NAME = "Example <b>&</b> <!channel> \x1b\uffff Ltd"
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def finding(number=1, status="lead", unfinished=(), **changes):
    row = dict.fromkeys(history.SCHEMA) | {
        "finding_id": f"F-{number}",
        "kind": "gender_targeted",
        "status": status,
        "label": "employment",
        "country": "IE",
        "ads": 1,
        "page_id": "77",
        "page_name": NAME,
        "sentence": f"An ad from {NAME} was shown only to men.",
        "caveat": "It claims no breach.",
        "is_synthetic": True,
        "is_dismissed": False,
        "platforms": 1,
        "baseline": None,
        "other_ids": [],
    }
    return history._judged(row | changes, 0.05, unfinished)


def look(study, *findings):
    """The history after a build that found these."""
    history.note_changes(study.create(), history.read_history(study), list(findings))
    return history.read_history(study)


def feed_of(changes):
    first = {"hash": "0", "at": LONG_AGO.isoformat()}
    return ElementTree.fromstring(atom_feed(standing_alerts(changes), first, "index.html"))


def changes_of(study, since="2000-01-01"):
    return json.loads(adaudit(study, "changes", "--since", since, "--json").stdout)


def test_each_build_notes_what_happened_and_small_growth_is_no_news(new_study):
    look(new_study, finding(1, exposures=100), finding(2, difference=-0.1), finding(3))
    look(new_study, finding(1, exposures=150), finding(2, difference=-0.105), finding(3))
    look(new_study, finding(1, "confirmed", exposures=200, ads=2), finding(2, difference=-0.12))
    noted = look(new_study, finding(1, "confirmed", exposures=200, ads=2, is_dismissed=True), finding(3))
    assert [(change["finding_id"], change["change"], change["detail"]) for change in noted] == [
        *((f"F-{number}", "new", "It appeared.") for number in (1, 2, 3)),
        ("F-1", "changed", "It is now confirmed. It has 2 ads, and had 1. It has 200 exposures, and had 100."),
        ("F-2", "changed", "Its gap is -12.0 points, and was -10.0."),
        ("F-3", "gone", "It went."),
        ("F-1", "changed", "It was dismissed."),
        ("F-3", "new", "It appeared again."),
        ("F-2", "gone", "It went."),
    ]
    assert history.changes_since(noted, noted[-1]["at"]) == noted[-3:]


@pytest.mark.parametrize("later", [[finding()], [finding(1, "confirmed", is_dismissed=True)], []])
def test_an_advertiser_is_named_only_while_its_finding_is_confirmed(new_study, later):
    def shown(changes):
        return str(history.changes_since(changes, LONG_AGO)), "".join(feed_of(changes).itertext())

    assert not any("Example" in text for text in shown(look(new_study, finding())))
    assert all("Example <b>&</b>" in text for text in shown(look(new_study, finding(1, "confirmed"))))
    assert not any("Example" in text or "'77'" in text for text in shown(look(new_study, *later)))


def test_a_test_alerts_only_on_its_always_valid_q_value_and_a_dismissed_lead_never(new_study):
    tested = {"kind": "platform_skew", "is_across_advertisers": True, "ads": 100, "sentence": "Across advertisers."}
    weak, strong = finding(1, "confirmed", q_value=0.01, **tested), finding(2, q_value=1e-6, **tested)
    (alert,) = standing_alerts(look(new_study, weak, strong, finding(3, is_dismissed=True)))
    assert (alert.id, alert.summary) == ("F-2-lead", "Across advertisers. It claims no breach.")
    assert not finding(q_value=2e-4, **tested | {"platforms": 2})["is_alert"]
    assert finding(q_value=2e-4, **tested)["is_alert"]
    assert not finding(baseline="control")["is_alert"]


def test_findings_that_are_joined_by_a_payer_are_neither_withdrawn_nor_told_again(new_study):
    with serving_webhook() as hook:
        for findings in ([finding(1, "confirmed")], [finding(2, "confirmed", other_ids=["F-1"])], []):
            post_alerts(new_study, changes := look(new_study, *findings), hook.url)
    assert [alert["id"] for alert in hook.alerts] == ["F-1-confirmed", "F-2-withdrawn"]
    assert [change["merged_into"] for change in changes if change["change"] == "gone"] == ["F-2", None]


def test_a_joined_finding_is_one_alert_and_one_entry_whichever_page_comes_first(new_study):
    builds = [finding(1, other_ids=["F-2"])], [finding(2, other_ids=["F-1"])], [finding(2)], [finding(1), finding(2)]
    entries = []
    with serving_webhook() as hook:
        for findings in builds:
            post_alerts(new_study, changes := look(new_study, *findings), hook.url)
            entries.append([entry.findtext(f"{ATOM}id") for entry in feed_of(changes).findall(f"{ATOM}entry")])
    assert [alert["id"] for alert in hook.alerts] == ["F-1-lead"]
    assert entries[0] == entries[1] == entries[2]
    assert len(entries[0]) == 1 and len({*entries[0], *entries[3]}) == len(set(entries[3])) == 2


def test_a_test_raises_no_new_alert_while_its_country_is_being_collected(new_study):
    def alerts(*unfinished):
        tested = {"q_value": 1e-6, "ads": 100, "platform": "meta", "unfinished": unfinished}
        others = finding(2, country="NL", **tested), finding(3, country=None, **tested)
        changes = look(new_study, finding(1, **tested), *others, finding(4, platform="meta", unfinished=unfinished))
        return sorted(alert.finding["finding_id"] for alert in standing_alerts(changes))

    assert alerts("IE") == ["F-2", "F-4"]
    assert "alert waits" in history.read_history(new_study)[0]["detail"]
    assert alerts() == alerts("IE") == ["F-1", "F-2", "F-3", "F-4"]


def test_a_country_is_unfinished_only_for_a_query_that_is_still_asked(new_study):
    def unfinished(**changes):
        new_study.config.unlink(missing_ok=True)
        settings, sources = configure(new_study, **changes), pl.DataFrame({"is_synthetic": [True], "status": "active"})
        slices = list_slices(read_ledger(new_study), settings, sources.with_columns(source_sha256=pl.lit("")))
        with duckdb.connect() as database:
            return history._unfinished_countries(new_study, database.register("api_slices", slices))

    with serving(StandIn(ads_starting(WEEK.start, WEEK.end)[:3])) as api:
        pull(new_study, api, Waits(), max_calls=1)
        assert [unfinished(), unfinished(partition="month")] == [{"IE"}, set()]
        assert unfinished(countries=["NL"]) == {"NL"}
        pull(new_study, api, Waits())
    assert unfinished() == set()


@pytest.mark.parametrize("status", [302, 303, 502, 504])
def test_a_post_that_may_have_been_taken_is_not_repeated(new_study, status):
    changes = look(new_study, finding(1))
    with serving_webhook(status, status) as hook:
        for _ in range(2):
            with pytest.raises(AuditError, match=f"{status}, so the last post may not have arrived"):
                post_alerts(new_study, changes, hook.url)
        assert post_alerts(new_study, changes, hook.url) == 0
        assert post_alerts(new_study, look(new_study, finding(1), finding(2)), hook.url) == 1
    assert [[alert["id"] for alert in post["alerts"]] for post in hook.posts] == [["F-1-lead"], [], ["F-2-lead"]]
    assert "1 alert may not have arrived" in hook.posts[-1]["text"]


@given(st.floats(1e-30, 1), st.integers(1, 4_000_000))
def test_the_always_valid_q_value_is_one_over_the_mixture_of_likelihood_ratios(q_value, ads):
    z = norm.isf(q_value / 2e6)
    e_value = np.exp(norm.logpdf(z, scale=np.sqrt(1 + 4 * ads)) - norm.logpdf(z))
    assert always_valid_q_value(q_value, ads) == pytest.approx(min(1e6 / e_value, 1))
    assert always_valid_q_value(0, ads) < q_value <= always_valid_q_value(q_value, ads)


def test_a_year_of_weekly_looks_raises_few_false_alerts_and_finds_a_gap():
    pool = modelled_pool(advertisers=500, most_ads=100)
    no_skew = simulate(Design(60), 40, pool)
    assert no_skew["alert"] <= 0.05 < no_skew["finding"]
    assert simulate(Design(60, gap=0.15), 15, pool)["alert"] >= 0.8


def test_an_alert_goes_out_once_through_refusals_and_silence(new_study, caplog):
    caplog.set_level(logging.DEBUG)
    faults = []

    def post(changes, url=None):
        try:
            return post_alerts(new_study, changes, url or hook.url)
        except AuditError as error:
            assert SECRET not in "".join(traceback.format_exception(error)) and error.__context__ is None
            faults.append(str(error))

    with serving_webhook(500, 307, 200, None) as hook, socket.socket() as unanswering:
        unanswering.bind(("127.0.0.1", 0))
        first = look(new_study, finding(1), finding(2, "confirmed"))
        post(first, f"http://127.0.0.1:{unanswering.getsockname()[1]}/{SECRET}")
        post(first), post(first)
        # F-2 lapses before anyone has heard of it, so it is neither told nor withdrawn.
        assert [post(look(new_study, finding(1))) for _ in range(2)] == [1, 0]
        assert [post(look(new_study, finding(1, "confirmed"))) for _ in range(3)] == [None, 0, 0]
        for findings in ([finding(1)], [finding(1, "confirmed", ads=2)], [], [finding(1, "confirmed")], []):
            post(look(new_study, *findings))
    assert [alert["id"] for alert in hook.alerts] == ["F-1-lead", "F-1-confirmed", "F-1-withdrawn"]
    assert [alert["page_name"] for alert in hook.alerts] == [None, NAME, None]
    assert (hook.tries, len(hook.posts)) == (6, 4)
    assert "An earlier post with 1 alert may not have arrived" in hook.posts[2]["text"]
    assert not any("Example" in post["text"] for post in hook.posts)
    for fault, cause in zip(faults, ("not be reached", "status 500", "status 307", "no answer"), strict=True):
        assert cause in fault
    assert files_with_token(new_study, SECRET) == [] and SECRET not in caplog.text


def test_a_post_that_is_cut_off_by_a_kill_is_not_repeated(new_study, monkeypatch):
    changes = look(new_study, *(finding(number) for number in range(150)))
    send = webhook._post

    def killed(*arguments):
        send(*arguments)
        raise KeyboardInterrupt

    with serving_webhook() as hook:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(webhook, "_post", killed)
            post_alerts(new_study, changes, hook.url)
        assert [post_alerts(new_study, changes, hook.url) for _ in range(2)] == [50, 0]
    assert [alert["finding_id"] for alert in hook.alerts] == [f"F-{number}" for number in range(150)]


@pytest.mark.parametrize(
    "start", ["http://hook.example/", "file:///", "https://me:pw@hook.example/", "https://[", "a "]
)
def test_a_bad_address_is_refused_and_not_quoted(monkeypatch, start):
    monkeypatch.setenv(WEBHOOK_VARIABLE, start + SECRET)
    with pytest.raises(AuditError, match=WEBHOOK_VARIABLE) as refusal:
        webhook.webhook_url()
    assert SECRET not in str(refusal.value)


def test_in_a_first_build_all_are_new_and_the_feed_has_the_alerts(demo):
    assert demo.feed.exists()
    changes = changes_of(demo)
    found = query(demo, "select finding_id, kind, 'new', status from findings order by rank")
    assert [(each["finding_id"], each["kind"], each["change"], each["status"]) for each in changes] == found
    assert any(each["is_alert"] and each["kind"] == "platform_skew" for each in changes)
    entries = ElementTree.parse(demo.feed).findall(f"{ATOM}entry")
    assert len({entry.findtext(f"{ATOM}id") for entry in entries}) == sum(each["is_alert"] for each in changes)
    assert all(entry.findtext(f"{ATOM}title").startswith("Synthetic data") for entry in entries)
    assert changes_of(demo, date.today() + timedelta(days=2)) == []
    assert "not a date" in adaudit(demo, "changes", "--since", "last week", exit_code=2).stderr


def test_the_sensor_and_the_history_outlive_all_that_can_be_deleted(study, monkeypatch):
    before, feed = changes_of(study), study.feed.read_bytes()
    with serving_webhook(503) as hook, dg.DagsterInstance.ephemeral() as instance:
        cursor = tick(automation.send_alerts, study, instance).cursor
        monkeypatch.setenv(WEBHOOK_VARIABLE, hook.url)
        with pytest.raises(AuditError, match="503"):
            tick(automation.send_alerts, study, instance, cursor)
        assert f"0 posted, and {len(before)} waiting. The webhook answered" in adaudit(study, "status").stdout
        tick(automation.send_alerts, study, instance, cursor)
        for folder in (study.derived, study.report.parent, study.dagster_home, study.locks):
            shutil.rmtree(folder)
        adaudit(study, "run")
        assert (study.feed.read_bytes(), changes_of(study)) == (feed, before)
        tick(automation.send_alerts, study, instance)
        adaudit(study, "changes", "--post")
    assert [alert["finding_id"] for alert in hook.alerts] == [change["finding_id"] for change in before] != []
    assert "Example Café" not in f"{hook.posts}{feed.decode()}{adaudit(study, 'changes').stdout}"

    shutil.rmtree(study.history)  # As if the build was killed at its very end.
    assert [change["change"] for change in changes_of(study)] == ["new"] * len(before)
    next(study.history.glob("*.parquet")).write_bytes(b"damaged")
    assert "is damaged" in adaudit(study, "changes", exit_code=1).stderr


def test_a_study_of_format_1_has_a_status_and_no_history_yet(new_study):
    (stored,) = (ROOT / "tests/studies/format-1").rglob("study.toml")
    shutil.copytree(stored.parent, new_study.root)
    assert "Not running" in adaudit(new_study, "status").stdout
    assert "Run `adaudit run`" in adaudit(new_study, "changes", exit_code=1).stderr


def test_doctor_and_status_lead_from_an_empty_folder_to_a_running_monitor(new_study, monkeypatch):
    def next_step(*options, exit_code=1):
        output = adaudit(new_study, "doctor", *options, exit_code=exit_code).stdout
        assert TOKEN not in output
        return output.partition("Next step: ")[2]

    monkeypatch.delenv("META_ACCESS_TOKEN", raising=False)
    assert "adaudit init" in next_step() and not new_study.root.exists()
    weeks = last_weeks(2)
    configure(new_study, start=weeks[0].start, calls_per_hour=50)
    assert "META_ACCESS_TOKEN is not set" in next_step()
    with serving(StandIn(ads_starting(weeks[0].start, weeks[0].end)[:3])) as api:
        for name, value in environment(api).items():
            monkeypatch.setenv(name, value)
        api.faults.script = ["expired_token", "html_page"]
        assert "has expired" in next_step()
        assert "cannot be reached" in next_step()
        assert "collect --estimate" in next_step(exit_code=0) == next_step("--offline", exit_code=0)
        assert len(api.calls) == 3
        pull(new_study, api, Waits(datetime.now(UTC).timestamp()), weeks[0])
    assert "to pull 1 slice" in next_step("--offline", exit_code=0)
    assert "ordinary ads to compare with in IE" in adaudit(new_study, "doctor", "--offline").stdout
    status = adaudit(new_study, "status").stdout
    for part in (
        "1 of 2 slices, over 2 weeks: 1 complete",
        "1 slice in 1 window",
        f"{50 - len(api.calls)} of 50 calls",
    ):
        assert part in status

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**8))
        assert "0.1 GB is free" in next_step("--offline")
    new_study.config.write_text(f"{new_study.config.read_text()}\n[analysis]\nplatfrom_gap = 0.1\n")
    assert "platfrom_gap" in next_step()


def test_the_daemon_is_alive_for_as_long_as_its_sensors_tick(new_study, monkeypatch):
    assert "Daemon:    Not running. " in adaudit(new_study.create(), "status").stdout
    with dg.DagsterInstance.ephemeral() as instance:
        tick(automation.fail_dead_runs, new_study, instance)
    assert "Daemon:    Alive.\n" in adaudit(new_study, "status").stdout
    later = heartbeat.last_heartbeat(new_study).at + 600
    monkeypatch.setattr(heartbeat, "time", SimpleNamespace(time=lambda: later))
    assert "Not running, and last seen on" in adaudit(new_study, "status").stdout
