"""Counts, countries and texts that are not what they seem. All ads are model-written."""

import io
import json

import openpyxl
import polars as pl
import pytest

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.audience.cells import read_cells
from audit_pipeline.raw.audience.groups import Audience, Group
from audit_pipeline.raw.readers.parse import parse_to_parquet
from audit_pipeline.raw.register import registered_sources
from audit_pipeline.raw.values.single import LONGEST_TEXT, RecordError
from tests.records import ad, as_page, counts, shares
from tests.shapes import three_csv
from tests.support import CASES, parse, saved
from tests.unit.frames import imported, tables_of

SUMS = CASES / "sums"


def reach(records):
    return [[(cell["country"], cell["reach"]) for cell in cells] for cells in records["cells"]]


def countries(tables):
    return dict(tables.demographics.select("ad_id", "country").rows())


@pytest.mark.parametrize("mark", ["#N/A", "NaN", "n/a", "NA", "-", "null", "#REF!"])
def test_a_count_that_is_not_known_is_not_zero(mark):
    wide = (SUMS / "missing-count.csv").read_bytes().replace(b"#N/A", mark.encode())
    by_age = f"id,age_range,female,male\n1,65+,{mark},800\n".encode()
    nested = as_page([ad(1, age_country_gender_reach_breakdown=counts(b25_34=(mark, 800)))])
    for data in (wide, by_age, nested):
        assert repr(mark) in parse(data)["reason"].item()


def test_a_group_that_is_left_out_is_nobody_and_an_ad_with_no_count_has_no_audience():
    records = parse(b"id,female_18-24,female_65+,male_65+\n1,0,,800\n2,NA,NA,NA\n")
    assert (reach(records), records["reason"].null_count()) == ([[(None, 800)], []], 2)
    breakdown = [{"country": "IE", "age_gender_breakdowns": [{"age_range": "65+", "female": None, "male": 800}]}]
    assert reach(parse(as_page([ad(1, age_country_gender_reach_breakdown=breakdown)]))) == [[("IE", 800)]]


def in_each_form(female, male, unknown, total, country="IE"):
    """One ad's counts as a wide table, a row per age and Meta's own list."""
    names = ",".join(f"{country}_25-34_{gender}" for gender in ("female", "male", "unknown"))
    band = {"age_range": "25-34", "female": female, "male": male, "unknown": unknown}
    breakdown = [{"country": country, "age_gender_breakdowns": [band]}]
    cells = f"{female},{male},{unknown}\n"
    return [
        parse(f"id,eu_total_reach,{names}\n1,{total},{cells}".encode()),
        parse(f"id,eu_total_reach,country,age_range,female,male,unknown\n1,{total},{country},25-34,{cells}".encode()),
        parse(as_page([ad(1, eu_total_reach=total, age_country_gender_reach_breakdown=breakdown)])),
    ]


@pytest.mark.parametrize("mark", ["NA", "null", float("nan")])
def test_a_mark_is_nobody_for_unknown_gender_or_where_the_rest_are_everyone(mark):
    assert [reach(found) for found in in_each_form(700, 800, mark, "")] == [[[("IE", 700), ("IE", 800)]]] * 3
    assert [reach(found) for found in in_each_form(mark, 800, mark, 808)] == [[[("IE", 800)]]] * 3
    for found in (
        *in_each_form(mark, 800, 0, 809),
        *in_each_form(800, mark, 0, 0),
        *in_each_form(mark, 800, 0, 9, "GB"),
    ):
        assert "is no count" in found["reason"].item()


def test_a_gender_that_is_empty_throughout_needs_the_total_to_be_nobody():
    for total in ("", 1700):
        *tables, metas = in_each_form("", 800, 5, total)
        assert ["every female cell is empty" in found["reason"].item() for found in tables] == [True, True]
        assert reach(metas) == [[("IE", 800), ("IE", 5)]]
    assert "every male cell is empty" in in_each_form(800, "", "", "")[0]["reason"].item()
    assert [reach(found) for found in in_each_form("", 800, "", 800)] == [[[("IE", 800)]]] * 3
    assert reach(parse(b"id,female_65+,male_65+\n1,,1\n")) == [[(None, None)]]


