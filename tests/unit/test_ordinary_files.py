"""Files as people in this field save them. Every name, id and text is invented."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.raw.limits import LONGEST_CELL
from audit_pipeline.raw.values.literals import as_json
from tests.records import ad, as_page, counts
from tests.shapes import parquet, table
from tests.support import ROOT, parse

IDS = ["7200000000000001", "7200000000000002"]


def case(name):
    return (ROOT / "tests/cases/files" / name).read_bytes()


def two_ads(name):
    rows = parse(case(name))
    assert rows.select("ad_id", "reason").rows() == [(ad_id, None) for ad_id in IDS]
    return rows


def women(rows):
    return [sum(cell["share"] for cell in cells if cell["gender"] == "female") for cells in rows["cells"]]


def test_quotes_that_were_doubled_twice():
    rows = two_ads("doubled-quotes.csv")
    assert rows.select("spend_lower", "spend_upper", "impressions_lower").rows() == [(0, 99, 1000)] * 2


@pytest.mark.parametrize("again", ['""', '\\"'])
@pytest.mark.parametrize("value", [["18", "65"], [{"region": "", "percentage": "1"}], {"a": ["b, c"]}])
def test_a_cell_that_was_quoted_again(again, value):
    assert json.loads(as_json(json.dumps(value).replace('"', again))) == value


def test_a_list_may_start_with_an_empty_text():
    assert [json.loads(as_json(cell)) for cell in ('[""]', '["", "a"]', '{"": 1}')] == [[""], ["", "a"], {"": 1}]


def test_metas_own_script():
    assert women(two_ads("meta-script-shares.csv")) == [0.2, 0.9]
    rows = two_ads("meta-script-short-row.csv")
    assert (rows["spend_upper"].to_list(), rows["stopped_at"].is_null().to_list()) == ([199, 199], [False, True])


@given(st.text("Aé😀 ,.'(&-", max_size=12).map("N{}n".format))
def test_what_metas_script_strips_of_quotes_reads_like_the_page(name):
    record = ad(
        1,
        age_country_gender_reach_breakdown=counts(b25_34=(3, 0, 1)) + counts("BE", b18_24=(1, 4), b45_54=(2, 2)),
        delivery_by_region=[{"percentage": "1", "region": name}],
        target_locations=[{"name": name, "num_obfuscated": 0, "type": "regions", "excluded": False}],
        beneficiary_payers=[{"payer": name, "beneficiary": name, "current": True}],
    )

    def cell(value):
        if isinstance(value, list) and isinstance(value[0], str):
            return ",".join(value)
        return value if isinstance(value, str) else json.dumps(value).replace('"', "")

    data = ",".join([*record, "bylines"]) + "\n" + ",".join(f'"{cell(value)}"' for value in record.values()) + "\n"
    assert parse(data.encode()).drop("place").equals(parse(as_page([record])).drop("place"))


@pytest.mark.parametrize(
    "cell",
    [
        'list(country = c("NL", "BE"), age_gender_breakdowns = list(list(age_range = c("18-24", "25-34"), '
        'male = c(4L, NA), female = c(1, 3)), list(age_range = "18-24", male = 2L, female = NA_integer_)))',
        'list(list(country = "NL", age_gender_breakdowns = list(list(age_range = "18-24", male = 4, female = 1), '
        'list(age_range = "25-34", female = 3))), list(country = "BE", age_gender_breakdowns = '
        'list(list(age_range = "18-24", male = 2))))',
    ],
)
def test_lists_as_r_prints_them(cell):
    rows = parse(table([{"id": 1, "age_country_gender_reach_breakdown": cell, "spend": 'list(lower_bound = "100")'}]))
    assert [(cell["country"], cell["age"], cell["gender"], cell["reach"]) for cell in rows["cells"][0]] == [
        ("NL", "18-24", "female", 1),
        ("NL", "18-24", "male", 4),
        ("NL", "25-34", "female", 3),
        ("BE", "18-24", "male", 2),
    ]
    assert rows["spend_lower"][0] == 100


def test_a_prefix_that_keeps_an_id_as_text_is_no_part_of_it():
    two_ads("prefixed-ids.csv")
    written = [f"{prefix}{IDS[0]}" for prefix in ("X_", "x", "_", "id_", "Library ID: ", "pd-")]
    rows = parse(table([{"ad_archive_id": ad_id, "page_id": ad_id} for ad_id in written]))
    assert rows["ad_id"].to_list() == rows["page_id"].to_list() == [*[IDS[0]] * 5, written[-1]]


def test_shares_of_no_group_are_no_demographics():
    assert parse(case("rows-without-groups.json")).select("reason", "cells").rows() == [(None, [])]


@pytest.mark.parametrize("write", [table, parquet])
def test_an_oversized_cell_sets_only_its_row_aside(write):
    texts = ["Drivers", "x" * (LONGEST_CELL + 1), "Nurses"]
    rows = parse(write([{"id": n, "ad_creative_body": text} for n, text in enumerate(texts, 1)]))
    assert rows["text"].to_list() == ["Drivers", None, "Nurses"]
    assert f"under 'ad_creative_body' has {LONGEST_CELL + 1:,} characters" in rows["reason"][1]


@pytest.mark.parametrize("name", ["apify-ad-details.json", "apify-both-id-spellings.csv"])
def test_apifys_details(name):
    rows = two_ads(name)
    assert women(rows) == [0.2, 0.9]
    assert rows.select("target_gender", "target_age_min", "eu_total_reach", "payer", "declared_categories").rows() == [
        ("all", 18, 1000, "Quillon Freight", ["employment"]),
        ("female", 18, 1000, "Marrowby Care", ["employment"]),
    ]
    assert "Lithuania" in rows["locations"][0][0].values()


def test_the_end_of_a_range_may_be_named_first():
    ranges = two_ads("min-max-first.csv").select("spend_lower", "spend_upper", "impressions_lower", "impressions_upper")
    assert ranges.rows() == [(100, 199, 4000, 4999)] * 2


def test_a_list_of_ads_under_a_key():
    assert two_ads("wrapped.json")["text"][1] == "Care assistants wanted for night shifts."


def test_dates_under_names_of_ones_own():
    rows = two_ads("own-column-names.csv")
    assert [str(day.date()) for day in rows.select("started_at", "stopped_at").row(0)] == ["2024-03-04", "2024-03-08"]
