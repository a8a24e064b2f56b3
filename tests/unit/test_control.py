"""Which control ads count as having run beside a class's, against plain sets of quarters."""

from datetime import datetime

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_pipeline.skew.sums import advertiser_sums
from tests.audiences import audiences

QUARTER = st.none() | st.integers(0, 7)
AD = st.tuples(st.sampled_from(["NL", "BE", None]), QUARTER, QUARTER, st.booleans())


def day(quarter):
    return None if quarter is None else datetime(2023 + quarter // 4, quarter % 4 * 3 + 2, 1)


BESIDE = """
WITH ads AS (FROM sizeable('ad_audiences')), first_two AS (SELECT *, 'all' AS ad_set FROM ads WHERE ad_id < '2')
SELECT ran_beside_control, ad_id IN (SELECT ad_id FROM control_beside('first_two', 'ads')) AS is_beside_first_two
FROM with_control_period('ads') ORDER BY ad_id
"""


@settings(max_examples=20)
@given(st.lists(AD, min_size=1, max_size=8))
def test_ads_run_beside_each_other_if_they_share_a_country_and_a_quarter(drawn):
    rows, ran = [], []
    for country, start, stop, is_control in drawn:
        rows.append((country, day(start), day(stop), "query" if is_control and country else None))
        first, last = -1 if start is None else start, 99 if stop is None else stop
        ran.append({(country, quarter) for quarter in range(first, max(first, last) + 1)})
    schema = {"country": pl.String, "started_at": pl.Datetime, "stopped_at": pl.Datetime, "control_kind": pl.String}
    ads = audiences([{"page_id": "1", "label": "other", "female_share": 0.5}] * len(rows))
    found = advertiser_sums(BESIDE, ad_audiences=ads.with_columns(pl.DataFrame(rows, schema, orient="row")))
    control = [own for own, row in zip(ran, rows, strict=True) if row[-1]]
    assert found["ran_beside_control"].to_list() == [any(own & other for other in control) for own in ran]
    beside = [bool(row[-1]) and any(own & other for other in ran[:2]) for own, row in zip(ran, rows, strict=True)]
    assert found["is_beside_first_two"].to_list() == beside