def test_a_mark_is_not_zero_in_a_table_of_ages_and_a_short_list_of_percentages_may_hold_one():
    by_age = [Group(None, "18-24", None, "NA"), Group(None, "65+", None, "800")]
    with pytest.raises(RecordError, match="'NA' is no count"):
        read_cells(Audience("people", by_age))
    groups = [Group(None, "18-24", "f", "NA"), Group(None, "65+", "m", "50"), Group(None, "65+", "f", "45")]
    cells, _ = read_cells(Audience(None, groups, is_unit_stated=False), "share")
    assert [cell[3] for cell in cells] == [0.5, 0.45, 0.05]
    with pytest.raises(RecordError, match="every female cell is empty"):
        read_cells(Audience(None, groups[:2], is_unit_stated=False), "share")


def test_a_share_that_is_listed_again_counts_once():
    def read(*rows):
        long = "ad_id,age,gender,percentage\n" + "".join(f"1,{age},{gender},{share}\n" for age, gender, share in rows)
        files = (as_page([ad(1, demographic_distribution=shares(*rows))]), long.encode())
        nested, flat = (parse(data).row(0, named=True) for data in files)
        assert nested["cells"] == flat["cells"]
        return nested["reason"] or {cell["gender"]: cell["share"] for cell in nested["cells"]}

    women, men = ("25-34", "female", 0.5), ("25-34", "male", 0.5)
    assert read(women, men, women, men) == read(women, ("25-34", "Women", 0.5), men) == {"female": 0.5, "male": 0.5}
    assert "the shares sum to 0.5, not 1" in read(women, women)
    assert read(women, ("25-34", "unknown", 0.25), ("25-34", "other", 0.25)) == {"female": 0.5, "unknown": 0.5}


@pytest.mark.parametrize("total", ["eu_total_reach", "aaa_info.eu_total_reach"])
@pytest.mark.parametrize("men", [50, 55])
def test_cells_that_sum_to_their_total_are_people(total, men):
    header = f"ad_archive_id,{total},female_25-34,male_25-34\n"
    assert reach(parse(f"{header}1,{45 + men},45,{men}\n".encode())) == [[(None, 45), (None, men)]]
    assert reach(parse(f"{header}1,9000,45,55\n".encode())) == [[(None, None), (None, None)]]


@pytest.mark.parametrize(
    ("cells", "women"),
    [("45%,50%", 0.45), ("0.45,0.45", 0.45), ("12.5,30", 0.125), ("45%,70%", None), ("0.6,0.6", None)],
)
def test_percentages_and_fractions_are_never_people(cells, women, tmp_path):
    data = f"ad_id,female_25-34,male_25-34\n1,{cells}\n".encode()

    def read(unit):
        parse_to_parquet(data, "0" * 64, tmp_path / f"{unit}.parquet", unit=unit)
        return pl.read_parquet(tmp_path / f"{unit}.parquet").row(0, named=True)

    reason = read(None)["reason"]
    assert ("the shares sum to" in reason, "--unit percent" in reason) == (True, women is not None)
    assert "a percentage or a fraction" in read("people")["reason"]
    if women:
        assert read("share")["cells"][0]["share"] == pytest.approx(women)
    else:
        assert read("share")["reason"] == reason


def test_a_mark_gives_way_to_its_twin():
    rows = b"adArchiveID,ad_archive_id,pageId,page_id\nNA,7,5,NaN\n8,null,NA,#N/A\n"
    assert parse(rows).select("ad_id", "page_id", "reason").rows() == [("7", "5", None), ("8", None, None)]


def test_a_formula_with_no_saved_value_is_not_zero():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "female_65+", "male_65+", "note"], [1, "=900", 800], [2, 0, 800, "=1"], ["=1", "=2"]):
        book.active.append(row)
    book.save(file)
    first, second = parse(file.getvalue())["reason"]
    assert ("'#N/A' is no count" in first, second) == (True, None)


def test_a_country_that_is_listed_again_counts_once():
    assert reach(parse((SUMS / "repeated-country.json").read_bytes())) == [[("IE", 30)]]
    differing = counts("GB", b25_34=(30, 0)) + counts("uk", b25_34=(40, 0))
    reason = parse(as_page([ad(1, age_country_gender_reach_breakdown=differing)]))["reason"].item()
    assert "GB female 25-34 is listed twice, with 30 and 40 people" in reason


