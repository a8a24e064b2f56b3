"""What changed between observations, which ads vanished, and how two tables are compared."""

from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.evidence.compare import differences
from audit_pipeline.snapshots import SQL
from audit_pipeline.storage.sql import run_sql
from audit_pipeline.tables.history import AD_CHANGES, VANISHED_ADS
from audit_pipeline.tables.pulls import AD_QUERIES, API_SLICES
from audit_pipeline.tables.snapshots import REJECTED_RECORDS
from tests.records import FLAT, JOB, ad, counts
from tests.unit.frames import snapshot


def day(number):
    return datetime(2024, 5, number)


def changes(*pages, dated=True):
    found = snapshot(*pages, requested_at=map(day, range(1, 32)) if dated else ()).changes
    assert found.schema == AD_CHANGES.schema
    return found.select("field", "earlier_value", "later_value", "growth", "is_order_known").rows()


def places(*names):
    return [{"name": name.lstrip("-"), "type": "CITY", "excluded": name[0] == "-"} for name in names]


def test_growth_edits_and_new_targeting_are_listed_in_order():
    first = ad(1, eu_total_reach=100, target_gender="All", target_locations=places("Cork", "Galway"))
    second = first | {"eu_total_reach": 250, "target_locations": places("Galway", "Cork")}
    third = ad(1, FLAT, eu_total_reach=240, target_gender="Men", target_locations=places("Cork", "-Galway"))
    assert changes([first, ad(2, FLAT)], [second], [third, ad(2, FLAT)]) == [
        ("eu_total_reach", "100", "250", 150, True),
        ("eu_total_reach", "250", "240", -10, True),
        ("target_gender", "all", "male", None, True),
        ("target_locations", "Cork; Galway", "Cork; not Galway", None, True),
        ("text", JOB, FLAT, None, True),
    ]


def test_a_field_that_an_export_lacks_is_no_change_and_undated_changes_have_no_known_order():
    small, large = (ad(1, age_country_gender_reach_breakdown=counts(b25_34=(n, 5))) for n in (5, 15))
    bare = ad(1, ad_creative_bodies=None, impressions=None, ad_delivery_start_time="2024-03-15T09:00:00+0000")
    assert changes([small], [bare], [large]) == [("counted_reach", "10", "20", 10, True)]
    assert changes([large], [small], dated=False) == [("counted_reach", "10", "20", 10, False)]
    assert changes([small]) == []


def vanished(*pulls, withdrawn=(), rejected=()):
    """Each pull is a query, a status and the ids returned. The first is on day 1, and its one page is named "1"."""
    slices, found = [], []
    for number, (query, status, ids) in enumerate(pulls, 1):
        pull = {"pull_id": str(number), "query_id": query, "window_start": day(1), "window_end": day(1)}
        slices.append({**pull, "status": status, "requested_at": day(number), "source_sha256s": [str(number)]})
        found += [{**pull, "ad_id": ad_id, "source_sha256": str(number), "position": 1} for ad_id in ids]
    sources = [
        {"source_sha256": (name := pull["pull_id"]), "status": ("active", "withdrawn")[name in withdrawn]}
        for pull in slices
    ]
    set_aside = [{"source_sha256": page, "position": 9, "ad_id": ad_id} for page, ad_id in rejected]
    rows = run_sql(
        SQL / "vanished_ads.sql",
        api_slices=pl.DataFrame(slices, API_SLICES.schema),
        ad_queries=pl.DataFrame(found, AD_QUERIES.schema),
        sources=pl.DataFrame(sources),
        rejected_records=pl.DataFrame(set_aside, REJECTED_RECORDS.schema),
    )
    return VANISHED_ADS.arrange(rows).select("ad_id", "last_seen_at", "missing_at", "pulls_without").rows()


def test_an_ad_has_vanished_from_the_first_complete_pull_without_it():
    pulls = [("q", "incomplete", "ab"), ("q", "incomplete", "b"), ("q", "complete", "b"), ("q", "complete", "bc")]
    assert vanished(*pulls) == [("a", day(1), day(3), 2)]


@pytest.mark.parametrize(
    ("later", "options"),
    [
        ([("q", "incomplete", "b")], {}),
        ([("q", "sampled", "b")], {}),
        ([("q", "empty", "")], {}),
        ([("other", "complete", "b")], {}),
        ([("q", "complete", "b"), ("q", "incomplete", "a")], {}),
        ([("q", "complete", "b"), ("other", "complete", "a")], {}),
        ([("q", "complete", "")], {"withdrawn": ["2"]}),
        ([("q", "complete", "b")], {"rejected": [("2", "a")]}),
        ([("q", "complete", "b")], {"rejected": [("2", None)]}),
    ],
)
def test_no_absence_is_claimed_that_a_pull_does_not_show(later, options):
    assert vanished(("q", "complete", "ab"), *later, **options) == []


@given(st.lists(st.floats(1e-3, 1e9), min_size=1, max_size=5), st.data())
def test_tables_are_compared_to_the_stated_precision_in_any_row_order(figures, data):
    rebuilt = pl.DataFrame(
        {"id": [None, *range(1, len(figures))], "figure": figures}, {"id": pl.Int64, "figure": pl.Float64}
    )
    assert differences("t", ["id"], rebuilt.with_columns(pl.col("figure") * (1 + 5e-7)).reverse(), rebuilt) == []
    row = data.draw(st.integers(0, len(figures) - 1))
    edited = [
        *figures[:row],
        data.draw(st.sampled_from([None, float("nan"), figures[row] * 1.00001])),
        *figures[row + 1 :],
    ]
    (found,) = differences("t", ["id"], rebuilt.with_columns(figure=pl.Series(edited, dtype=pl.Float64)), rebuilt)
    assert found.startswith(f"t.figure differs in 1 row: id={row or 'NULL'} has ")


def test_a_repeated_or_invented_row_is_named():
    assert differences("t", ["id"], pl.DataFrame({"id": [1, 1, 3]}), pl.DataFrame({"id": [1]})) == [
        "t has 1 row more than once: id=1.",
        "t has 1 row that the sources do not give: id=3.",
    ]
