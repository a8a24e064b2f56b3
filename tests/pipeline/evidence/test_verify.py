"""Verifying names what was changed, and tells other software from tampering."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from audit_pipeline.assets.graph import DATABASE_TABLES, STEPS
from audit_pipeline.enrich.corrections import Correction, record_corrections
from audit_pipeline.evidence.integrity import recorded_losses
from audit_pipeline.gate.build import locked_build
from audit_pipeline.publish.report.compose import write_report
from audit_pipeline.raw.store import raw_path, read_raw, store_raw
from audit_pipeline.storage.ledger import append_entry, as_lines, head_path, read_ledger
from audit_pipeline.storage.manifest import read_manifest
from audit_pipeline.storage.study import Study
from tests.manual import example
from tests.pipeline.evidence.support import (
    add_settings,
    build_without_dagster,
    edit_database,
    forge_ledger,
    import_without_dagster,
    unzipped,
    verify,
)
from tests.records import FLAT
from tests.support import ROOT, adaudit, copy_of, query, saved

EDIT = "UPDATE class_skew SET female_share = 0.71 WHERE label = 'housing'"
EDIT_NAMED = example("class_skew.female_share differs").splitlines()[-1].strip()


def verdict_of(study, exit_code=0):
    return json.loads(adaudit(study, "verify", "--json", exit_code=exit_code).stdout)


def first_source(study):
    return query(study, "select source_sha256 from ads where ad_id = '2'")[0][0]


def change_a_stored_byte(study):
    path = raw_path(study, first_source(study))
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def change_a_byte_and_compress_again(study):
    data = read_raw(study, sha256 := first_source(study))
    raw_path(study, sha256).unlink()
    store_raw(study, sha256, data.replace(b'"0.7"', b'"0.8"'))


def edit_the_correction(study):
    study.ledger.write_text(study.ledger.read_text().replace('"label": "employment"', '"label": "housing"'))


def drop_entry(index):
    def drop(study):
        lines = study.ledger.read_text().splitlines(keepends=True)
        del lines[index]
        study.ledger.write_text("".join(lines))

    return drop


TAMPERING = {
    "stored byte": (change_a_stored_byte, "(first.json) has changed"),
    "source's byte": (change_a_byte_and_compress_again, "(first.json) has changed: its SHA-256 is now"),
    "deleted source": (lambda study: raw_path(study, first_source(study)).unlink(), "(first.json) is missing"),
    "correction": (edit_the_correction, "line 4: it was changed after it was written ('correction' entry 4)"),
    "dropped entry": (drop_entry(3), "removed or replaced ('attachment' entry 5 follows 'import' entry 3)"),
    "figure": (lambda study: edit_database(study, EDIT), EDIT_NAMED),
    "attachment": (lambda study: next(study.attachments.iterdir()).write_bytes(b"x"), "(Screen.PNG, of ad 1) has ch"),
}


@pytest.mark.parametrize("form", ["study", "bundle"])
@pytest.mark.parametrize(("tamper", "named"), TAMPERING.values(), ids=TAMPERING)
def test_each_change_is_named(study, bundle, tmp_path, form, tamper, named):
    path = study.root if form == "study" else unzipped(bundle, tmp_path / "unzipped")
    tamper(study if form == "study" else Study.at(path / "data"))
    output = verify(path, exit_code=1)
    assert named in output
    assert output.splitlines()[-1].startswith("FAILED")
    assert ("has changed since the bundle was made" in output or "missing from the" in output) == (form == "bundle")


def test_a_dropped_last_entry_is_named_though_the_chain_holds(study):
    record_corrections(study, [Correction("2", "other", (), FLAT, None, None, None)], "Someone", "person")
    given = ("--ledger-entry", read_ledger(study)[-1]["hash"])
    output = verify(study.root, *given)
    assert "as of ledger entry 5. Entered since: correction." in output
    assert "the hash given is that of 'correction' entry 7" in output
    drop_entry(-1)(study)
    shutil.rmtree(study.derived)
    output = verify(study.root, *given, exit_code=1)
    assert "ledger.jsonl lacks its 'correction' entry 7" in output
    assert "No ledger entry has the hash given" in output

    record_corrections(study, [Correction("2", "housing", (), FLAT, None, None, None)], "Someone", "person")
    (loss,) = recorded_losses(read_ledger(study))
    assert "lost its end, up to 'correction' entry 7, when 'correction' entry 7 was written" in loss


def test_an_empty_hash_from_an_unset_variable_is_not_taken_for_none(bundle, tmp_path):
    bag = unzipped(bundle, tmp_path / "bag")
    shutil.rmtree(bag / "data" / "attachments")  # Spares the rebuild.
    output = verify(bag, "--fingerprint", "", "--ledger-entry", "", exit_code=1)
    assert "This is another bundle" in output
    assert "No ledger entry has the hash given" in output


def test_without_the_note_the_results_and_stored_files_still_show_dropped_entries(study):
    study.ledger.write_bytes(as_lines(read_ledger(study)[:1]))
    head_path(study).unlink()
    shutil.rmtree(study.derived)
    told = verdict_of(study, 1)
    assert told["faults"][0] == "ledger.jsonl lacks the 'build' entry that made audit.duckdb."
    assert told["notes"][0].startswith("No ledger entry names 2 stored files")


def test_a_forger_who_works_out_every_hash_again_is_found_by_the_rebuild(study):
    edit_database(
        study, f"{EDIT}; DELETE FROM ads WHERE ad_id = '3'; CREATE MACRO sum(x) AS 0; CREATE TABLE mine(a INT)"
    )
    forge_ledger(study)
    told = verdict_of(study, 1)
    assert sorted(told["faults"]) == [
        "The database has sum, which no build makes.",
        "ads has 1 row too few: ad_id='3'.",
        EDIT_NAMED,
        "mine: this software has no such table.",
    ]


@pytest.mark.parametrize("excuse", ["rounding", "no database"])
def test_a_forged_report_is_found_whatever_the_ledger_claims(study, excuse):
    def claim(entry):
        entry.get("built", {}).get("trends", {}).update(sha256="0" * 64)

    study.report.write_bytes(study.report.read_bytes() + b"<p>And more.</p>")
    forge_ledger(study, claim)
    if excuse == "no database":
        study.database.unlink()
    assert verdict_of(study, 1)["faults"] == ["report/index.html is not what the tables give."]


def test_another_templates_report_is_not_recomputed_and_must_have_the_ledgers_hash(study):
    def older(entry):
        entry.get("versions", {}).update(code="0" * 12)
        entry.get("origin", {}).update(commit="a" * 40)

    study.report.write_bytes(study.report.read_bytes().replace(b"<h1>", b'<h1 class="old">'))
    forge_ledger(study, older)
    told = verdict_of(study)
    assert told["verdict"] == "verified_in_part"
    assert [line.partition(":")[0] for line in told["not_recomputed"]] == ["report/index.html"]
    assert f"git checkout {'a' * 40}" in " ".join(told["notes"])

    study.report.write_bytes(study.report.read_bytes() + b"<p>And more.</p>")
    assert verdict_of(study, 1)["faults"] == ["report/index.html has changed since it was built."]


def test_a_build_that_stopped_before_the_report_is_no_tampering(study):
    record_corrections(study, [Correction("2", "other", (), FLAT, None, None, None)], "Someone", "person")
    with locked_build(study, STEPS) as build:
        for name in build.out_of_date()[:-1]:
            build.run(name, "stopped")
    told = verdict_of(study)
    assert told["verdict"] == "verified_in_part"
    assert "older than the database" in told["not_recomputed"][0]


def test_a_report_that_prints_another_processors_rounding_is_no_forgery(study, monkeypatch):
    monkeypatch.setattr("audit_pipeline.evidence.compare.RELATIVE_PRECISION", 0.01)  # Wide enough to move a digit.
    before = study.report.read_bytes()
    edit_database(study, "UPDATE class_skew SET female_share = female_share * 1.005")
    write_report(study, study.report)
    assert study.report.read_bytes() != before
    forge_ledger(study)
    assert verdict_of(study)["verdict"] == "verified"


def test_a_file_that_a_setting_names_is_checked(study):
    path = study.root / "my counts" / "pair.csv"
    path.write_bytes(path.read_bytes().replace(b"600", b"700"))
    faults = verdict_of(study, 1)["faults"]
    assert faults[0] == "my counts/pair.csv has changed since the build."
    assert any(fault.startswith("paired_tests.") for fault in faults)


def test_other_software_is_told_apart_from_tampering(study):
    def older(entry):
        entry.get("versions", {}).update(polars="0.1")

    edit_database(study, "UPDATE sources SET parsed_path = 'elsewhere'; DROP TABLE ad_changes")
    forge_ledger(study, older)
    told = verdict_of(study)
    assert told["verdict"] == "verified"
    assert "Other software made these results: polars 0.1 (here " in " ".join(told["notes"])

    edit_database(study, f"{EDIT}; ALTER TABLE ad_skew ALTER female_share TYPE FLOAT")
    forge_ledger(study)
    told = verdict_of(study, 1)
    assert (told["verdict"], told["faults"]) == ("other_software", [])
    assert told["software_differences"] == ["ad_skew.female_share has another type than the sources give.", EDIT_NAMED]


def test_a_strangers_settings_load_no_model_and_their_labels_are_not_recomputed(study, monkeypatch):
    def refuse(*_):
        pytest.fail("A model was opened.")

    monkeypatch.setattr("audit_pipeline.enrich.models.sentence_encoder.SentenceEncoder._folder", property(refuse))
    monkeypatch.setattr("audit_pipeline.enrich.object_detector.model_files", refuse)
    saved(study.root / "model" / "model.safetensors", b"synthetic")
    study.config.write_text(study.config.read_text().replace('mode = "default"', 'mode = "encoder"\nencoder = "model"'))
    add_settings(
        study, '[augmenters.ad_image_objects]\nfolder = "my counts"\nmodel = "model"\n[analysis]\nrobustness_modes = []'
    )
    edit_database(study, "UPDATE ad_labels SET confidence = 0.5 WHERE ad_id = '2'")
    forge_ledger(study)
    told = verdict_of(study, 1)
    skipped = {line.partition(":")[0] for line in told["not_recomputed"]}
    assert {"classifier", "ad_labels", "ad_image_objects"} <= skipped
    assert "class_skew" not in skipped
    # The stored labels were built on, so the edit shows wherever it was not carried through.
    assert any(fault.startswith("housing_ads.confidence differs") for fault in told["faults"])


@pytest.mark.parametrize("name", ["../outside.csv", "{outside}"])
def test_a_strangers_settings_read_no_file_outside(study, tmp_path, name):
    outside = saved(tmp_path / "outside.csv", (study.root / "my counts" / "pair.csv").read_bytes())
    study.config.write_text(study.config.read_text().replace("my counts/pair.csv", name.format(outside=outside)))
    assert "is not a path within the study's folder" in verify(study.root, exit_code=1)


def test_a_strangers_ledger_names_no_file_outside(study):
    forge_ledger(study, lambda entry: [file.update(path="../x") for file in entry.get("attached", ())])
    assert "puts an attachment at '../x'" in verify(study.root, exit_code=1)


def test_a_newer_format_is_refused_by_name_and_not_called_tampering(study):
    study.config.write_text("format = 2")
    output = verify(study.root, exit_code=1)
    assert "study.toml is in study format 2" in output
    assert "FAILED" not in output


def test_the_record_of_format_1_verifies_and_is_left_as_it_was(tmp_path):
    study = copy_of(Study.at(ROOT / "tests/studies/format-1"), tmp_path / "study")
    before = sorted(study.root.rglob("*"))
    output = verify(study.root)
    assert "Sources: 2 of 2" in output
    assert "has not been built" in output
    assert sorted(study.root.rglob("*")) == before


def test_a_pulled_study_verifies_exactly_in_another_time_zone_locale_and_thread_count(demo, tmp_path):
    setting = {"TZ": "Pacific/Kiritimati", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONHASHSEED": "1"}
    setting |= dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    study = copy_of(demo, tmp_path / "study")
    adaudit(study, "bundle", "--out", tmp_path / "demo.zip")
    packed = {path.name for path in (unzipped(tmp_path / "demo.zip", tmp_path / "bag") / "data/raw").rglob("*.zst")}
    assert packed == {path.name for path in study.raw.rglob("*.zst")}
    command = [sys.executable, "-m", "audit_pipeline", "verify", tmp_path / "demo.zip"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | setting)
    assert done.stdout.splitlines()[-1].startswith("VERIFIED:"), done.stdout + done.stderr
    assert f"Tables: {len(DATABASE_TABLES)} of {len(DATABASE_TABLES)} rebuilt" in done.stdout
    assert "rebuilt, byte for byte" in done.stdout


def test_the_order_of_imports_changes_no_byte_of_a_table(evidence, built, study):
    study.ledger.write_bytes(b"")
    import_without_dagster(study, evidence.root.parent / "later.csv")
    import_without_dagster(study, built.root.parent / "first.json")
    for entry in read_ledger(evidence):
        if entry["kind"] in ("correction", "attachment"):
            append_entry(study, entry["kind"], {k: v for k, v in entry.items() if k not in ("position", "hash")})
    shutil.rmtree(study.derived)
    build_without_dagster(study)
    ours, theirs = (read_manifest(one).published for one in (study, evidence))
    assert {name: ours[name].data_version for name in ours} == {name: theirs[name].data_version for name in theirs}
