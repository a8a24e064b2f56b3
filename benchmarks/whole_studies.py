"""Seeded simulation of whole studies: false findings over every tested kind, and the occupation, pay and country tests.

python -m benchmarks.whole_studies [--trials N] [PART...]

Advertisers are those of simulation.py's model, with a quarter of their ads. One in four spreads them over four pages
that share a payer. Each advertises three of six occupations, at pay that varies by advertiser and by ad.
"""

import argparse
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np
import polars as pl

from audit_pipeline.enrich.occupations.catalogue import OCCUPATIONS
from audit_pipeline.skew.ad_audiences import AD_AUDIENCES
from audit_pipeline.skew.baselines import occupation_baseline
from audit_pipeline.skew.comparisons import compare
from audit_pipeline.skew.country_differences import country_differences
from audit_pipeline.skew.false_discoveries import UNDISCLOSED, UNDISCLOSED_ALONE
from audit_pipeline.skew.findings.kinds.audience_gap import gap_tests
from audit_pipeline.skew.findings.kinds.platform_skew import platform_tests
from audit_pipeline.skew.job_measures import job_measures
from audit_pipeline.skew.occupation_pairs import PAIR as PAIRS
from audit_pipeline.synthetic.studies import Pool, as_audiences, modelled_pool, with_odds
from audit_pipeline.tables.enrich import AD_JOBS
from benchmarks.simulation import (
    CAP,
    POPULATION,
    SETTINGS,
    advertiser_power,
    class_power,
    delivery_findings,
    side_by_side,
)

LEANS = {"mechanic": -1, "receptionist": 1, "truck_driver": -0.5, "cleaner": 0.5, "cook": 0, "warehouse_worker": 0}
"""Which way each occupation's audience moves. They cancel in the class."""
SUBCLASSES = pl.Series([[f"occupation:{name}", f"isco:{OCCUPATIONS[name].sub_major}"] for name in LEANS])
WORKFORCE = occupation_baseline()
MEASURE = ["measure", "audience_group", "first_occupation", "second_occupation"]
PAIR = {"first_occupation": "occupation:mechanic", "second_occupation": "occupation:receptionist"}
ENDLESS = 12_000
"""So many advertisers stand for the truth."""


@dataclass(frozen=True)
class Planted:
    """Changes to the log odds of reaching a woman: for a lean of 1, for each doubling of pay, and for every ad."""

    occupation: float = 0
    pay: float = 0
    everywhere: float = 0


NOTHING = Planted()


