"""Pages that share a payer are one advertiser, and a finding keeps its id. All names are made up."""

import duckdb
import polars as pl
import pytest

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.evidence.trace import _Database, _subject
from audit_pipeline.publish.dossier.compose import _TESTS_OF_THEIR_ADS
from audit_pipeline.publish.report.headline import headline
from audit_pipeline.skew.findings.dismissals import with_dismissals
from audit_pipeline.skew.payers import SHARED_PAYERS, shared_payers
from audit_pipeline.storage.sql import run_sql
from tests.analysis import Analysis, advertisers, eu_ad

CONTROL = advertisers(100, "other", 0.5)
MEN = {"target_gender": "Men"}


def paid(payer, beneficiary=None):
    return {"beneficiary_payers": [{"payer": payer, "beneficiary": beneficiary or payer, "current": True}]}


class OnlyAds:
    def __init__(self, rows):
        names = ("page_name", "payer", "beneficiary")
        self.ads = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row").with_columns(
            page_id="page_name",
            platform=pl.lit("meta"),
            byline=pl.lit(None, pl.String),
            started_at=pl.int_range(pl.len()),
        )

    def sql(self, query, /, **given):
        return run_sql(query, ads=self.ads, **given)


def alike(name):
    return [("B", name, name), ("A", name, name)]


@pytest.mark.parametrize(
    ("ads", "outcomes"),
    [
        ([("B", "UAB „Žirnis“", None), ("A", "Lark Media", "ZIRNIS, u.a.b.")], ["joined", "joined"]),
        ([("B", "Pea Ltd", "n/a"), ("A", "Pea", "Pea")], ["joined", "joined"]),
        ([("B", "Pea Holding", "Pea North"), ("A", "Pea Holding", "Pea South")], ["joined", "joined"]),
        ([("B", "Lark", "Pea"), ("A", "Lark", "Bean")], ["pays_for_others"] * 2),
        ([*alike("Lark"), ("C", "Lark", "Pea"), ("D", "Lark", "Bean")], ["pays_for_others"] * 4),
        *((alike(name), ["placeholder"] * 2) for name in ("N/A", "-", "Private", "s.r.o.", "The advertiser")),
        (
            [("B", "The Marketing Agency", "The Bakery"), ("A", "The Marketing Agency", "The Garage")],
            ["pays_for_others"] * 2,
        ),
        (
            [("B", "Stichting Lark", "Stichting Pea"), ("A", "Stichting Lark", "Stichting Bean")],
            ["pays_for_others"] * 2,
        ),
        ([("B", "The Pea Group", "Pea North"), ("A", "The Pea Group", "De Pea South")], ["joined", "joined"]),
        ([(page, "De Media Agency", None) for page in ("Dekker Bouw", "Linden Zorg")], ["named_like_agency"] * 2),
        ([(page, "Pea Agency", None) for page in ("Peach Farm", "Spear Works")], ["named_like_agency"] * 2),
        ([(page, "Pea Agency", None) for page in ("Pea.example", "PeaAgency")], ["joined", "joined"]),
        *(
            ([("B", "Pea", name), ("A", "Bean", name)], ["placeholder"] * 2)
            for name in ("Customers", "Job seekers", "Onze klanten", "Demandeurs d'emploi", "Zákazníci")
        ),
        (alike("Lark Marketing"), ["named_like_agency"] * 2),
        ([(page, "Pea Agency", None) for page in ("Pea North", "Pea East")], ["joined", "joined"]),
        (alike("Wren & Co."), ["listed_agency"] * 2),
        ([*alike("Pea"), *[("B", "Bean", "Bean")] * 2], ["alone", "not_main"]),
        ([("B", "Shop 1", None), ("A", "Shop 2", None), ("C", None, None), ("D", None, None)], []),
    ],
)
def test_which_names_join_pages(ads, outcomes):
    found = shared_payers(OnlyAds(ads), ["wren"]).sort("page_id")
    assert found["outcome"].to_list() == outcomes
    assert found["joined_to"].to_list() == [ads[0][0] if outcome == "joined" else None for outcome in outcomes]