def test_figures_that_sum_to_nearly_100_need_a_unit(new_study):
    path = SUMS / "whole-percent.csv"
    with pytest.raises(AuditError, match=r"ambiguous.*--unit percent or --unit people"):
        imported(new_study, path)
    assert imported(new_study, path, unit="people").demographics.filter(ad_id="1")["reach"].to_list() == [45, 50]
    imported(new_study, path, unit="percent")
    cells = imported(new_study, path).demographics.filter(ad_id="1").select("gender", "share", "reach")
    assert cells.rows() == [("female", 0.45, None), ("male", 0.5, None), ("unknown", 0.05, None)]
    assert tables_of(new_study).demographics["reach"].count() == 0


def test_na_is_namibia_beside_counts(new_study):
    assert countries(imported(new_study, SUMS / "namibia.json", country="NL")) == {"109": "NA"}
    for data in (b"id,NA_65+_male\n1,800\n", b"id,country,age_range,female,male\n1,NA,65+,0,800\n"):
        assert reach(parse(data)) == [[("NA", 800)]]
    assert reach(parse(b"id,country,age,gender,percentage\n1,NA,65+,male,1\n")) == [[(None, None)]]


def test_a_files_own_country_wins_and_a_conflict_or_replacement_is_told(new_study):
    assert countries(imported(new_study, SUMS / "country")) == {"107": "US", "108": None}
    tables = imported(new_study, SUMS / "country", country="NL")
    assert countries(tables) == {"107": "US", "108": "NL"}
    assert (
        "us.json: its own search or regions put 1 ad in US, so --country NL is not used there." in tables.staged.notes
    )
    tables = imported(new_study, SUMS / "country/nl.json", country="BE")
    assert countries(tables)["108"] == "NL"
    assert "nl.json: --country BE replaces NL, which an earlier import gave." in tables.staged.notes


def test_links_and_regions_outweigh_the_country_given(new_study, tmp_path):
    nowhere = {"delivery_by_region": [{"region": "Limburg", "percentage": "1"}]}
    searches = {1: "%5B0%5D=us", 2: "=['US','CA']", 3: "=['NL','BE']", 4: "=ALL"}
    for number, search in searches.items():
        paging = {"next": f"https://example.com/?ad_reached_countries{search}"}
        saved(tmp_path / f"in/{number}.json", as_page([ad(number, **nowhere)], paging=paging))
    saved(tmp_path / "in/later.json", json.dumps([ad(1, impressions="5000", **nowhere)]).encode())
    for name, data in three_csv([ad(5)]).items():
        saved(tmp_path / "in" / name, data)
    found = countries(imported(new_study, tmp_path / "in", country="NL"))
    assert found == {"1": "US", "2": None, "3": "NL", "4": "NL", "5": "US"}


def test_a_pulls_country_is_kept_in_either_order():
    file = {"sha256": "a", "name": "a.json", "is_synthetic": False}
    given = {"kind": "import", "country": "NL", "date_order": None, "files": [file]}
    pull = {
        "kind": "pull",
        "is_synthetic": False,
        "query_id": "q",
        "window": {"start": "2024-03-01"},
        "query": {"country": "US", "search_terms": None, "ad_type": "ALL"},
        "pages": [{"sha256": "a", "is_source": True, "requested_at": "2024-05-01T00:00:00+00:00"}],
    }
    assert [registered_sources(ledger)["a"].country for ledger in ([given, pull], [pull, given])] == ["US", "US"]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Ce contenu a été supprimé car il ne respectait pas nos Standards publicitaires.", "removed"),
        ("Se eliminó este contenido porque no cumplía nuestras Normas de publicidad.", "removed"),
        ("Deze inhoud is verwijderd omdat deze niet aan onze Advertentierichtlijnen voldeed", "removed"),
        ("Dieser Inhalt wurde entfernt, da er gegen unsere Werbestandards verstößt. So ein Unsinn!", "present"),
        ("Diese Anzeige wird entfernt, sobald die Stelle besetzt ist.", "present"),
    ],
)
def test_notices_in_other_languages(text, status):
    assert parse(as_page([ad(1, text)]))["text_status"].item() == status


def test_a_text_past_the_limit_sets_its_record_aside():
    half = "x" * (LONGEST_TEXT // 2)
    ads = [
        ad(1, half * 2),
        ad(2, "word " * 3_000_000),
        ad(3, page_name=half * 3),
        ad(4, ad_creative_bodies=[half, f"{half}y"]),
    ]
    first, *others = parse(as_page(ads))["reason"]
    assert first is None
    assert ["characters, and the limit is 100,000" in reason for reason in others] == [True] * 3
