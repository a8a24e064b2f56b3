"""The same ads give the same tables in every shape, and each figure leads back to its record."""

import json
import tempfile
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.raw.audience import fast_path
from audit_pipeline.raw.readers import parse as parsing
from audit_pipeline.raw.records import raw_records
from audit_pipeline.raw.values.literals import as_json
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AGES, GENDERS
from tests import shapes
from tests.records import FLAT, JOB, ad, as_array, as_lines, as_page, counts, shares
from tests.shapes import SHAPES, table
from tests.support import parse, saved
from tests.unit.frames import imported

ORIGIN = pl.exclude("^.*source_sha256$", "^.*position$", "observations")
TWO = [ad(1), ad(2, FLAT, 0.7)]


@st.composite
def generated_ads(draw):
    groups = st.tuples(st.sampled_from(AGES), st.sampled_from(GENDERS))
    ads = []
    for number in range(draw(st.integers(1, 4))):
        weights = draw(st.dictionaries(groups, st.integers(1, 999), min_size=1, max_size=5))
        audience = shares(*((*group, round(weight / sum(weights.values()), 6)) for group, weight in weights.items()))
        # A workbook holds no control characters, and a cell that is only NA means unknown.
        letters = st.characters(exclude_categories=["Cs", "Cc", "Cn"]) | st.sampled_from("\n'\",;\\[{=")
        text = draw(st.text(letters, max_size=30)) + "x"
        day = str(draw(st.dates(date(2018, 5, 7), date(2024, 4, 1))))
        ads.append(ad(2**53 + number, text, demographic_distribution=audience, ad_delivery_start_time=day))
    return ads


def from_files(files):
    with tempfile.TemporaryDirectory() as folder:
        paths = [saved(Path(folder, name), data) for name, data in files.items()]
        tables = imported(Study.at(Path(folder, "study")), *paths)
    assert (tables.staged.refused, tables.rejected.height) == ([], 0)
    return tables


def assert_same(found, expected, names=("ads", "demographics", "regions")):
    for name in names:
        assert_frame_equal(
            getattr(found, name).select(ORIGIN), getattr(expected, name).select(ORIGIN), check_exact=True
        )


@settings(max_examples=6)
@given(generated_ads())
def test_every_shape_gives_the_same_tables(ads):
    expected = from_files({"a": as_page(ads)})
    assert expected.ads["ad_id"].to_list() == [record["id"] for record in ads]
    assert expected.demographics["share"].sum() == pytest.approx(len(ads))
    for name, write in SHAPES.items():
        try:
            assert_same(from_files(write(ads)), expected)
        except (AssertionError, AuditError) as error:
            raise AssertionError(name) from error


@settings(max_examples=4)
@given(generated_ads(), st.integers(2, 10**6))
def test_every_shape_of_counts_gives_the_same_tables(ads, men):
    breakdown = counts(b25_34=(7, men), b45_54=(0, 3, 1)) + counts("BE", b18_24=(1, 0))
    only_counts = {"demographic_distribution": [], "delivery_by_region": []}
    ads = [record | only_counts | {"age_country_gender_reach_breakdown": breakdown} for record in ads]
    rows = [{"country": entry["country"], **row} for entry in breakdown for row in entry["age_gender_breakdowns"]]
    columns = {
        f"{r['country']}_{r['age_range']}_{gender}": r[gender] for r in rows for gender in GENDERS if gender in r
    }
    expected = from_files({"a": as_page(ads)})
    for files in (
        {"a": as_lines(map(shapes.scraped, ads))},
        {"a": table([shapes.by_path(shapes.scraped(record)) for record in ads])},
        {"a": table([shapes.flat(record) | columns for record in ads])},
        {"a": table(list(map(shapes.flat, ads))), "b": table([{"id": r["id"], **row} for r in ads for row in rows])},
    ):
        assert_same(from_files(files), expected)


