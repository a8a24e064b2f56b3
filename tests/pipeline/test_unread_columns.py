"""What an import says of the columns that it does not know. The tables are model-written."""

import json
import re

import pytest

from audit_pipeline.cli.imports import summary
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.ledger import read_ledger
from tests.pipeline.test_mappings import configured
from tests.records import JOB, ad, as_array, as_page
from tests.shapes import table, workbook
from tests.support import saved
from tests.unit.frames import imported, tables_of
from tests.unit.test_ordinary_files import IDS, case

OWN = {"Ad no.": 17, "Company": "Acme", 'The "copy"': JOB, "First shown": "2024-03-04", "Colour": "red"}


def mapping_in(message):
    return re.search(r"\n\n(\[mappings\..*?\n)(?:\n|\Z)", message, re.DOTALL)[1]


def after_pasting(study, path):
    with pytest.raises(AuditError, match=r"paste it into study\.toml") as refusal:
        imported(study, path)
    assert "mappings" not in json.dumps(read_ledger(study))
    return imported(configured(study, mapping_in(str(refusal.value))), path)


def test_unread_columns_are_said_and_kept(new_study, tmp_path):
    tables = imported(new_study, *(saved(tmp_path / name, case("wide-regions.csv")) for name in ("a.csv", "b.csv")))
    assert tables.sources["unread_columns"].to_list() == [["Prague", "Zlín Region"]]
    assert summary(tables.staged.frame)[3:] == ["Not read in a.csv and 1 other file: 'Prague', 'Zlín Region'."]


def test_among_many_unread_columns_those_about_the_audience_are_named(new_study, tmp_path):
    record = ad(1) | {f"column {number}": 1 for number in range(40)} | {"views by gender": 1}
    tables = imported(new_study, saved(tmp_path / "a.json", as_page([record])))
    assert re.match("Not read in a.json: 'views by gender', .* and 16 more", summary(tables.staged.frame)[-1])
    assert len(tables.sources["unread_columns"][0]) == 41


def test_an_import_with_no_audience_says_so(new_study, tmp_path):
    tables = imported(new_study, saved(tmp_path / "a.csv", case("prefixed-ids.csv")))
    assert summary(tables.staged.frame)[-1].startswith("No ad in a.csv came with an audience")
    tables = imported(new_study, saved(tmp_path / "b.json", case("apify-ad-details.json")))
    assert tables.ads["ad_id"].to_list() == IDS
    assert not any("No ad" in line for line in summary(tables.staged.frame))


@pytest.mark.parametrize(
    "save",
    [
        table,
        workbook,
        as_array,
        lambda rows: b"Ads for March; by Ana\n\n" + table(rows, ";"),
        lambda rows: json.dumps({"count": 1, "found": rows}).encode(),
        lambda rows: json.dumps({"data": rows}).encode(),
    ],
)
def test_a_suggested_mapping_works_as_it_is_pasted(save, new_study, tmp_path):
    tables = after_pasting(new_study, saved(tmp_path / "ads", save([OWN])))
    ((ad_id, page_name, text, start),) = tables.ads.select("ad_id", "page_name", "text", "started_at").rows()
    assert (ad_id.partition(":")[2], page_name, text, start.day) == ("17", "Acme", JOB, 4)
    assert tables.sources["unread_columns"].to_list() == [["Colour"]]


@pytest.mark.parametrize(
    ("rows", "reach"),
    [
        ([OWN | {"Women 25 to 34 (%)": 20, "Men 25 to 34 (%)": 80}], [None, None]),
        ([OWN | {"Sex": sex, "Band": "25-34", "People reached": n} for sex, n in (("W", 20), ("M", 80))], [20, 80]),
    ],
)
def test_a_suggested_mapping_names_the_audience(rows, reach, new_study, tmp_path):
    cells = after_pasting(new_study, saved(tmp_path / "ads.csv", table(rows))).demographics
    assert cells.select("age", "gender", "share").rows() == [("25-34", "female", 0.2), ("25-34", "male", 0.8)]
    assert cells["reach"].to_list() == reach


def test_a_suggested_mapping_keeps_another_platforms_age_bands(new_study, tmp_path):
    groups = (("women", "under 18", 1), ("women", "55+", 1), ("men", "55+", 2))
    rows = [OWN | dict(zip(("Sex", "Age group", "Views"), group, strict=True)) for group in groups]
    cells = after_pasting(new_study, saved(tmp_path / "ads.csv", table(rows))).demographics
    assert cells.filter(age="55+").select("gender", "share", "reach").rows() == [
        ("female", 0.25, None),
        ("male", 0.5, None),
    ]


def test_names_in_another_language_and_a_link_to_the_library(new_study, tmp_path):
    row = {"Kennung": IDS[0], "Anzeige": JOB, "Verweis": f"https://www.facebook.com/ads/library/?id={IDS[0]}"}
    tables = after_pasting(new_study, saved(tmp_path / "ads.csv", table([row])))
    assert tables.ads.select("ad_id", "text").rows() == [(IDS[0], JOB)]


@pytest.mark.parametrize("save", [table, as_array])
@pytest.mark.parametrize("audience", [{"Women": 0.2, "Men": 0.8}, {"female_25-34": 0.2, "male_25-34": 0.8}])
def test_a_file_that_is_read_in_part_gets_a_mapping_for_the_rest(save, audience, new_study, tmp_path):
    row = {"ad_archive_id": IDS[0], "page_id": 5, "max_spend": 99, "Werbetext": JOB, **audience}
    (note,) = imported(new_study, saved(tmp_path / "ads", save([row]))).staged.notes
    tables = tables_of(configured(new_study, mapping_in(note)))
    assert tables.ads.select("ad_id", "page_id", "spend_upper", "text").rows() == [(IDS[0], "5", 99, JOB)]
    assert tables.demographics["share"].to_list() == [0.2, 0.8]


def test_a_mapping_with_no_audience_takes_none_from_another_file(new_study, tmp_path):
    study = configured(new_study, '[mappings.clips]\nad_id = "id"\npage_name = "page_name"')
    tables = imported(study, saved(tmp_path / "a.json", as_array([ad(1)])), saved(tmp_path / "b.csv", table([ad(2)])))
    assert tables.demographics["ad_id"].unique().sort().to_list() == ["1", "2"]
