"""The pages on collecting and monitoring, against the stand-in."""

import re
from datetime import timedelta

import pytest
import requests

from audit_pipeline.monitor.webhook import webhook_url
from audit_pipeline.raw.api.settings import collect_settings
from audit_pipeline.raw.api.windows import archive_day
from audit_pipeline.skew.settings import analysis_settings
from audit_pipeline.standin.server import serving
from audit_pipeline.standin.service import VERSION, StandIn
from audit_pipeline.storage.study import Study
from tests.collecting import ads_starting, files_with_token
from tests.manual import example
from tests.records import TOKEN
from tests.support import query
from tests.webhook_mock import serving_webhook

START = archive_day() - timedelta(days=20)


@pytest.fixture
def api(monkeypatch):
    ads = [ad for ad in ads_starting(START, START, 3, longest_days=2) if ad["planted_label"] == "employment"]
    ads[0] |= {"declared_category": None, "ad_creative_bodies": ["We are hiring cooks. Full time. Apply now."]}
    with serving(StandIn(ads)) as stand_in:
        monkeypatch.setenv("ADAUDIT_API_URL", stand_in.url)
        yield stand_in


def terms():
    return {
        (query.country, query.search_terms) for query in collect_settings(Study.at()).queries if query.kind == "terms"
    }


def test_monitoring_job_ads(reader, api):
    reader.export("ADAUDIT_STUDY=irish-jobs")
    reader.run("adaudit init --country IE", "irish-jobs/study.toml")
    assert terms() == {("IE", "hiring"), ("IE", "vacancy")}
    study = Study.at()
    hypothesis = example('hypotheses = [{ kind = "platform_skew", label = "employment", audience_group = "female" }]')
    settings = study.config.read_text().replace("[analysis]\n", f"[analysis]\n{hypothesis}")
    # One month in place of a year, which would only repeat its calls.
    settings = re.sub(r"(?m)^start = .*", f"start = {START}\nend = {START}", settings)
    study.config.write_text(settings)
    assert [stated.audience_group for stated in analysis_settings(study).hypotheses] == ["female"]

    reader.export("META_ACCESS_TOKEN=YOUR_TOKEN", {"YOUR_TOKEN": TOKEN})
    reader.run("adaudit doctor", "Next step:", "collect --estimate")
    reader.run("adaudit collect --dry-run", "hiring", "vacancy", "EMPLOYMENT_ADS")
    assert len(api.calls) == 1
    estimate = reader.run("adaudit collect --estimate").stdout
    least, most = map(int, re.search(r"In all, (\d+) to (\d+) calls", estimate).groups())
    api.calls.clear()

    reader.run("--max-calls 200", f"{len(api.ads)} ads from 3 known advertisers")
    reader.run("adaudit collect", "Nothing was left to pull.")
    assert least <= len(api.calls) <= most
    windows = {row["search_terms"]: row["status"] for row in reader.rows("select kind, search_terms, status")}
    assert (windows["hiring"], windows["always"]) == ("complete", "empty")
    assert "employment" in reader.run("adaudit terms").stdout
    reader.run("--check-categories")
    [(finding_id, kind, ads)] = query(study, "select finding_id, kind, ad_ids from findings")
    assert (kind, ads) == ("not_in_category", [api.ads[0]["id"]])

    assert "out of date" not in reader.run("adaudit status", f"{len(api.ads)} ads", "5 of 5 slices").stdout
    reader.run("adaudit changes", finding_id)
    reader.run("adaudit changes --since", finding_id, given={"2026-09-01": START})
    assert files_with_token(study) == []


def test_other_starts(reader, api):
    reader.run("adaudit init --country NL", "study/study.toml")
    assert terms() == {("NL", "vacature")}
    Study.at().config.unlink()
    reader.run("adaudit init --country FR")
    assert terms() == {("FR", "recrute"), ("DE", "Stellenangebot")}
    reader.export("export META_ACCESS_TOKEN=...", {"...": TOKEN})
    with serving_webhook() as hook:
        reader.export("ADAUDIT_WEBHOOK_URL", {"https://chat.example/hooks/YOUR_SECRET": hook.url})
        reader.run("adaudit doctor", "collect --estimate")
        assert webhook_url() == hook.url
    assert [call.token for call in api.calls] == [TOKEN]


def test_the_stand_in_serves_until_enter_is_pressed(reader):
    found = []

    def collect(prompt):
        address = re.search(r"ADAUDIT_API_URL=(http://127\.0\.0\.1:\d+)", prompt)[1]
        asked = {"ad_reached_countries": "IE", "search_terms": "hiring", "ad_active_status": "ALL"}
        asked |= {"ad_delivery_date_max": "2024-12-31", "access_token": "any"}
        with requests.Session() as client:
            client.trust_env = False
            found.extend(client.get(f"{address}/{VERSION}/ads_archive", params=asked, timeout=90).json()["data"])

    reader.python("serving(StandIn(", input=collect)
    assert found and all(ad["synthetic"] and ad["ad_delivery_start_time"] < "2025" for ad in found)
