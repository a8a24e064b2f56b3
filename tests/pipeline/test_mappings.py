"""Other platforms' tables, through a mapping in study.toml. The tables are model-written."""

import pytest

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.sources import sources_version
from audit_pipeline.storage.ledger import read_ledger
from tests.records import JOB, ad, as_page
from tests.support import saved
from tests.unit.frames import imported, tables_of

LONG = """
[mappings.Clips]
ad_id = "Ad no."
page_name = "Advertiser"
text = "Copy"
gender = "Sex"
age = "Age"
amount = "Reached"
unit = "people"
labels = { W = "female", M = "male", "55+" = "unknown" }
"""
ROWS = f"AD NO;Advertiser;Copy;Sex;Age;Reached;Seen\n1;Acme;{JOB};W;25-34;1.000;50\n1;Acme;{JOB};M;55+;3.000;50\n"


def configured(study, text):
    study.create().config.write_text(f"format = 1\n{text}", encoding="utf-8")
    return study


def cells(tables):
    return tables.demographics.select("ad_id", "country", "age", "gender", "share", "reach").rows()


def test_another_platforms_ad_stays_apart_from_metas_and_has_no_library_link(new_study, tmp_path):
    files = saved(tmp_path / "clips.csv", ROWS.encode()), saved(tmp_path / "meta.json", as_page([ad(1)]))
    tables = imported(configured(new_study, LONG), *files, country="DE")
    assert tables.ads.select("ad_id", "platform", "page_id", "text", "library_url").rows() == [
        ("1", "meta", "77", JOB, "https://www.facebook.com/ads/library/?id=1"),
        ("clips:1", "clips", "clips:acme", JOB, None),
    ]
    assert cells(tables)[2:] == [
        ("clips:1", "DE", "25-34", "female", 0.25, 1000),
        ("clips:1", "DE", "unknown", "male", 0.75, 3000),
    ]


def test_editing_a_mapping_reads_its_sources_again(new_study, tmp_path):
    before = imported(configured(new_study, LONG), saved(tmp_path / "clips.csv", ROWS.encode()))
    version = sources_version(new_study, read_ledger(new_study))
    assert sources_version(configured(new_study, f"{LONG}# A note\n"), read_ledger(new_study)) == version
    configured(new_study, LONG.replace('"Reached"', '"Seen"').replace("people", "impressions"))
    after = tables_of(new_study)
    assert sources_version(new_study, read_ledger(new_study)) != version
    assert after.sources["parsed_path"][0] != before.sources["parsed_path"][0]
    assert after.demographics.select("share", "reach").rows() == [(0.5, None), (0.5, None)]
    with pytest.raises(AuditError, match=r"clips.csv cannot be read: .*\[mappings.clips\].* no column 'Views'"):
        tables_of(configured(new_study, LONG.replace('"Reached"', '"Views"')))


def test_a_column_per_group_and_an_id_of_several_columns(new_study, tmp_path):
    mapping = """
    [mappings.jobs]
    ad_id = ["Campaign", "Name"]
    unit = "share"
    groups = { "Women %" = "female", "Men %" = "male" }
    """
    path = saved(tmp_path / "jobs.csv", b"Campaign,Name,Women %,Men %\nDE,Driver,12.5%,87.5%\nFR,Driver,50,50\n")
    assert cells(imported(configured(new_study, mapping), path))[::2] == [
        ("jobs:DE / Driver", None, "unknown", "female", 0.125, None),
        ("jobs:FR / Driver", None, "unknown", "female", 0.5, None),
    ]


def test_a_total_is_no_ad_and_a_groups_impressions_are_not_the_ads(new_study, tmp_path):
    rows = ROWS.replace(";50\n", ";60\n", 1).replace("Acme", "ACME", 1) + "Total;;;;;4.000;110\n"
    tables = imported(configured(new_study, f'{LONG}impressions = "Seen"'), saved(tmp_path / "a.csv", rows.encode()))
    assert tables.ads.select("ad_id", "page_id", "impressions_lower").rows() == [("clips:1", "clips:acme", None)]
    assert tables.rejected["place"].to_list() == ["line 4"]


