"""Which snapshot of an ad counts, and when its audience or text is in doubt. All ads are model-written."""

import json
import random
from datetime import datetime

import pytest

from audit_pipeline.storage.study import Study
from tests.analysis import Analysis, advertisers, eu_ad
from tests.records import FLAT, JOB, LOAN, ad, counts
from tests.shapes import flat, long, table, workbook
from tests.support import CASES, saved
from tests.unit.frames import imported, snapshot

SUMS = CASES / "sums"
UNKNOWN_NOTICE = "Tämä sisältö on poistettu."


def band(least):
    return {"lower_bound": least, "upper_bound": least + 999}


def women(tables):
    shares = tables.demographics.filter(gender="female")["share"]
    return list(zip(shares.round(9), tables.ads["audience_doubt"], strict=True))


def test_the_latest_snapshot_wins_by_any_figure_whichever_others_a_file_lacks():
    draws = random.Random(14)
    grown = {
        "eu_total_reach": lambda step: 100 * step,
        "impressions": lambda step: band(1000 * step),
        "spend": lambda step: band(1000 * step),
        "ad_delivery_stop_time": lambda step: f"2024-04-0{step}",
    }
    pages = [[], [], []]
    for number in range(100, 200):
        telling = draws.choice(list(grown))
        for step, page in zip((1, 2, 3), draws.sample(pages, 3), strict=True):
            figures = {name: draws.choice([None, grow(step)]) for name, grow in grown.items()}
            page.append(
                ad(number, women=step / 10, **figures | {telling: grown[telling](step)}, ad_delivery_start_time=None)
            )
    assert women(snapshot(*pages)) == [(0.3, None)] * 100


def test_only_equal_figures_with_different_audiences_are_a_tie():
    first = [ad(number) for number in range(1, 6)]
    second = [
        ad(1, women=0.9),
        ad(2, women=0.251),
        ad(3, women=0.9, spend=band(0), ad_delivery_stop_time=None),
        ad(4, women=0.9, impressions=None),
        ad(5, age_country_gender_reach_breakdown=counts(b25_34=(9, 1))),
    ]
    assert snapshot(first, second).ads["audience_doubt"].to_list() == ["tie", None, None, "tie", None]
    days = [datetime(2024, 5, 1), datetime(2024, 5, 2)]
    assert women(snapshot(first[:1], second[:1], requested_at=days)) == [(0.9, None)]
    assert women(snapshot(first[:1], second[:1], requested_at=days[:1])) == [(0.25, "tie")]


def counted(ad_id, women, men, **fields):
    fields = {"impressions": None, "demographic_distribution": None, "eu_total_reach": women + men} | fields
    return ad(ad_id, age_country_gender_reach_breakdown=counts(b25_34=(women, men)), **fields)


@pytest.mark.parametrize(
    ("people", "fields", "shares", "doubt"),
    [
        ((0, 500), {}, {"women": 0.5}, "tie"),
        ((0, 500), {"ad_delivery_stop_time": "2024-05-01"}, {"women": 0.5}, "tie"),
        ((0, 500), {}, {"women": 0.5, "eu_total_reach": 500}, "tie"),
        ((0, 500), {"impressions": band(500_000)}, {"women": 0.5}, "tie"),
        ((500, 0), {}, {"women": 0.95}, "tie"),
        ((100, 400), {}, {"women": 0.5}, "tie"),
        ((0, 500), {}, {"women": 0.005}, None),
        ((220, 280), {}, {"women": 0.5}, None),
        ((0, 500), {"impressions": band(0)}, {"women": 0.5}, None),
        ((0, 500), {"spend": band(0)}, {"women": 0.5, "spend": band(1000)}, None),
    ],
)
def test_counts_and_shares_that_no_size_orders_must_roughly_agree(people, fields, shares, doubt):
    tables = snapshot([counted(1, *people, **fields)], [ad(1, impressions=band(500_000), **shares)])
    assert tables.ads["audience_doubt"].item() == doubt


def test_counts_and_shares_in_one_record_are_in_no_doubt():
    both = ad(1, women=0.5, age_country_gender_reach_breakdown=counts(b25_34=(0, 500)))
    assert snapshot([both], [both, ad(2)]).ads["audience_doubt"].to_list() == [None, None]


