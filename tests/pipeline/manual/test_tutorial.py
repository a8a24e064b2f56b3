"""The tutorial from start to end, and what other pages do with a reader's own files."""

import hashlib
import html
import re
import shutil
from pathlib import Path

import openpyxl
import polars as pl

from audit_pipeline.publish.dossier.pages import DRAFT
from audit_pipeline.storage.study import Study
from scripts.write_example_ads import TARGET, example_file
from tests.manual import example
from tests.records import JOB
from tests.support import query, saved

HAULAGE, GAMES = "Fictional Haulage (synthetic)", "Fictional Games (synthetic)"


def test_the_example_file_is_what_its_script_writes():
    assert TARGET.read_text(encoding="utf-8") == example_file()


def test_from_a_file_to_a_verified_dossier(reader, tutorial):
    output = (tutorial / "output.txt").read_text(encoding="utf-8")
    reader.sees("2 leads to check", output)
    assert re.findall(r"(\w+) ads across advertisers", output) == ["Employment"]
    study = Study.at(shutil.copytree(tutorial / "tutorial", "tutorial"))
    findings = "select page_name, kind, status from findings order by page_name"
    assert query(study, findings) == [(GAMES, "gender_targeted", "lead"), (HAULAGE, "gender_targeted", "lead")]

    ads, output = reader.review(
        '--reviewer "Your Name"', label=lambda ad: "other" if "dragon riders" in ad["text"] else "employment"
    )
    assert [ad["page_name"] for ad in ads] == [HAULAGE, HAULAGE, GAMES]
    reader.sees("1 confirmed finding", output)
    assert query(study, findings) == [(HAULAGE, "gender_targeted", "confirmed")]
    [(sentence,)] = query(study, "select sentence from findings")
    assert example("set to be shown only to men").split() == sentence.split()

    reader.run("adaudit dossier Haulage", "haulage.html")
    dossier = html.unescape(Path("haulage.html").read_text(encoding="utf-8"))
    assert all(part in dossier for part in (HAULAGE, "only to men", "Mockbury depot", "Your Name"))
    assert DRAFT not in dossier and GAMES not in dossier
    # The openly targeted job ads ran in other quarters, and so have another control than these.
    control = "baseline = 'control' and audience_group = 'female' and page_id = 'synthetic-1-00001'"
    [(usual,)] = query(study, f"select baseline_share from comparisons where {control}")
    chart = study.report.read_text(encoding="utf-8").partition('class="genders"')[2].partition("</div>")[0]
    assert f">{usual:.1%}<" in chart and f"{usual:.1%}" in dossier

    reader.run("evidence.zip --study tutorial", "evidence.zip")
    reader.sees("VERIFIED:", reader.run("adaudit verify evidence.zip").stdout)


def test_real_files_replace_synthetic_ads(reader, with_leads):
    tables = {
        "ads": ("id,page_id,page_name,ad_delivery_start_time,ad_creative_body", f'7,Example,2024-03-15,"{JOB}"'),
        "ads_demos": ("id,age,gender,percentage", "25-34,male,1"),
        "ads_regions": ("id,region,percentage", "Utrecht,1"),
    }
    for name, (header, row) in tables.items():
        saved(Path(f"exports/fb_{name}.csv"), "\n".join([header, *(f"{n},{row}" for n in range(1, 101))]).encode())
    study = Study.at(with_leads.root.rename("my-audit"))
    reader.sees("Read 3 files", reader.run("--country NL --study my-audit", "100 ads from 1 known advertiser").output)
    assert query(study, "select distinct country from ad_audiences") == [("NL",)]

    study.root.rename("study")
    said = reader.run("adaudit run path/to/exports", "100 ads from", given={"path/to/": ""})
    assert "SYNTHETIC" not in said.output


def test_a_row_leads_to_its_stored_file_and_an_ad_keeps_its_screenshot(reader, with_leads):
    (row,) = reader.rows("select file_names, raw_path")
    assert row["file_names"] == [TARGET.name]
    printed = reader.shell("zstd -dc", {"RAW_PATH": row["raw_path"]})
    assert printed.split()[0] == hashlib.sha256(TARGET.read_bytes()).hexdigest()

    saved(Path("screenshot.png"), b"A picture.")
    reader.run("adaudit attach", given={"1234567890": "synthetic-1-000001"})
    assert query(with_leads, "select ad_id, sha256 from ad_attachments") == [
        ("synthetic-1-000001", hashlib.sha256(b"A picture.").hexdigest())
    ]


def test_a_backup_holds_the_record_and_nothing_that_can_be_rebuilt(reader, with_leads):
    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    reader.shell("rsync -a study/")
    assert set(map(str, files(Path("BACKUP")))) == {".ledger-head.json", "ledger.jsonl"}
    reader.shell("rsync -a --exclude")
    rebuilt = ("derived", "report", "audit.duckdb", ".dagster", ".locks")
    record = {path: data for path, data in files(with_leads.root).items() if path.parts[0] not in rebuilt}
    assert files(Path("BACKUP")) == record
    assert any(path.parts[0] == "raw" for path in record)


def test_exports(reader, with_leads):
    reader.run("adaudit export")
    reader.run("adaudit export --format parquet")
    reader.run("adaudit export findings")
    tables = {name for (name,) in query(with_leads, "show tables")}
    assert {path.stem for path in Path("adaudit-export").glob("*.csv")} == tables
    assert {path.stem for path in Path("tables").glob("*.parquet")} == tables
    assert len(pl.read_csv("adaudit-export/ads.csv")) == len(pl.read_parquet("tables/ads.parquet")) == 40
    workbook = openpyxl.load_workbook("jobs.xlsx")
    assert (workbook["findings"].max_row, workbook["employment_ads"].max_row) == (1 + 2, 1 + 18)
