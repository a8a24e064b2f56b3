"""From a figure to its raw records, on the command line and in Dagster's event log."""

import fnmatch
import gzip
import json
import quopri

import dagster as dg
import pytest

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.runs import open_instance
from audit_pipeline.errors import AuditError
from audit_pipeline.evidence.lineage import column_lineage, stated_for
from audit_pipeline.gate.build import Build
from audit_pipeline.snapshots.attachments import attach
from audit_pipeline.storage.files import sha256_bytes, sha256_file
from audit_pipeline.storage.ledger import read_ledger
from tests.pipeline.evidence.support import EDITED_JOB, REVIEWER, SCREENSHOT
from tests.records import JOB, TOKEN, ad
from tests.support import adaudit, copy_of, query, saved


def traced(study, *arguments):
    return json.loads(adaudit(study, "trace", *arguments, "--json").stdout)


def test_an_ad_leads_to_each_observation_and_its_bytes(evidence, built):
    (found,) = traced(evidence, "1")["ads"]
    later, first = found["observations"]
    assert (first["raw_record"], first["used_for"]) == (ad(1), [])
    assert first["source_sha256"] == sha256_file(built.root.parent / "first.json")
    assert later["raw_record"][0]["ad_creative_bodies"] == EDITED_JOB
    assert {"text", "demographics"} <= set(later["used_for"])
    (arrival,) = later["arrivals"]
    came_as = sha256_file(evidence.root.parent / "later.csv")
    assert (arrival["file_name"], arrival["tokens_removed"], arrival["original_sha256"]) == ("later.csv", 1, came_as)
    assert [(change["field"], change["earlier_value"], change["later_value"]) for change in found["changes"]] == [
        ("impressions_lower", "1000", "3000"),
        ("text", JOB, EDITED_JOB),
    ]
    (attachment,) = found["attachments"]
    assert (evidence.root / attachment["path"]).read_bytes() == SCREENSHOT
    assert attachment["path"] == f"attachments/{sha256_bytes(SCREENSHOT)}.png"

    text = adaudit(evidence, "trace", "1").stdout
    for shown in (first["source_sha256"], came_as, found["label"]["model_id"], "Dagster run test-run", "Screen.PNG"):
        assert shown in text
    assert TOKEN not in text


def test_a_class_leads_to_the_ads_whose_mean_it_is_and_to_their_corrections(evidence):
    found = traced(evidence, "Employment")
    assert found["ad_ids"] == ["1", "4", "5"]
    shares = [one["skew"]["female_share"] for one in found["ads"]]
    assert found["row"]["female_share"] == pytest.approx(sum(shares) / 3)
    assert [(one["label"]["correction"] or {}).get("reviewer") for one in found["ads"]] == [None, REVIEWER, None]
    text = adaudit(evidence, "trace", "class_skew:employment", "--limit", "2").stdout
    assert f"employment, by {REVIEWER} on" in text
    assert "And 1 more ad." in text


def test_a_finding_leads_to_its_query_and_to_the_runs_that_dagster_knows(demo, tmp_path):
    ((finding_id, ad_ids),) = query(demo, "select finding_id, ad_ids from findings order by rank limit 1")
    found = traced(demo, finding_id, "--limit", "1")
    assert (found["ad_ids"], found["is_synthetic"]) == (ad_ids, True)
    seen = found["ads"][0]["observations"][0]
    arrival = seen["arrivals"][-1]
    assert (seen["raw_record"]["id"], arrival["kind"], arrival["query"]["country"]) == (ad_ids[0], "pull", "IE")
    assert arrival["requested_at"][:19] == seen["requested_at"][:19]
    with open_instance(copy_of(demo, tmp_path / "study")) as instance:
        assert all(instance.has_run(one["run_id"]) for one in (arrival, *found["builds"]))
    assert {"sources", "ad_labels", "findings"} <= {build["table"] for build in found["builds"]}
    text = adaudit(demo, "trace", finding_id).stdout
    assert text.startswith("SYNTHETIC DATA")
    assert "country=IE" in text


def test_an_unknown_id_is_named(evidence):
    message = adaudit(evidence, "trace", "1' or '1", exit_code=1).stderr
    assert "no ad, finding or class" in message
    assert "credit, employment, housing" in message