def test_an_audience_in_doubt_is_in_no_mean(new_study):
    ads = [
        eu_ad(1, "employment", 0.6, subclasses=["driving"]),
        eu_ad(2, "employment", 0, eu_total_reach=13_000, subclasses=["driving"]),
        eu_ad(3, "housing", 0, eu_total_reach=13_000),
    ]
    study = Analysis(ads, new_study)
    for noun in ("class", "subclass"):
        row = study.one(f"{noun}_skew", label="employment")
        assert (row["ads"], row["ads_with_demographics"], row["exposures"]) == (2, 1, 6000)
        assert {row[f"female_share{mean}"] for mean in ("", "_by_advertiser", "_by_reach")} == {0.6}
        assert study.read(f"{noun}_demographics").filter(gender="female")["share"].sum() == pytest.approx(0.6)
        assert study.one(f"{noun}_top_groups", dimension="gender")["top_group"] == "female"
    assert study.one("class_skew", label="housing")["note"] == "No ad has usable demographics."
    alone = Analysis(ads[2:], new_study)
    assert (alone.read("class_demographics").height, alone.read("class_top_groups").height) == (0, 0)


def test_a_later_file_beats_an_early_pull():
    pages = [json.loads((SUMS / f"{name}.json").read_bytes())["data"] for name in ("pulled-early", "imported-later")]
    tables = snapshot(*pages, requested_at=[datetime(2025, 3, 2)])
    assert (tables.ads["eu_total_reach"].item(), tables.demographics["reach"].sum()) == (108_000, 108_000)


def test_of_equal_snapshots_the_wider_targeting_counts():
    pages = [[ad(n, target_gender=("All", "Men")[(n + side) % 2]) for n in (1, 2)] for side in (0, 1)]
    assert snapshot(*pages).targeting["target_gender"].to_list() == ["all", "all"]


def test_a_demographic_table_ranks_with_its_ad_table(new_study):
    tables = imported(new_study, SUMS / "two-snapshots")
    assert (women(tables), tables.ads["impressions_lower"].item()) == ([(0.45, None)], 500_000)


# The second ad makes the other file the later one, so that no hash can be right for both.
EARLY, LATE = (
    [ad(1, women=0.9), ad(2, women=0.4, impressions=band(9000))],
    [ad(1, women=0.4, impressions=band(9000)), ad(2, women=0.9)],
)
FOUR = [table(rows) for ads in (EARLY, LATE) for rows in (list(map(flat, ads)), long(ads))]


@pytest.mark.parametrize(
    ("names", "commands", "doubt"),
    [
        ("x/ads.csv x/demos.csv y/ads.csv y/demos.csv", ["0123"], None),
        ("x/ads.csv x/demos.csv y/ads.csv y/demos.csv", ["02", "13"], None),
        ("ads.csv ads_demos.csv ads(1).csv ads_demos(1).csv", ["0", "3", "2", "1"], None),
        ("ads/0301.csv demos/0301.csv ads/0501.csv demos/0501.csv", ["0123"], None),
        ("a.csv b.csv c.csv d.csv", ["01", "23"], None),
        ("a.csv b.csv c.csv d.csv", ["0123"], "tie"),
    ],
)
def test_tables_belong_together_by_name_folder_or_import(new_study, tmp_path, names, commands, doubt):
    paths = [saved(tmp_path / name, data) for name, data in zip(names.split(), FOUR, strict=True)]
    for command in commands:
        tables = imported(new_study, *(paths[int(number)] for number in command))
    assert tables.ads["audience_doubt"].to_list() == [doubt] * 2
    assert doubt or women(tables) == [(0.4, None)] * 2


def test_sheets_of_one_workbook_and_runs_appended_to_one_file_belong_together(tmp_path):
    for name, ads in (("a.xlsx", EARLY), ("b.xlsx", LATE)):
        saved(tmp_path / "books" / name, workbook(list(map(flat, ads)), long(ads)))
    saved(tmp_path / "runs/a.csv", table(list(map(flat, EARLY + LATE))))
    saved(tmp_path / "runs/b.csv", table(long(EARLY + LATE)))
    for folder in ("books", "runs"):
        assert women(imported(Study.at(tmp_path / f"{folder}-study"), tmp_path / folder)) == [(0.4, None)] * 2


