"""Nothing that adaudit writes is read back in as ads."""

import shutil
import zipfile

import pytest

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.errors import OwnOutputError
from audit_pipeline.raw.formats import recognise
from audit_pipeline.raw.formats.own_output import refuse_own_table
from audit_pipeline.storage.study import Study
from tests.support import CASES, adaudit, parse, query, saved
from tests.unit.frames import imported, tables_of

AUDIENCES = "ad_id,country,is_main_country,female_25_34,male_25_34\n1,IE,true,1.0,0.0\n"


def test_a_folder_with_every_kind_of_output_imports_as_it_did_before(tmp_path):
    folder = shutil.copytree(CASES / "sums/reimport", tmp_path / "work")
    study = Study.at(folder / "study")
    adaudit(study, "run", folder, "--country", "IE")
    for form in ("csv", "parquet", "xlsx"):
        adaudit(study, "export", "--format", form, "--out", folder / form)
    adaudit(study, "dossier", "91", "--out", folder / "dossier.html")
    adaudit(study, "review", "--label", "employment", "--export", folder / "review.csv")

    adaudit(study, "bundle", "--out", folder / "bundle.zip")
    for form in ("csv", "json"):
        result = adaudit(study, "sql", "select ad_id, columns('male') from ad_audiences", "--format", form)
        saved(folder / f"query.{form}", result.stdout_bytes)
    with zipfile.ZipFile(folder / "bundle.zip") as bundle:
        bundle.extractall(folder / "unpacked")
    shutil.make_archive(folder / "backup", "zip", folder, "study")

    said = adaudit(study, "run", folder, "--country", "IE").stderr
    skipped = [line for line in said.splitlines() if line.startswith("Skipped")]
    assert "Read 2 files; 0 new" in said
    assert [line for line in skipped if "adaudit's own output" not in line] == []
    assert len(skipped) == sum(1 for form in ("csv", "parquet", "xlsx") for _ in (folder / form).iterdir()) + 8
    assert query(study, "select female_share from ad_skew") == [(0.6,)]


def test_every_table_is_known_by_its_columns_even_without_a_later_one():
    """If this fails for a new table, add its header to raw/formats/own_headers.csv."""
    for step in STEPS.values():
        names = step.table.names
        with pytest.raises(OwnOutputError):
            parse((",".join(names[:-1] if len(names) > 5 else names) + "\n").encode())


def test_a_users_table_may_share_names_with_adaudits():
    data = (
        b"ad_id,page_id,page_name,text,impressions_lower,impressions_upper,female_25_34,male_25_34\n1,2,a,b,0,9,1,0\n"
    )
    assert parse(data)["reason"].to_list() == [None]


@pytest.mark.parametrize("coined", ["text_status", "is_doubtful"])
def test_a_coined_name_tells_only_among_adaudits_columns_and_without_a_mapping(coined):
    for columns in ("id,page_id,page_name,ad_creative_bodies", "ad_id,page_id,page_name,ad_delivery_start_time"):
        assert parse(f"{columns},{coined}\n1,2,a,2024-03-01,x\n".encode())["reason"].to_list() == [None]
    result = ["ad_id", coined, "female_25_34", "my_note"]
    with pytest.raises(OwnOutputError):
        refuse_own_table(result, is_mapped=False)
    refuse_own_table(result, is_mapped=True)
    for step in STEPS.values():
        with pytest.raises(OwnOutputError):
            refuse_own_table(list(step.table.names), is_mapped=True)


def test_an_export_that_an_earlier_release_stored_is_left_out(new_study, tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(recognise, "refuse_own_table", lambda header, is_mapped: None)
        imported(new_study, CASES / "sums/reimport", saved(tmp_path / "ad_audiences.csv", AUDIENCES.encode()))
    shutil.rmtree(new_study.derived)
    tables = tables_of(new_study)
    assert sorted(tables.sources["status"]) == ["active", "active", "own_output"]
    assert tables.demographics.filter(gender="female")["share"].item() == 0.6
