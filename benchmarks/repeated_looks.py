"""Seeded simulation of a monitor that looks at a growing study every week for a year.

python -m benchmarks.repeated_looks [--trials N]

Advertisers come from the model in `modelled_pool`. Each class in each country is set against that country's control by
gender and by age, with the product's own estimates. The whole false discovery rate is spent on these tests, and no
least gap is asked for, so a real study errs less.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import polars as pl

from audit_pipeline.monitor.sequential import always_valid_q_value
from audit_pipeline.skew.estimates import clustered, difference_p_value, q_values
from audit_pipeline.skew.settings import AnalysisSettings
from audit_pipeline.synthetic.studies import Pool, modelled_pool, women

WEEKS = 52
CAP, RATE = AnalysisSettings().advertiser_cap, AnalysisSettings().false_discovery_rate


@dataclass(frozen=True)
class Design:
    advertisers: int
    """In each class and each control, by the end of the year."""
    countries: int = 1
    gap: float = 0
    """In women's share, for the first class of the first country."""
    is_closed: bool = False
    """The hardest case: all are there from the first week and differ only by chance, so every mean keeps moving."""


def running_sums(pool):
    """The sums of each advertiser's first k ads, for women and for people aged 45 or over, all in one array."""
    shares = (np.column_stack([women(ads), ads[:, [3, 4, 5, 9, 10, 11]].sum(1)]) for ads in pool.advertisers)
    sizes = np.array([len(ads) for ads in pool.advertisers])
    return np.vstack([own.cumsum(0) for own in shares]), np.cumsum(sizes) - sizes, sizes


def year_of_looks(rng, usual, skewed, design):
    """Each week's q-values, by class and group, and the number of ads in each class."""
    sums, starts, sizes = usual
    shape = (design.countries, 4, design.advertisers)  # The last of the four sets is the control.
    drawn = rng.integers(len(sizes), size=shape)
    joins = np.zeros(shape, int) if design.is_closed else rng.integers(WEEKS, size=shape)
    weeks = np.arange(WEEKS)[:, None, None, None]
    # An advertiser has one ad when it joins, and the rest come evenly over what is left of the year.
    ads = np.where(weeks >= joins, 1 + (sizes[drawn] - 1) * (weeks - joins) // np.maximum(WEEKS - 1 - joins, 1), 0)
    places = starts[drawn] + ads - 1
    totals = sums[places]
    totals[:, 0, 0] = skewed[0][places[:, 0, 0]]
    week, country, own, advertiser = np.nonzero(ads)
    rows = pl.DataFrame({"week": week, "country": country, "set": own, "advertiser": advertiser, "ads": ads[ads > 0]})
    found = clustered(rows, ["week", "country", "set"]).estimate(totals[ads > 0], CAP)
    is_control = (found.sets["set"] == 3).to_numpy()
    classes = found.where(~is_control)
    p_values = difference_p_value(classes, found.where(is_control).matching(classes.sets, ["week", "country"]))
    tests = pl.concat(
        classes.sets.with_columns(group=group, p_value=p_values[:, group]) for group in range(2)
    ).drop_nans("p_value")
    return pl.concat(
        look.with_columns(q_value=q_values(look["p_value"].to_numpy())) for look in tests.partition_by("week")
    )


def simulate(design, trials, pool, seed=0):
    """The part of studies with a finding in some week, and with an alert. With a gap, only the planted one counts."""
    rng, weeks, findings = np.random.default_rng(seed), [], 0
    if design.is_closed:
        ads = np.vstack(pool.advertisers)
        pool = Pool([ads[rng.integers(len(ads), size=WEEKS)] for _ in range(5000)])
    usual = running_sums(pool)
    skewed = running_sums(pool.shifted(-design.gap, CAP)) if design.gap else usual
    for _ in range(trials):
        found = year_of_looks(rng, usual, skewed, design).filter(pl.col("q_value") <= RATE)
        found = found.filter(country=0, set=0, group=0) if design.gap else found
        findings += not found.is_empty()
        looks = found.select("week", "q_value", "ads").iter_rows()
        weeks.append(min((week + 1 for week, q, ads in looks if always_valid_q_value(q, ads) <= RATE), default=None))
    weeks = pl.Series(weeks, dtype=pl.Int64)
    return {"finding": findings / trials, "alert": weeks.count() / trials, "median_week": weeks.median()}


DESIGNS = (
    *(Design(30), Design(100), Design(50, countries=5), Design(100, is_closed=True)),
    *(Design(size, gap=0.15) for size in (40, 60)),
    Design(60, countries=5, gap=0.15),
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    trials, advertisers = parser.parse_args().trials, modelled_pool()
    for each in DESIGNS:
        print(each, simulate(each, trials, advertisers), flush=True)