def test_shares_are_outdated_by_later_impressions_that_came_without_any():
    assert women(snapshot([ad(1)], [ad(1, impressions=band(9000), demographic_distribution=None)])) == [
        (0.25, "outdated")
    ]


def test_counts_far_from_the_total_are_in_doubt():
    cases = [
        (950, 1000, "NL"),
        (1060, 1000, "NL"),
        (7, 3, "NL"),
        (5000, 0, "GB"),
        (800, 1700, "NL"),
        (3000, 1000, "NL"),
    ]
    ads = [
        ad(n, eu_total_reach=total, age_country_gender_reach_breakdown=counts(country, b25_34=(people, 0)))
        for n, (people, total, country) in enumerate([*cases, (100, 100, "NL")], 1)
    ]
    doubts = snapshot(ads, [{"id": "7", "eu_total_reach": 9000}]).ads["audience_doubt"].to_list()
    assert doubts == [None] * 4 + ["far_from_total"] * 3


def test_an_audience_in_doubt_supports_no_finding_or_comparison_and_a_size_names_every_country(new_study):
    abroad = [entry for code, men in (("IE", 600), ("NL", 540), ("DE", 480)) for entry in counts(code, b25_34=(0, men))]
    ads = [
        *advertisers(100, "other", 0.5),
        eu_ad(1, "employment", 0, eu_total_reach=13_000),
        *(eu_ad(2, "employment", share) for share in (0, 1)),
        eu_ad(3, "employment", 0, eu_total_reach=13_000, target_gender="Men"),
        eu_ad(4, "employment", 0, age_country_gender_reach_breakdown=abroad),
    ]
    study = Analysis(ads, new_study)
    study.tables |= {name: study.tables[name].unique("ad_id", maintain_order=True) for name in ("ad_labels", "ad_jobs")}
    (shown,), (targeted,) = study.findings("single_gender_delivery"), study.findings("gender_targeted")
    assert sorted(study.read("findings").select("kind", "ad_ids").rows()) == [
        ("age_limited_delivery", ["4"]),
        ("gender_targeted", ["3"]),
        ("single_gender_delivery", ["4"]),
    ]
    assert "(600 adult accounts reached in Ireland, and 1,620 in all three countries)" in shown["sentence"]
    assert "only to men (size not known)" in targeted["sentence"]
    assert study.read("ad_audiences").filter("is_large_enough", label="employment")["ad_id"].to_list() == ["4"] * 3
    assert study.read("ad_skew").drop_nulls("nearly_only_gender")["ad_id"].to_list() == ["4"]


def test_a_german_notice_leaves_the_text(new_study):
    (row,) = imported(new_study, SUMS / "notice").ads.to_dicts()
    assert (row["text"][:14], row["eu_total_reach"]) == ("We are hiring!", 660)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([JOB, FLAT], [UNKNOWN_NOTICE] * 2, [JOB, FLAT]),
        ([JOB], [UNKNOWN_NOTICE] * 2, [JOB, UNKNOWN_NOTICE]),
        ([JOB], [LOAN], [LOAN]),
        ([JOB, JOB], [LOAN, LOAN], [LOAN, LOAN]),
        ([JOB], [f"{JOB} Men only."] * 2, [f"{JOB} Men only."] * 2),
    ],
)
def test_one_text_in_place_of_unrelated_pages_own_is_passed_over(before, after, expected):
    earlier, later = (
        [ad(n, text, page_id=str(n), impressions=band(size)) for n, text in enumerate(texts, 1)]
        for texts, size in ((before, 0), (after, 1000))
    )
    ads = snapshot(earlier, later).ads
    assert (ads["text"].to_list(), ads["impressions_lower"].min()) == (expected, 1000)


def test_a_notice_is_known_by_pages_in_files_where_no_text_changed():
    pages = [ad(1)], [ad(1, UNKNOWN_NOTICE, impressions=band(9000))], [ad(2, UNKNOWN_NOTICE, page_id="78")]
    assert snapshot(*pages).ads["text"].to_list() == [JOB, UNKNOWN_NOTICE]


def test_a_title_left_beside_a_notice_does_not_displace_the_body():
    later = ad(
        1, "This ad ran without a required disclaimer.", ad_creative_link_titles=["Jobs"], impressions=band(9000)
    )
    assert snapshot([ad(1)], [later]).ads["text"].item() == JOB