def test_a_scraper_gives_categories_and_targeting_and_no_stop_for_a_running_ad():
    disclosed = {"gender_audience": "Men", "age_audience": {"min": 21, "max": 40}, "eu_total_reach": 90}
    record = shapes.scraped(ad(1)) | {"categories": ["EMPLOYMENT"], "is_active": True, "aaa_info": disclosed}
    (row,) = parse(as_array([record | {"spend": "€1.5K-€2K", "reach_estimate": ">1M"}])).to_dicts()
    assert (row["declared_categories"], row["stopped_at"], row["text"]) == (["employment"], None, JOB)
    assert (row["target_gender"], row["target_age_min"], row["target_age_max"]) == ("male", 21, 40)
    assert (row["spend_lower"], row["spend_upper"]) == (1500, 2000)
    assert (row["audience_size_lower"], row["audience_size_upper"]) == (10**6, None)


def test_joined_files_give_the_same_tables_in_any_order_of_commands(tmp_path):
    files = [saved(tmp_path / name, data) for name, data in shapes.three_csv(TWO).items()]
    overlap = saved(tmp_path / "again.csv", table(shapes.long(TWO[:1])))
    together = imported(Study.at(tmp_path / "together"), *files, overlap)
    for file in (overlap, *reversed(files)):
        apart = imported(Study.at(tmp_path / "apart"), file)
    assert apart.ads.equals(together.ads)
    assert apart.demographics.equals(together.demographics)
    assert apart.demographics["share"].to_list() == [0.25, 0.75, 0.7, 0.3]


def women_by_record(rows):
    found = parse(table([dict(zip(("ad_id", "age", "gender", "percentage"), row, strict=True)) for row in rows]))
    women = pl.element().filter(pl.element().struct.field("gender") == "female").struct.field("share")
    return found.select("ad_id", "place", pl.col("cells").list.eval(women).list.sum().round(9), "reason").rows()


def test_an_ad_listed_twice_in_a_long_table_is_two_records():
    first = [(1, "65+", "female", 0.25), (1, "65+", "male", 0.75)]
    later = [(1, "18-24", "female", 0.01), (1, "65+", "female", 0.49), (1, "65+", "male", 0.5)]
    other = (2, "65+", "male", 1)
    assert women_by_record(first + first) == [("1", "lines 2-3", 0.25, None), ("1", "lines 4-5", 0.25, None)]
    assert women_by_record(first + later) == [("1", "lines 2-3", 0.25, None), ("1", "lines 4-6", 0.5, None)]
    assert women_by_record([*first, other, *later])[:2] == [
        ("1", "lines 2-3", 0.25, None),
        ("1", "lines 5-7", 0.5, None),
    ]
    assert women_by_record(sorted(first + first)) == [("1", "lines 2, 4", 0.25, None), ("1", "lines 3, 5", 0.25, None)]
    assert women_by_record([*first, first[0]]) == [("1", "lines 2-4", 0.25, None)]
    assert women_by_record([*first, later[1]])[0][3] == "audience: the shares sum to 1.49, not 1"


def test_a_broken_row_sets_its_whole_ad_aside():
    rows = parse(b"ad_id,age,gender,percentage\n1,65+,male,0.99\n1,65+,female,0,01\n2,65+,male,1\n")
    assert rows.select("place", "reason").rows() == [
        ("lines 2-3", "it has 5 cells, and the header 4"),
        ("line 4", None),
    ]


def test_a_total_beside_the_countries_columns_is_not_added_to_them():
    (cells,) = parse(b"id,NL_male_65+,BE_male_65+,male_65+\n1,200,600,800\n")["cells"].to_list()
    assert [(cell["country"], cell["reach"]) for cell in cells] == [("NL", 200), ("BE", 600)]


@pytest.mark.parametrize(
    "data",
    [
        b"id,F_65+,women_65+,males_65+,unknown_65+,other_65+\n1,200,200,600,150,50\n",
        b'id,male_65+,unknown_65+,w10-11,fb_male_65+,"female\r\n65+"\r\n1,600,200,9,9,200\r\n',
        b"id,reach_m_65+,share_m_65+,share_f_65+,reach_f_65+,reach_u_65+\n1,600,60,20,200,200\n",
        b"id,age_range,women,female,men,unknown,non-binary\n1,65+,200,200,600,150,50\n",
        b"id,age_range,female,male,unknown\n1,65+,200.000,600.000,200.000\n2,65+,1000.000,0.000,0.000\n",
    ],
)
def test_each_person_is_counted_once(data):
    reach = {cell["gender"]: cell["reach"] for cell in parse(data)["cells"][0]}
    assert reach == {"female": 200, "male": 600, "unknown": 200}