@cache
def pool():
    return [ads[: (len(ads) + 3) // 4] for ads in modelled_pool().advertisers]


def ads_of(rng, size, label, planted=NOTHING, country="CZ"):
    """The control is drawn in the same way, so that with nothing planted the two sides differ only by chance."""
    drawn = [pool()[place] for place in rng.integers(len(pool()), size=size)]
    sizes = np.array([*map(len, drawn)])
    owner = np.repeat(np.arange(size), sizes)
    job = rng.random((size, len(LEANS))).argsort(1)[owner, rng.integers(3, size=len(owner))]
    doublings = rng.normal(0, 0.35, size)[owner] + rng.normal(0, 0.25, len(owner))
    odds = rng.normal(0, 0.2, (size, len(LEANS)))[owner, job] + planted.everywhere
    odds += planted.occupation * np.array([*LEANS.values()])[job] + planted.pay * doublings
    cells = np.split(with_odds(np.vstack(drawn), np.exp(odds)[:, None]), sizes.cumsum()[:-1])
    has_payer, page = (rng.random(size) < 0.25)[owner], rng.integers(4, size=len(owner))
    ads = as_audiences(cells, label, country).with_columns(
        area=pl.lit("local"),
        occupation=pl.Series(list(LEANS)).gather(job),
        pay_lower=pl.Series(2000 * 2**doublings),
        **({"control_kind": pl.lit("convenience")} if label == "other" else {"subclasses": SUBCLASSES.gather(job)}),
    )
    return ads.select(
        pl.when(pl.Series(has_payer)).then(pl.col("page_id") + "/0").alias("joined_to"),
        pl.col("page_id") + "/" + pl.Series(page * has_payer).cast(pl.String),
        pl.exclude("page_id"),
    )


def study(rng, size, planted=NOTHING, country="CZ"):
    return pl.concat([ads_of(rng, size, "employment", planted, country), ads_of(rng, size, "other", NOTHING, country)])


def batches(trials, size, draw):
    for batch in np.array_split(np.arange(trials), max(trials * size // 2500, 1)):
        yield side_by_side(draw() for _ in batch)


def measured(studies):
    jobs = studies.filter(label="employment").select(
        "ad_id", "occupation", "pay_lower", pay_currency=pl.lit("EUR"), pay_period=pl.lit("month")
    )
    jobs = pl.concat([AD_JOBS.schema.to_frame(), jobs], how="diagonal")
    return job_measures(studies.drop("occupation", "pay_lower"), jobs, WORKFORCE).filter(ad_set="open")


def compared_by_platform(studies):
    # With its unit as `joined_to` and no page, an ad gets no rows per advertiser, which would only cost time.
    pageless = studies.with_columns(joined_to=pl.coalesce("joined_to", "page_id"), page_id=pl.lit(None, pl.String))
    return compare(pageless, POPULATION).filter(baseline="control").partition_by("platform")


def against_control(compared):
    no_audiences = AD_AUDIENCES.schema.to_frame()
    return pl.concat(platform_tests(own, no_audiences, SETTINGS) for own in compared)


def false_findings(trials, sizes=(30, 100)):
    """With nothing planted: the part of studies with a finding of each kind, and of any.

    Each study also has housing ads from 30 advertisers whose targeting is not disclosed.
    """
    rng, rows = np.random.default_rng(6), []

    def draw(size):
        housing = ads_of(rng, 30, "housing").with_columns(
            pl.col("subclasses").list.head(0), targeting=pl.lit("undisclosed")
        )
        return pl.concat([study(rng, size), housing])

    for size in sizes:
        found = []
        for number, studies in enumerate(batches(trials, size, partial(draw, size))):
            jobs, compared = measured(studies), compared_by_platform(studies)
            kinds = {
                "platform_skew": against_control(compared),
                "delivery_skew": delivery_findings(studies),
                "audience_gap": pl.concat(
                    gap_tests(c.filter(label="housing"), UNDISCLOSED, SETTINGS) for c in compared
                ),
                "occupation_contrast": jobs.filter(measure=PAIRS),
                "pay_gap": jobs.remove(measure=PAIRS),
            }
            found += [
                (kind, (number, name)) for kind, own in kinds.items() for name in own.filter("is_finding")["platform"]
            ]
        rates = {kind: len({one for of, one in found if kind in (of, "any")}) / trials for kind in (*kinds, "any")}
        rows.append({"advertisers": size} | rates)
    return pl.DataFrame(rows)


def coverage(trials, sizes=(15, 40, 100), planted=(NOTHING, Planted(0.7, -0.4)), endless=ENDLESS):
    """How often each interval of `job_measures` holds the truth."""
    rng, frames = np.random.default_rng(7), []
    for plant in planted:
        truth = measured(ads_of(rng, endless, "employment", plant)).select(*MEASURE, truth="estimate")
        truth = truth.with_columns(truth=0.0) if plant == NOTHING else truth
        for size in sizes:
            drawn = batches(trials, size, lambda size=size, plant=plant: ads_of(rng, size, "employment", plant))
            rows = pl.concat(map(measured, drawn)).drop_nulls("estimate_low").join(truth, on=MEASURE, nulls_equal=True)
            frames.append(
                rows.group_by("measure", is_planted=pl.lit(plant != NOTHING), size=pl.lit(size)).agg(
                    intervals=pl.len(),
                    covered=pl.col("truth").is_between("estimate_low", "estimate_high").mean(),
                    width=(pl.col("estimate_high") - pl.col("estimate_low")).median(),
                )
            )
    return pl.concat(frames).sort("measure", "is_planted", "size")


def power(trials, strengths=(0.5, 1), size=100):
    """Opposite skews and a pay slope, planted together: the mean estimate, and how often it is a finding."""
    rng, rows = np.random.default_rng(8), []
    for strength in strengths:
        drawn = batches(trials, size, lambda strength=strength: study(rng, size, Planted(strength, -strength)))
        sets, jobs = map(
            pl.concat, zip(*((against_control(compared_by_platform(own)), measured(own)) for own in drawn), strict=True)
        )
        sets = sets.filter(audience_group="female").with_columns(estimate="risk_difference")
        tests = {
            "the class": sets.filter(level="class"),
            **{name: sets.filter(subclass=name) for name in PAIR.values()},
            "their contrast": jobs.filter(**PAIR),
            "pay_slope": jobs.filter(measure="pay_slope", audience_group="female"),
        }
        rows += [
            (name, strength, own["estimate"].mean(), own["is_finding"].sum() / trials) for name, own in tests.items()
        ]
    return pl.DataFrame(rows, ["test", "strength", "effect", "found"], orient="row").sort("test", "strength")


def countries(trials, strengths=(0, 0.5, 0.75), size=100):
    """The first of two countries has a gap. With none, `found` is the false rate and `holds_zero` the coverage."""
    rng, rows = np.random.default_rng(9), []
    for strength in strengths:
        plant = Planted(everywhere=-strength)
        drawn = batches(trials, size, lambda p=plant: pl.concat([study(rng, size, p), study(rng, size, NOTHING, "SK")]))
        tests = pl.concat(country_differences(own, CAP) for own in drawn).filter(ad_set="open", audience_group="female")
        figures = tests.select(
            effect=pl.col("difference").mean(),
            found=(pl.col("p_value_adjusted") <= 0.05).mean(),
            holds_zero=(pl.col("difference_low") * pl.col("difference_high") <= 0).mean(),
        )
        rows.append(figures)
    return pl.concat(rows)


def undisclosed(trials, strengths=(0, 0.5, 0.75), sizes=(30,)):
    """Studies in which no ad discloses its targeting, so that `audience_gap` is the only test."""
    rng, rows = np.random.default_rng(10), []
    for size, strength in product(sizes, strengths):
        tests = []
        for studies in batches(trials, size, partial(study, rng, size, Planted(everywhere=-strength))):
            # Political ads get no rows per advertiser, which would only cost time.
            ads = studies.with_columns(
                pl.col("label").replace("employment", "political"), targeting=pl.lit("undisclosed")
            )
            compared = compare(ads, POPULATION).filter(label="political")
            tests += [gap_tests(own, UNDISCLOSED_ALONE, SETTINGS) for own in compared.partition_by("platform")]
        women = pl.concat(tests).filter(level="class", audience_group="female")
        anything = sum(own["is_finding"].any() for own in tests)
        rows.append((size, women["risk_difference"].mean(), women["is_finding"].sum() / trials, anything / trials))
    return pl.DataFrame(rows, ["advertisers", "effect", "found", "any_finding"], orient="row")


def whole_class(trials):
    return class_power(Pool(pool()), trials, gaps=(0.075, 0.1))


def one_advertiser(trials):
    return advertiser_power(Pool(pool()), trials, shares=(0.05, 0.02), sizes=(30,))


PARTS = {
    part.__name__: part
    for part in (false_findings, coverage, power, countries, undisclosed, whole_class, one_advertiser)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--trials", type=int, default=400)
    options = parser.parse_args()
    with pl.Config(tbl_rows=-1, tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True, float_precision=3):
        for name in options.parts:
            print(name, PARTS[name](options.trials), flush=True)
