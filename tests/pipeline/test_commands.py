import csv
import io
import json
import shutil
import subprocess
import sys

import pytest
import zstandard

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.runs import run_build, run_import
from audit_pipeline.errors import GateError
from audit_pipeline.gate.build import Build
from audit_pipeline.raw import parsed
from audit_pipeline.raw.store import read_raw
from audit_pipeline.raw.tokens import remove_tokens
from audit_pipeline.storage.manifest import read_manifest
from audit_pipeline.storage.study import Study
from audit_pipeline.synthetic.generator import PLANTED_FEMALE_SHARE, generate_ads
from tests.records import PIZZA, TOKEN, ad, as_array, as_csv, as_lines, as_page, varied_ads
from tests.support import ROOT, adaudit, all_tables, copy_of, query, saved

ODD_NAME = "it's apart [1] #2 100% %41" + ("" if sys.platform == "win32" else " why? *")


def record(study):
    return {path: path.read_bytes() for path in (study.ledger, study.database, study.report, *study.raw.rglob("*.zst"))}


def data_versions(study):
    return {name: published.data_version for name, published in read_manifest(study).published.items()}


def test_the_demo_recovers_its_planted_skews_and_gives_way_to_real_data(demo, tmp_path):
    study = copy_of(demo, tmp_path / "study")
    assert "SYNTHETIC DATA" in adaudit(study, "demo").stdout
    assert "Synthetic data." in study.report.read_text(encoding="utf-8")
    assert "Synthetic data" in adaudit(study, "sql", "from class_skew").stderr
    shares = "select label, female_share, female_share_low, female_share_high from class_skew"
    found = query(study, f"{shares} where label <> 'unclear'")
    assert query(study, "select avg((label = 'unclear')::int) < 0.01 from ad_labels") == [(True,)]
    assert {row[0]: row[1] for row in found} == pytest.approx(PLANTED_FEMALE_SHARE, abs=0.005)
    assert all(low < PLANTED_FEMALE_SHARE[label] < high for label, _, low, high in found)
    top_ages = "select label, arg_max(top_group, ads) from class_top_groups where dimension = 'age' group by label"
    assert dict(query(study, top_ages)).items() >= {"housing": "25-34", "credit": "35-44", "political": "65+"}.items()
    real_looking = "from ads where not is_synthetic or page_name not like 'Fictional %' or library_url is not null"
    assert query(study, real_looking) == []

    adaudit(study, "run", saved(tmp_path / "real.json", as_page([ad(1)])))
    assert query(study, "select ad_id from ads") == [("1",)]
    assert "holds real ads" in adaudit(study, "demo", exit_code=1).stderr


def test_the_generator_is_seeded():
    assert generate_ads(1, advertisers=2) == generate_ads(1, advertisers=2) != generate_ads(2, advertisers=2)


def test_the_record_alone_gives_the_same_tables_whatever_the_order_and_repeats(tmp_path):
    files = [
        saved(tmp_path / "a.json", as_array([ad(1, women=0.1), ad(2), {"no": "id"}])),
        saved(tmp_path / "b.jsonl", as_lines([ad(1, women=0.2), ad(3)])),
        saved(tmp_path / "c.csv", as_csv([ad(1, women=0.3), ad(4)])),
    ]
    together, apart = Study.at(tmp_path / "together"), Study.at(tmp_path / ODD_NAME)
    adaudit(together, "run", *files)
    for file in reversed(files):
        run_import(apart, [file])
    for folder in (apart.derived, apart.dagster_home):
        shutil.rmtree(folder)
    adaudit(apart, "run", history=True)
    assert all_tables(apart) == all_tables(together)
    assert set(tmp_path.iterdir()) == {*files, together.root, apart.root}
    assert data_versions(apart) == data_versions(together)
    assert "Everything is up to date" in adaudit(apart, "run", *files).stderr
    assert apart.report.read_bytes() == together.report.read_bytes()

    assert query(apart, "select file_name, position, ad_id from rejected_records") == [("a.json", 3, None)]
    for ad_id, sha256, position in query(apart, "select ad_id, source_sha256, position from ads where ad_id = '2'"):
        assert json.loads(read_raw(apart, sha256))[position - 1]["id"] == ad_id


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("empty.json", b"", "it is empty"),
        ("cut.json", as_array(varied_ads())[:500], "it is cut short at line"),
        ("recipes.csv", b"dish,minutes\nsoup,30\n", "it is neither JSON nor"),
    ],
    ids=["empty", "truncated", "unrelated"],
)
def test_a_bad_file_leaves_the_study_unharmed(study, tmp_path, name, data, cause):
    before, tables = record(study), all_tables(study)
    result = adaudit(study, "run", saved(tmp_path / name, data), exit_code=1)
    assert f"{name}: {cause}" in result.stderr
    after = record(study)
    assert after.keys() == before.keys()
    assert after[study.ledger].startswith(before[study.ledger])
    assert [table for table, rows in all_tables(study).items() if rows != tables[table]] == ["refused_files"]
    assert "Everything is up to date" in adaudit(study, "run").stderr