def test_no_groups_column_is_passed_over():
    assert parse(b"id,male_18-24,spend on male 18-24\n1,200,7\n")["cells"][0][0]["reach"] == 200
    with pytest.raises(SourceError, match="'female 65 and over' seems to be a group's"):
        parse(b"id,male_18-24,female 65 and over\n1,200,600\n")


def test_a_columns_name_says_whether_it_holds_people():
    assert [cell["reach"] for cell in parse(b"id,reach_male_65+,reach_female_65+\n1,40,60\n")["cells"][0]] == [40, 60]
    assert "shares sum to 29" in parse(b"id,share_male_65+,share_female_65+\n1,12,17\n")["reason"][0]


def test_a_scrapers_columns_are_read_in_any_case():
    row = shapes.by_path(shapes.scraped(ad(1)))
    found = parse(table([{name.title() if "page_name" in name else name: cell for name, cell in row.items()}]))
    assert found.select("page_name", "text").rows() == [("Example Café", JOB)]


def test_a_note_under_no_name_and_a_country_by_name():
    (row,) = parse(b"ad_id,country,age,gender,percentage,\r\r\n1,Germany,65+,male,1,checked\r\r\n").to_dicts()
    assert (row["place"], row["reason"], row["cells"][0]["country"]) == ("line 2", None, "DE")


def link(ad_id):
    return f"https://www.facebook.com/ads/library/?id={ad_id}"


@pytest.mark.parametrize(
    ("written", "url", "ad_id"),
    [
        ("3006923696230883.0", "", "3006923696230883"),
        ("3.006923696230883e+15", "", "3006923696230883"),
        ("'3006923696230883", "", "3006923696230883"),
        ("9.75734E+14", link(975734123456789), "975734123456789"),
        ("3006923696230880", link(3006923696230883), "3006923696230883"),
        ("9.75734E+14", "", None),
        ("9,75734E+14", "https://shop.example/?id=5", None),
        ("2.3851234567890123e+16", "", None),
    ],
)
def test_an_id_is_repaired_only_where_no_digit_is_guessed(written, url, ad_id):
    (row,) = parse(table([shapes.flat(ad(written)) | {"ad_url": url}])).to_dicts()
    assert row["ad_id"] == ad_id
    assert row["reason"] is None if ad_id else "a spreadsheet destroyed it" in row["reason"]


def test_ads_are_never_merged_on_a_damaged_id(new_study, tmp_path):
    ads = [ad("9.75734E+14", women=0.1), ad(5), ad("9.75734E+14", women=0.9), ad(6), ad(7, page_id="1.04135E+14")]
    tables = imported(new_study, saved(tmp_path / "long.csv", table(shapes.kingsley(ads))))
    assert tables.ads.select("ad_id", "page_id").rows() == [("5", "77"), ("6", "77"), ("7", None)]
    assert tables.rejected["place"].to_list() == ["lines 2-3", "lines 6-7"]
    assert "destroyed the page id of 1 record" in tables.staged.notes[1]


def test_ids_that_a_spreadsheet_filled_up_with_zeros_are_not_trusted():
    rounded = [shapes.flat(ad(1)) | {"ad_id": 3006923696230800 + 10 * n} for n in range(5)]
    assert parse(shapes.workbook(rounded))["reason"].str.contains("lost digits").to_list() == [True] * 5
    assert parse(table([*rounded, rounded[0] | {"ad_id": 3006923696230883}]))["reason"].null_count() == 6


@given(st.recursive(st.none() | st.booleans() | st.integers(-999, 999) | st.text(), lambda inner: st.lists(inner)))
def test_a_python_cell_is_read_as_python_wrote_it(value):
    assert json.loads(as_json(repr([{"key": value}]))) == [{"key": value}]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("['one' 'two']", "one\n\ntwo"),
        ('c("one", "two")', "one\n\ntwo"),
        ("[u'one', nan]", "one"),
        ("[Sponsored] Jobs", "[Sponsored] Jobs"),
        ("[2024]", "[2024]"),
        ("[__import__('os').getpid()]", "[__import__('os').getpid()]"),
        ("['a' * 3]", "['a' * 3]"),
        ("[" * 5000 + "]" * 5000, "[" * 5000 + "]" * 5000),
    ],
    ids=range(8),
)
def test_a_cell_is_parsed_and_never_evaluated(cell, text):
    assert parse(table([{"id": 1, "ad_creative_bodies": cell}]))["text"][0] == text


