"""A month of windows under the real daemon, through an expired token, a failed post and a restart."""

import os
import sys

from audit_pipeline.monitor.alerts import standing_alerts
from audit_pipeline.monitor.history import read_history
from audit_pipeline.monitor.webhook import WEBHOOK_VARIABLE, read_posted
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.standin import server
from audit_pipeline.standin.service import StandIn
from audit_pipeline.storage.ledger import read_ledger
from tests.collecting import attempts, configure, environment, files_with_token, last_weeks
from tests.records import JOB, TOKEN, ad, counts
from tests.support import adaudit, query
from tests.system.servers import serving, wait_for
from tests.webhook_mock import SECRET, serving_webhook

ADS_A_WEEK = 6
NEW_TOKEN = TOKEN.replace("Fake", "Next")


def ads_of(number, week):
    """Each week, one more page has a job ad for women only."""
    people = {"age_country_gender_reach_breakdown": counts("IE", b25_34=(60, 40)), "eu_total_reach": 100}
    days = {"ad_delivery_start_time": str(week.start), "ad_delivery_stop_time": str(week.start)}
    return [
        ad(100 * number + place, JOB, page_id=str(100 * number + place), target_ages=["18", "65"], **people, **days)
        | {"target_gender": "All" if place else "Women", "demographic_distribution": None}
        for place in range(ADS_A_WEEK)
    ]


def test_no_ad_is_lost_and_no_alert_is_sent_twice(new_study, monkeypatch):
    def ui(token):
        variables = {"META_ACCESS_TOKEN": token, WEBHOOK_VARIABLE: hook.url}
        command = [sys.executable, "-m", "audit_pipeline", "ui", "--study", new_study.root]
        return serving(command, env=os.environ | variables)

    def status():
        return adaudit(new_study, "status").stdout

    def is_told(pages):
        return len({alert["finding_id"] for alert in hook.alerts if alert["kind"] == "gender_targeted"}) >= pages

    weeks = last_weeks(6)[:5]
    settings = configure(new_study, start=weeks[0].start, end=weeks[-1].end, schedule="* * * * *", page_size=2)
    archive = StandIn([record for number, week in enumerate(weeks, 1) for record in ads_of(number, week)])
    with server.serving(archive) as api, serving_webhook(500) as hook:
        for name, value in environment(api).items():
            monkeypatch.setenv(name, value)
        # The schedule catches up from the first window that was pulled.
        adaudit(new_study, "collect", "--to", weeks[0].end)
        # The token lasts for one more window, and for the first page of the next.
        api.faults.calls_per_token = 2 * len(api.calls) + 1

        with ui(TOKEN):
            wait_for(lambda: api.struck["expired_token"] and is_told(1), "the token to expire, and an alert", 900, 3)
            wait_for(lambda: "Alive. Its last pull failed" in status(), "the failure to show", 600, 10)
        assert "Not running" in status()
        assert any(attempt.pages and not attempt.is_finished for attempt in attempts(new_study))
        told_before, api.faults.calls_per_token = len(hook.alerts), None

        with ui(NEW_TOKEN):
            wait_for(lambda: is_told(len(weeks)), "an alert for each week", 1800, 5)
            wait_for(lambda: not read_posted(new_study).unanswered, "the last answer")

    assert query(new_study, "select ad_id from ads order by 1") == sorted((record["id"],) for record in api.ads)
    assert not any(Plan(settings, read_ledger(new_study)).unfinished(week) for week in weeks)
    sent = [alert["id"] for alert in hook.alerts]
    assert sorted(sent) == sorted(alert.id for alert in standing_alerts(read_history(new_study)))
    assert 0 < told_before < len(sent) == len(set(sent)) and hook.tries == len(hook.posts) + 1
    assert [files_with_token(new_study, secret) for secret in (TOKEN, NEW_TOKEN, SECRET)] == [[], [], []]