def test_one_payers_pages_are_one_unit_of_uncertainty_and_one_case(new_study):
    jobs = advertisers(200, "employment", 0.05, 12, 0.01, **paid("Pea Ltd"))
    study = Analysis([*CONTROL, *jobs, eu_ad(1, "political", 0.5, page=1, **paid("Pea Ltd"))], new_study)
    row = study.women("control", ad_set="open")
    assert (row["ads"], row["advertisers"], row["risk_difference_low"]) == (12, 1, None)
    assert study.read("trends")["advertisers"].max() == 1
    (found,) = study.read("findings").to_dicts()
    assert (found["kind"], found["page_id"], found["advertisers"]) == ("delivery_skew", "9200", 1)
    assert found["page_ids"] == [str(page) for page in range(9200, 9212)]
    assert "12 ads from 12 pages that advertise for “Pea Ltd” (“Example 9200”, " in found["sentence"]
    assert all(f"“Example {page}” (id {page})" in found["evidence"] for page in found["page_ids"])
    assert "does not prove that they have one owner" in found["caveat"]
    assert "and 11 pages with the same payer or beneficiary" in headline(found)
    in_dossier = "FROM advertiser_tests WHERE is_finding AND " + _TESTS_OF_THEIR_ADS
    assert [study.sql(in_dossier.format(f"page_id = '{page}'")).height for page in (9205, 1)] == [1, 0]


def test_every_measure_knows_of_the_payers():
    lacking = [
        name
        for name, step in STEPS.items()
        if "ad_audiences" in step.inputs and step.table.stage == "skew" and SHARED_PAYERS.name not in step.inputs
    ]
    assert set(lacking) <= {"like_ads"}


def test_an_id_outlasts_a_merger_and_the_arrival_of_an_audience(new_study):
    def ids(*ads):
        asked = [{"ad_id": "2", "country": "NL"}]
        return Analysis(ads, new_study, ad_queries=asked).read("findings").sort("page_id")

    first = eu_ad(2, "employment", 0, page=7, age_country_gender_reach_breakdown=None, **MEN)
    second = eu_ad(1, "employment", 0, page=5, day="2024-05-01", **MEN)
    before = ids(first, second)
    older_page = eu_ad(3, "other", 0.5, page=3, day="2020-01-01")
    after = ids(*(ad | paid("Pea") for ad in (eu_ad(2, "employment", 0, page=7, **MEN), second, older_page)))
    of_second, of_first = before["finding_id"]
    assert after.select("finding_id", "other_ids", "page_ids").rows() == [(of_first, [of_second], ["7", "5"])]
    made = {"kind": "dismissal", "reviewer": "ana", "at": "2026-01-02T03:04:05+00:00", "note": "A role for an actor"}
    reopened = with_dismissals(after, [made | {"finding_id": of_second, "ad_ids": ["1"]}])
    assert reopened.select("is_dismissed", "dismissal_note").rows() == [(False, made["note"])]
    of_both = made | {"finding_id": of_first, "other_ids": [of_second], "ad_ids": ["1", "2"]}
    assert with_dismissals(before, [of_both])["is_dismissed"].to_list() == [True, True]
    with duckdb.connect() as database:
        database.from_arrow(after.to_arrow()).create("findings")
        assert _subject(_Database(database), of_second.lower())[1]["finding_id"] == of_first


def test_an_id_outlasts_a_change_in_the_band_with_the_largest_gap(new_study):
    found = [
        Analysis([*CONTROL, *advertisers(200, "employment", 0.5, ages=ages)], new_study).findings("platform_skew")[0]
        for ages in ((4, 4, 4, 5, 5, 1), (4, 4, 4, 3, 3, 1))
    ]
    assert [row["audience_group"] for row in found] == ["65+", "45+"]
    assert found[0]["finding_id"] == found[1]["finding_id"]
