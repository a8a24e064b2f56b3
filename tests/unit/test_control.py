"""Which control ads count as having run beside a class's, against plain sets of quarters."""

from datetime import datetime

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.skew.control import control_for, with_control_period

QUARTER = st.none() | st.integers(0, 7)
AD = st.tuples(st.sampled_from(["NL", "BE", None]), QUARTER, QUARTER, st.booleans())


def day(quarter):
    return None if quarter is None else datetime(2023 + quarter // 4, quarter % 4 * 3 + 2, 1)


@given(st.lists(AD, max_size=8))
def test_ads_run_beside_each_other_if_they_share_a_country_and_a_quarter(drawn):
    starts = [start for _, start, _, _ in drawn if start is not None] or [0]
    rows, ran = [], []
    for country, start, stop, is_control in drawn:
        rows.append((country, day(start), day(stop), "query" if is_control and country else None))
        first, last = min(starts) if start is None else start, min(max(starts), 99 if stop is None else stop)
        ran.append({(country, quarter) for quarter in range(first, max(first, last) + 1)})
    schema = {"country": pl.String, "started_at": pl.Datetime, "stopped_at": pl.Datetime, "control_kind": pl.String}
    ads = with_control_period(pl.DataFrame(rows, schema, orient="row").with_row_index("row"))
    control = [number for number, row in enumerate(rows) if row[-1]]
    assert ads["ran_beside_control"].to_list() == [any(own & ran[other] for other in control) for own in ran]
    beside_first_two = [other for other in control if any(own & ran[other] for own in ran[:2])]
    assert control_for(ads.head(2), ads)["row"].to_list() == beside_first_two