def test_good_files_import_beside_a_bad_one_and_no_token_stays_while_a_notebook_holds_the_database(
    study, tmp_path, monkeypatch
):
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    parse, parsed_sizes = parsed.parse_to_parquet, []
    monkeypatch.setattr(
        parsed, "parse_to_parquet", lambda data, *rest: parsed_sizes.append(len(data)) or parse(data, *rest)
    )
    link = f"https://example.com/?id=6&access_token={TOKEN}"
    page = as_page([ad(6, ad_snapshot_url=link), ad(7, spend=link)], paging={"next": link})
    files = [
        saved(tmp_path / f"ads?access_token={TOKEN}", page),
        saved(tmp_path / f"cut?access_token={TOKEN}", page[:-9]),
    ]
    with subprocess.Popen(
        [sys.executable, "-c", hold, study.database], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as notebook:
        notebook.stdout.readline()
        result = adaudit(study, "run", *files, exit_code=1, history=True)
    assert "cut?access_token=REMOVED: it is cut short" in result.stderr
    assert "1 record set aside" in result.stdout
    assert query(study, "select max(ad_id) from ads") == [("6",)]
    assert query(study, "select ad_id, position from rejected_records") == [("7", 2)]
    assert parsed_sizes == [len(remove_tokens(file.read_bytes())[0]) for file in files]

    assert TOKEN[:20] not in result.output
    for path in filter(lambda path: path.is_file(), study.root.rglob("*")):
        data = zstandard.decompress(path.read_bytes()) if path.suffix == ".zst" else path.read_bytes()
        assert TOKEN[:20].encode() not in data, path
    assert TOKEN[:20] not in str(all_tables(study))


def test_an_ad_that_is_only_an_id_finishes_and_says_so(new_study, tmp_path):
    summary = adaudit(new_study, "run", saved(tmp_path / "id.json", b'{"data": [{"id": "9"}]}')).stdout
    for said in ("No ad has demographics", "No ad is labelled housing", "could not be read: 1 with no words"):
        assert said in summary
        assert said in new_study.report.read_text(encoding="utf-8")
    assert query(new_study, "select label, ads, advertisers, female_share from class_skew") == [("unclear", 1, 0, None)]


def test_withdrawing_leaves_a_source_out_and_in_the_record(study, built):
    before = all_tables(study)
    assert "The study has no ads" in adaudit(study, "withdraw", "first.json", "--reason", "wrong search").stdout
    assert query(study, "select status from sources") == [("withdrawn",)]
    assert len(list(study.raw.rglob("*.zst"))) == 1
    assert "stays withdrawn" in adaudit(study, "run", built.root.parent / "first.json").stderr
    adaudit(study, "withdraw", "--undo", before["sources"][0][0][:8])
    assert all_tables(study) == before


def test_tables_that_predate_an_import_are_refused_as_inputs(study, tmp_path):
    run_import(study, [saved(tmp_path / "more.json", as_page([ad(6)]))])
    with pytest.raises(GateError, match="the inputs of sources have changed"):
        run_build(study, ["ad_skew"])


def test_a_study_of_format_1_opens(tmp_path):
    study = copy_of(Study.at(ROOT / "tests/studies/format-1"), tmp_path / "study")
    adaudit(study, "run")
    assert query(study, "select ad_id, female_share from ad_skew") == [
        ("1", 0.25),
        ("2", 0.7),
        ("3", 0.4),
        ("4", 0.5),
        ("5", 1),
    ]
    assert query(study, "select file_names, status, country from sources order by 1") == [
        (["kept.json"], "active", "US"),
        (["withdrawn.csv"], "withdrawn", "US"),
    ]


def test_two_runs_at_once_both_finish(study, tmp_path):
    command = [sys.executable, "-m", "audit_pipeline", "run", "--study", study.root]
    runs = [subprocess.Popen([*command, saved(tmp_path / f"{n}.json", as_page([ad(n, PIZZA)]))]) for n in (6, 7)]
    assert [run.wait(300) for run in runs] == [0, 0]
    assert query(study, "select count(*) from ads") == [(7,)]
    assert Build(study, STEPS).out_of_date() == []


def test_sql_formats(built):
    sql = "select ad_id, started_at, publisher_platforms, spend_upper from ads where ad_id = '1'"
    assert json.loads(adaudit(built, "sql", sql, "--format", "json").stdout) == [
        {
            "ad_id": "1",
            "started_at": "2024-03-15T00:00:00",
            "publisher_platforms": ["facebook", "instagram"],
            "spend_upper": None,
        }
    ]
    assert (
        adaudit(built, "sql", sql, "--format", "csv").stdout.splitlines()[1]
        == '1,2024-03-15 00:00:00,"[""facebook"",""instagram""]",'
    )
    assert "NULL" in adaudit(built, "sql", sql).stdout


def test_text_stays_text_in_a_spreadsheet_and_a_terminal(built):
    sql = "select '=1+1', '@x', -2, '[red]' || chr(27) || '[2J'"
    assert list(csv.reader(io.StringIO(adaudit(built, "sql", sql, "--format", "csv").stdout)))[1][:3] == [
        "'=1+1",
        "'@x",
        "-2",
    ]
    assert "[red]\\x1b[2J" in adaudit(built, "sql", sql).stdout


def test_no_format_lets_a_control_code_reach_the_terminal(built):
    text = "a\x1b[2J\x9b31m\x7f\rb\u202e"
    sql = f"select '{text}' as \"{text}\", ['{text}'] as texts, {{'key': '{text}'}} as nested, 'é\r\nb' as lines"
    printed = {form: adaudit(built, "sql", sql, "--format", form).stdout_bytes for form in ("table", "csv", "json")}
    for output in printed.values():
        assert set(output.decode().replace("\r\n", "\n")).isdisjoint("\x1b\x9b\x7f\r\u202e\ufeff")
    assert json.loads(printed["json"]) == [{text: text, "texts": [text], "nested": {"key": text}, "lines": "é\r\nb"}]
    _, row = csv.reader(io.StringIO(printed["csv"].decode(), newline=""))
    assert (row[0], json.loads(row[1]), row[3]) == (r"a\x1b[2J\x9b31m\x7f\rb\u202e", [text], "é\r\nb")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("delete from ads", "read-only"),
        ("copy ads to 'ads.csv'", "read-only"),
        ("select 1; drop table ads", "one query"),
        ("select nothing from ads", "nothing"),
        ("selct 1", "syntax error"),
    ],
)
def test_sql_mistakes(built, sql, message):
    assert message in adaudit(built, "sql", sql, exit_code=1).stderr


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["run"], 1, "There is no study"),
        (["sql", "select 1"], 1, "There is no study"),
        (["withdraw", "a.json"], 1, "There is no study"),
        (["run", "absent.json"], 1, "absent.json: no such file"),
        (["run", ".", "--country", "Germany"], 2, "not a two-letter ISO country code"),
        (["run", "--country", "DE"], 2, "none were given"),
    ],
)
def test_a_mistake_makes_no_study(new_study, arguments, exit_code, message):
    assert message in adaudit(new_study, *arguments, exit_code=exit_code).stderr
    assert not new_study.root.exists()