@pytest.mark.parametrize("inner", ["1", "None"])
def test_a_cell_may_be_nested_fifty_deep(inner):
    cell = "[{'a': " * 25 + inner + "}]" * 25
    assert as_json(cell) is not None
    assert as_json(f"[{cell}]") is None


@pytest.mark.parametrize("name", SHAPES)
def test_a_figure_leads_to_its_raw_record(name, new_study, tmp_path):
    tables = imported(new_study, *(saved(tmp_path / file, data) for file, data in SHAPES[name](TWO).items()))
    cell = tables.demographics.filter(ad_id="2").row(0, named=True)
    record = raw_records(new_study, cell["source_sha256"], [cell["position"]])[cell["position"]]
    seen = tables.observations.filter(source_sha256=cell["source_sha256"], position=cell["position"])
    written = json.dumps(record.content).replace("0,", "0.")
    assert record.place == seen["place"].item()
    assert ("0.7" in written, "0.3" in written, "0.25" in written) == (True, True, False)


def test_an_unreadable_line_is_traced_as_it_stands(new_study, tmp_path):
    (sha256,) = imported(new_study, saved(tmp_path / "a", as_lines(TWO) + b"oops\n")).sources["source_sha256"]
    assert raw_records(new_study, sha256, [1, 3]) == {1: ("line 1", TWO[0]), 3: ("line 3", "oops")}
    with pytest.raises(AuditError, match="has no record 4"):
        raw_records(new_study, sha256, [4])


APP = "All (Automated App Ads)"
AGE = st.sampled_from(["18-24", "65+", "Unknown", "unknown", APP])
WEIGHT = st.integers(0, 50)


@st.composite
def odd_but_usual_ads(draw):
    def spread(**labels):
        rows = draw(st.lists(st.fixed_dictionaries(labels | {"percentage": WEIGHT}), max_size=4))
        total = sum(row["percentage"] for row in rows) * draw(st.sampled_from([1, 1, 1, 1.01, 2])) or 1
        return [row | {"percentage": f"{row['percentage'] / total:.6g}"} for row in rows]

    band = st.fixed_dictionaries({"age_range": AGE}, optional=dict.fromkeys(GENDERS, WEIGHT))
    country = st.sampled_from(["NL", "uk", "GB", "Unknown", "Holland"])
    entry = st.fixed_dictionaries({"country": country, "age_gender_breakdowns": st.lists(band, max_size=3)})
    return ad(
        draw(st.sampled_from(["1", "2", "unknown"])),
        demographic_distribution=spread(age=AGE, gender=st.sampled_from([*GENDERS, APP])),
        delivery_by_region=spread(region=st.sampled_from(["Ohio", " Ohio", "Utah", "Unknown", ""])),
        age_country_gender_reach_breakdown=draw(st.none() | st.lists(entry, max_size=2)),
        ad_delivery_stop_time=draw(st.sampled_from([None, "2024-04-02", "2020-01-01"])),
    )


@settings(max_examples=60)
@given(st.lists(odd_but_usual_ads(), min_size=2, max_size=5), st.sampled_from([as_page, as_array, as_lines]))
def test_the_fast_path_and_the_general_reader_agree(ads, shape):
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(parsing, "recognise")  # So that the fast path cannot hand over.
        quick = parse(shape(ads))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "fast_format", lambda data: None)
        assert_frame_equal(quick, parse(shape(ads)), check_exact=True)
        patch.setattr(fast_path, "typed_rows", lambda name, written: None)  # So that no audience is read as arrays.
        assert_frame_equal(quick, parse(shape(ads)), check_exact=True)


def test_a_number_cell_too_large_for_a_float_is_no_id():
    rows = parse(shapes.workbook([shapes.flat(ad(1)) | {"ad_id": n} for n in (2**53 - 1, 2**53 + 2, str(2**53 + 3))]))
    assert rows["ad_id"].to_list() == [str(2**53 - 1), None, str(2**53 + 3)]
    assert "lost digits" in rows["reason"][1]
