import codecs
import csv
import json
from datetime import datetime

import duckdb
import openpyxl
import polars as pl
import pytest

from audit_pipeline.errors import AuditError
from audit_pipeline.publish.exports import workbook
from audit_pipeline.publish.exports.files import chosen_tables, write_files
from audit_pipeline.wording import spreadsheet_text
from tests.support import adaudit, all_tables, query

LONG_ID = "0012345678901234567890"
TEXTS = [
    *("=1+1", "+31 20", "-5% off", "@here", " \t=A1", "{=SUM(A1)}", "<r><t>rich</t></r>", "https://example.org", "007"),
    *('a "quote", and\na line', "مرحبا 🚚", "x" * 32_767),
]
KEYS = {"ads": ("ad_id", "text")}
FORMULA = sorted(TEXTS).index("=1+1")


@pytest.fixture
def database():
    with duckdb.connect() as database:
        database.execute("CREATE TABLE data_dictionary AS SELECT unnest(['ads', 'other']) AS table_name")
        database.execute(
            "CREATE TABLE ads AS SELECT ? AS ad_id, unnest(?) AS text, -0.5::DOUBLE AS gap, ['=é'] AS terms, "
            "TIMESTAMP '2024-03-15 10:30:00' AS started_at, 9007199254740993 AS reach, NULL::INT AS spend",
            [LONG_ID, TEXTS],
        )
        database.execute("COMMENT ON TABLE ads IS 'Ads.'; COMMENT ON TABLE data_dictionary IS 'Columns.'")
        yield database


def test_in_excel_ids_and_ad_text_stay_text(database, tmp_path):
    assert workbook.write_workbook(chosen_tables(database, KEYS), [], tmp_path / "a.xlsx") == []
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    rows = list(book["ads"].iter_rows(min_row=2))
    assert [(row[1].value, row[1].data_type) for row in rows] == [(text, "s") for text in sorted(TEXTS)]
    started = datetime(2024, 3, 15, 10, 30)
    assert [cell.value for cell in rows[FORMULA]] == [
        LONG_ID,
        "=1+1",
        -0.5,
        '["=é"]',
        started,
        "9007199254740993",
        None,
    ]
    assert list(book["data_dictionary"].values) == [("table_name",), ("ads",)]


def test_what_excel_cannot_hold_is_said(database, tmp_path, monkeypatch):
    database.execute("UPDATE ads SET text = repeat('🚚', 20000) WHERE text = '007'")
    tables, target = chosen_tables(database, KEYS), tmp_path / "a.xlsx"
    assert workbook.write_workbook(tables, [], target) == ["ads has 1 text cut to Excel's 32,767 characters."]

    monkeypatch.setattr(workbook, "SHEET_ROWS", 5)
    with pytest.raises(AuditError, match="ads has 12 rows, more than a sheet holds"):
        workbook.write_workbook(tables, [], target)
    (loss,) = workbook.write_workbook(tables, [], target, skip_long=True)
    book = openpyxl.load_workbook(target)
    assert (book.sheetnames, book["About"]["A1"].value) == (["About", "data_dictionary"], loss)


def test_csv_guards_text_and_leaves_numbers_alone(database, tmp_path):
    write_files(chosen_tables(database, KEYS), [], tmp_path, "csv")
    assert all(file.read_bytes().startswith(codecs.BOM_UTF8) for file in tmp_path.glob("*.csv"))
    with (tmp_path / "ads.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == [spreadsheet_text(text) for text in sorted(TEXTS)]
    first = rows[FORMULA]
    assert (first["text"], first["ad_id"], first["gap"], first["spend"]) == ("'=1+1", LONG_ID, "-0.5", "")
    assert (json.loads(first["terms"]), first["started_at"]) == (["=é"], "2024-03-15 10:30:00")


def test_parquet_holds_every_table_exactly(built, tmp_path):
    adaudit(built, "export", "--format", "parquet", "--out", tmp_path / "out")
    assert {path.stem: pl.read_parquet(path).rows() for path in (tmp_path / "out").glob("*.parquet")} == all_tables(
        built
    )


def test_the_command_points_excel_users_to_a_workbook(built, tmp_path):
    assert "For Excel, use --format xlsx" in adaudit(built, "export", "ads", "--out", tmp_path / "csv").stderr
    assert "Excel" not in adaudit(built, "export", "ads", "--out", tmp_path / "a.xlsx").stderr


def test_the_command_marks_synthetic_data_and_overwrites_only_when_told(demo, tmp_path):
    target = tmp_path / "findings.XLSX"
    adaudit(demo, "export", "Findings", "--out", target)
    book = openpyxl.load_workbook(target)
    assert book.sheetnames == ["About", "data_dictionary", "findings"]
    assert book["About"]["A1"].value.startswith("SYNTHETIC DATA")
    assert [(book["findings"].max_row - 1,)] == query(demo, "select count(*) from findings")
    assert "already there" in adaudit(demo, "export", "ads", "--out", target, exit_code=1).stderr
    assert openpyxl.load_workbook(target).sheetnames == book.sheetnames
    adaudit(demo, "export", "class_skew", "--out", target, "--force")
    assert "class_skew" in openpyxl.load_workbook(target).sheetnames


@pytest.mark.parametrize(
    ("arguments", "exit_code", "said"),
    [
        (["export", "finding"], 1, "Did you mean findings"),
        (["export", "--out", "ads.csv"], 2, "must be a folder"),
        (["export", "--format", "csv", "--out", "ads.xlsx"], 2, "must be a folder"),
        (["dossier"], 2, "Name an advertiser"),
        (["dossier", "77", "--platform"], 2, "Name an advertiser"),
        (["dossier", "77", "--out", "a.pdf"], 2, "print it"),
        (["dossier", "nobody"], 1, "No advertiser in this study"),
        (["dossier", "example cafe"], 1, "2 advertisers match 'example cafe'. Give an id:\n  77  Example Café"),
    ],
)
def test_a_bad_request_says_why_and_writes_nothing(built, tmp_path, monkeypatch, arguments, exit_code, said):
    monkeypatch.chdir(tmp_path)
    assert said in adaudit(built, *arguments, exit_code=exit_code).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_dossier_never_prints_settings_that_its_results_do_not_follow(study, tmp_path):
    with study.config.open("a", encoding="utf-8") as config:
        config.write("[analysis]\nsize_floor = 7\n")
    assert "out of date" in adaudit(study, "dossier", "77", "--out", tmp_path / "a.html", exit_code=1).stderr
