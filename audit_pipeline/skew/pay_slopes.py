"""Whether better-paid jobs reach fewer women, or fewer older people: overall, and within an occupation."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from audit_pipeline.skew.slopes import Figures, places, slope, sums_by
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage.sql import Source

PAY_SLOPES = ("pay_slope", "pay_slope_within_occupation")
_KEY = ("platform", "country", "measure", "audience_group")
_ONE_PAY = "There is no test: pay varies among these ads because of one advertiser at most."


def pay_slopes(audiences: Source, jobs: Source, cap: int) -> Iterator[Figures]:
    """Rows of `job_measures`."""
    sums = advertiser_sums(SQL / "monthly_pay.sql", SQL / "pay_sums.sql", ad_audiences=audiences, ad_jobs=jobs)
    capped = (cap / pl.col("ads").sum().over(*_KEY, "advertiser")).clip(upper_bound=1)
    sums = sums.with_columns(pl.col("x", "y", "xx", "xy") * capped, weight=pl.col("ads") * capped)
    for cells in sums.partition_by(_KEY):
        strata, line = places(cells["stratum"]), slope(cells)
        weight, x, xx = (sums_by(strata, cells[name].to_numpy()) for name in ("weight", "x", "xx"))
        deviation = np.sqrt(max((xx - x * x / weight).sum(), 0) / weight.sum())
        yield {
            **cells.select(*_KEY, "median_pay", pay_currency="currency").row(0, named=True),
            **line,
            "ad_set": "open",
            "ads": cells["ads"].sum(),
            "advertisers": cells["advertiser"].drop_nulls().n_unique(),
            "pay_spread": float(2 ** (2 * deviation)),
            "note": None if "p_value" in line else _ONE_PAY,
        }