def test_an_attachment_loses_its_token_is_kept_once_and_can_be_repaired(study, tmp_path):
    page = saved(tmp_path / "page.html", f"<a href='?access_token={TOKEN}'>".encode())
    before = read_ledger(study)
    assert "has no ad '9'" in adaudit(study, "attach", "9", page, exit_code=1).stderr
    assert "is no file" in adaudit(study, "attach", "1", page, tmp_path / "absent", exit_code=1).stderr
    assert read_ledger(study) == before

    next(study.attachments.iterdir()).unlink()
    assert "Screen.PNG" in adaudit(study, "run", exit_code=1).stderr
    output = adaudit(study, "attach", "1", page, saved(tmp_path / "renamed.jpg", SCREENSHOT)).stdout
    assert "page.html, less 1 access token" in output
    kept = query(study, "select file_name, path from ad_attachments order by 1")
    assert [(name, (study.root / path).read_bytes()) for name, path in kept] == [
        ("Screen.PNG", SCREENSHOT),
        ("page.html", b"<a href='?access_token=REMOVED'>"),
    ]
    failed = next(entry for entry in read_ledger(study) if entry.get("outcome") == "failed")
    assert failed["failed"] == {"ad_attachments": ["stored_intact"]}


@pytest.mark.parametrize("encode", [gzip.compress, lambda page: b"quoted-printable\n\n" + quopri.encodestring(page)])
def test_an_attachment_that_hides_a_token_is_refused(new_study, tmp_path, encode):
    page = f'<a href="https://example.org/ads/archive/render_ad/?id=1&access_token={TOKEN}">Ad</a>'.encode()
    with pytest.raises(AuditError, match="holds an access token in an encoded or compressed form"):
        attach(new_study.create(), "1", [saved(tmp_path / "page", encode(page))])
    assert not new_study.attachments.exists()


def test_a_build_enters_the_ledger_and_a_run_with_nothing_to_do_does_not(built, tmp_path):
    study = copy_of(built, tmp_path / "study")
    imported, entry = before = read_ledger(study)
    adaudit(study, "run")
    assert read_ledger(study) == before
    assert (entry["kind"], entry["outcome"], entry["ledger_position"]) == ("build", "passed", 1)
    assert entry["software"] == imported["software"]
    assert {"code", "python", "polars", "duckdb"} <= imported["versions"].keys()
    assert entry["config"]["classifier"] == {"mode": "default"}
    assert entry["config_files"] == {"study.toml": sha256_file(study.config)}
    assert [(entry["model_id"],)] == query(study, "select model_id from classifier")
    build = Build(study, STEPS)
    for name, step in STEPS.items():
        told = entry["built"][name]
        assert told["sha256"] == sha256_file(build.files(name)[0])
        assert (told["inputs"], told["passed"]) == ([*step.inputs], [rule.name for rule in step.rules])


def test_stated_lineage_names_only_real_columns_of_real_inputs():
    for name, step in STEPS.items():
        lineage = column_lineage(step, STEPS, {})
        assert {parent for origins in lineage.values() for parent, _ in origins} <= set(step.inputs), name
        stated = {column for pattern in stated_for(step.table) for column in fnmatch.filter(step.table.names, pattern)}
        assert stated <= set(lineage), name
    low = column_lineage(STEPS["trends"], STEPS, {})["difference_low"]
    assert low == [("ad_audiences", name) for name in ("female_share", "age_45_plus_share", "page_id")]


def test_dagster_is_given_lineage_content_hashes_and_a_link_to_the_checks(built, tmp_path):
    study = copy_of(built, tmp_path / "study")
    names = ("class_skew", "class_top_groups", "housing_ads")
    with open_instance(study) as instance:
        events = [instance.get_latest_materialization_event(dg.AssetKey(name)) for name in names]
    made = [event.asset_materialization for event in events]
    assert made[0].tags["dagster/data_version"] == sha256_file(Build(study, STEPS).files("class_skew")[0])
    assert made[0].metadata["check_results"].value == "/assets/class_skew?view=checks"
    skew, tops, listing = (
        {
            column: [f"{dep.asset_key.to_user_string()}.{dep.column_name}" for dep in deps]
            for column, deps in one.metadata["dagster/column_lineage"].value.deps_by_column.items()
        }
        for one in made
    )
    assert skew["female_share"] == listing["female_share"] == ["ad_skew.female_share"]
    assert (listing["text"], listing["source_sha256"]) == (["ads.text"], ["ads.source_sha256"])
    assert "class_skew.ads" not in tops["ads"]  # That input's column of the same name is another figure.