def test_a_repeated_count_is_added_only_if_the_mapping_says_so(new_study, tmp_path):
    twice = ROWS + ROWS.split("\n", 1)[1]
    path = saved(tmp_path / "clips.csv", (twice + f"2;Acme;{JOB};W;25-34;1;1\n2;Acme;{JOB};W;25-34;2;1\n").encode())
    tables = imported(configured(new_study, LONG), path)
    assert tables.demographics["reach"].to_list() == [1000, 3000]
    assert "`add_rows = true`" in tables.rejected["reason"].item()
    assert tables_of(configured(new_study, f"{LONG}add_rows = true")).demographics["reach"].to_list() == [2000, 6000, 3]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("text =", "txet =", "has no setting 'txet'"),
        ('"people"', '"clicks"', "unit: 'clicks' is not one of people"),
        ('ad_id = "Ad no."', "", "needs ad_id"),
        ('amount = "Reached"', "", "needs either `amount`"),
        ('amount = "Reached"', 'groups = { Reached = "female 29-20" }', "'29-20' is not an age band"),
        ('"Copy"', "3", "text: 3 is not the name of a column"),
        ("[mappings.Clips]", "[mappings]", "a table with a name of its own"),
    ],
)
def test_a_mistake_in_a_mapping_is_named(old, new, cause, new_study, tmp_path):
    with pytest.raises(AuditError, match=rf"study.toml: \[mappings\.\w+\] .*{cause}"):
        imported(configured(new_study, LONG.replace(old, new)), saved(tmp_path / "clips.csv", ROWS.encode()))


def test_no_ads_are_merged_on_a_damaged_part_of_an_id_or_among_sound_ids(new_study, tmp_path):
    mapping = '[mappings.jobs]\nad_id = ["Campaign", "Ad"]\nunit = "people"\ngroups = { f = "female", m = "male" }'
    parts = b"Campaign,Ad,f,m\nSpring,1.20212E+17,90,10\nSpring,1.20212E+17,10,90\n"
    rounded = "".join(f"97573{n // 2}000000000,{n + 1},Text {n}\n" for n in range(12))
    for data in (parts, f"id,page_id,ad_creative_body\n{rounded}975734123456789,99,Sound\n".encode()):
        with pytest.raises(AuditError, match="has lost digits"):
            imported(configured(new_study, mapping), saved(tmp_path / "ads.csv", data))


def test_a_bad_first_row_does_not_make_the_other_ads_metas(new_study, tmp_path):
    path = saved(tmp_path / "clips.csv", b"Ad no.;Advertiser;Copy;Sex;Age;Reached\n1;5\n2;;x;W;65+;5\n")
    assert imported(configured(new_study, LONG), path).ads["ad_id"].to_list() == ["clips:2"]


@pytest.mark.parametrize(
    ("ad_id", "second_row", "reason"),
    [
        ('"Ad no."', ";;;M;25-34;30", "line 3 lacks its id, and may be part of the ad above"),
        ('["Ad no.", "Advertiser"]', ";Acme;x;M;25-34;30", "line 3 lacks its id"),
        ('"Ad no."', "1;Acme;x;M;25-34;", "line 3 has no count"),
        ('"Ad no."', "1;Acme;x;Women;25-34;30", "rows 2 and 3 give one group different counts"),
    ],
)
def test_an_ad_with_a_doubtful_row_is_not_read_as_women_only(new_study, tmp_path, ad_id, second_row, reason):
    rows = f"1;Acme;x;W;25-34;10\n{second_row}\n2;Café Co;x;W;65+;5\n3;Café\u00a0Co;x;W;65+;5\n;;;;;50\n"
    path = saved(tmp_path / "clips.csv", f"Ad no.;Advertiser;Copy;Sex;Age;Reached\n{rows}".encode())
    tables = imported(configured(new_study, LONG.replace('"Ad no."', ad_id)), path)
    assert tables.ads["page_id"].to_list() == ["clips:café co"] * 2
    assert tables.rejected["place"].to_list() == ["lines 2-3", "line 6"]
    assert reason in tables.rejected["reason"][0]


def test_a_mapping_needs_no_audience(new_study, tmp_path):
    mapping = '[mappings.clips]\nad_id = "Ad no."\ntext = "Copy"'
    tables = imported(configured(new_study, mapping), saved(tmp_path / "a.csv", f"Ad no.;Copy\n1;{JOB}\n".encode()))
    assert (tables.ads.select("ad_id", "text").rows(), cells(tables)) == ([("clips:1", JOB)], [])
