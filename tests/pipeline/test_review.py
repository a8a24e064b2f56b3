"""`adaudit review` on a built study."""

import csv
import getpass
import socket

import pytest

from tests.records import PIZZA
from tests.support import adaudit, query, saved
from tests.unit.test_review import recorded


def fill_in(path, label, ad_ids):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"correct_label": label if row["ad_id"][1:] in ad_ids else ""} for row in rows)


def test_a_filled_in_export_overrides_the_model_for_identical_texts(study, tmp_path):
    path = tmp_path / "labels.csv"
    adaudit(study, "review", "--label", "employment", "--export", path)
    fill_in(path, "political", {"1"})
    assert "has not been imported" in adaudit(study, "review", "--export", path, exit_code=1).output
    assert (
        "Recorded 1 correction."
        in adaudit(study, "review", "--import", path, "--by", "person", "--reviewer", "ana").output
    )
    corrected = "SELECT ad_id, label, reviewer FROM ad_labels WHERE reviewer IS NOT NULL ORDER BY ad_id"
    assert query(study, corrected) == [("1", "political", "ana"), ("5", "political", "ana")]
    assert "Everything is up to date" in adaudit(study, "review", "--import", path, "--by", "person").output
    assert query(study, "SELECT ad_id, label, reviewer FROM corrections") == [("1", "political", "ana")]
    assert "Nothing is waiting" in adaudit(study, "review", "--label", "political").output


def test_a_sample_is_resumed_after_a_rebuild(study, tmp_path):
    path = tmp_path / "sample.csv"
    assert "5 ads, with 4 texts left" in adaudit(study, "review", "--sample", 10, "--export", path).output
    fill_in(path, "other", {"4"})
    adaudit(study, "review", "--import", path, "--by", "person")
    [(reviewer, sample_id)] = query(study, "SELECT reviewer, sample_id FROM corrections")
    assert reviewer == getpass.getuser()
    output = adaudit(study, "review", "--sample", 10, "--export", path).output
    assert f"Sample {sample_id}" in output
    assert "3 texts left" in output


def test_any_ad_can_be_reached_and_an_unknown_one_is_named(study, tmp_path):
    path = tmp_path / "labels.csv"
    [(page_id, name)] = query(study, "SELECT page_id, page_name FROM ads WHERE ad_id = '4'")
    assert "2 advertisers match" in adaudit(study, "review", "--advertiser", name.upper(), exit_code=1).output
    for options in (("--ad", "4"), ("--advertiser", page_id)):
        adaudit(study, "review", *options, "--export", path)
        assert PIZZA in path.read_text("utf-8")
    for option, cause in (("--ad", "no ad '77'"), ("--finding", "no finding '77'")):
        assert cause in adaudit(study, "review", option, "77", exit_code=1).output


def test_a_bad_file_changes_nothing(study, tmp_path):
    path = saved(tmp_path / "labels.csv", b"ad_id,label\n1,other\n2,flats\n")
    assert "labels.csv, line 3: 'flats'" in adaudit(study, "review", "--import", path, exit_code=1).output
    assert recorded(study) == []


def test_a_port_in_use_is_named(study):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in adaudit(study, "review", "--sample", 9, "--port", port, exit_code=1).output


@pytest.mark.parametrize(
    "arguments",
    [
        "--label jobs",
        "--seed 1",
        "--sample 0",
        "--sample 9 --label credit",
        "--import a --export b",
        "--reviewer=",
        "--by person",
        "--leads --sample 9",
        "--ad 1 --finding F-1",
        "--second --leads",
        "--dismiss F-1",
        "--dismiss F-1 --note why --undo",
        "--dismiss F-1 --note why --export a",
        "--note why",
    ],
)
def test_bad_usage(new_study, arguments):
    adaudit(new_study.create(), "review", *arguments.split(), exit_code=2)
