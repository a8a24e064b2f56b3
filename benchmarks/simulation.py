"""Seeded simulation of the statistics: coverage, false findings, power, and targeting against delivery.

python benchmarks/simulation.py [--trials N] [--study DIR] [PART...]

Advertisers come from a model of a real Czech sample. With --study they are drawn from that built study's largest
country instead: all of its ads for coverage, and the openly targeted ones for findings.
"""

import argparse

import numpy as np
import polars as pl

from audit_pipeline.publish.query import open_database
from audit_pipeline.skew import measures
from audit_pipeline.skew.advertiser_tests import advertiser_tests
from audit_pipeline.skew.audiences import group_shares
from audit_pipeline.skew.baselines import population_baseline, population_cells
from audit_pipeline.skew.comparisons import compare
from audit_pipeline.skew.distances import distances
from audit_pipeline.skew.findings.kinds.platform_skew import platform_tests
from audit_pipeline.skew.gap_split import gap_split
from audit_pipeline.skew.intervals import mean_share_interval
from audit_pipeline.skew.settings import AnalysisSettings
from audit_pipeline.storage.study import Study
from audit_pipeline.synthetic.studies import Pool, as_audiences, modelled_pool, with_women, women
from audit_pipeline.tables.comparisons import AUDIENCE_GROUPS, COMPARED_CELLS, DIMENSIONS

SETTINGS = AnalysisSettings()
CAP = SETTINGS.advertiser_cap
SIZES = (10, 30, 100)
POPULATION = population_baseline()


def study_pools(folder):
    with open_database(Study.at(folder)) as database:
        ads = database.sql("FROM ad_audiences WHERE is_large_enough AND page_id IS NOT NULL ORDER BY ad_id").pl()
    ads = ads.filter(country=ads["country"].mode().min())
    return [
        Pool([page.select(list(COMPARED_CELLS)).to_numpy() for page in chosen.partition_by("page_id")])
        for chosen in (ads, ads.filter(targeting="open"))
    ]


def simulated(advertisers, control, label="employment", country="CZ"):
    ordinary = as_audiences(control, "other", country).with_columns(control_kind=pl.lit("convenience"))
    return pl.concat([as_audiences(advertisers, label, country), ordinary])


def side_by_side(studies):
    """Each as a platform of one study. Platforms are kept apart, and one query for all is quicker than one for each."""
    return pl.concat(
        study.with_columns(platform=pl.lit(str(trial)), ad_id=f"{trial}:" + pl.col("ad_id"))
        for trial, study in enumerate(studies)
    )


def coverage(pool, trials, sizes=SIZES):
    """For each measure and size: how often its interval holds the truth, and its median width."""
    rng, shifted = np.random.default_rng(1), pool.shifted(-0.1, CAP)
    share, usual = group_shares(shifted.mean(CAP)), group_shares(pool.mean(CAP))
    rates = dict(zip(AUDIENCE_GROUPS, share / usual, strict=True))
    gaps = dict(zip(AUDIENCE_GROUPS, share - usual, strict=True))
    truth = pl.DataFrame(
        {
            "audience_group": AUDIENCE_GROUPS,
            "share": share,
            "risk_difference": share - usual,
            "representation_ratio": share / usual,
            "risk_ratio": share / (1 - share) / (usual / (1 - usual)),
            "impact_ratio": [rates[g] / max(map(rates.get, groups)) for groups in DIMENSIONS.values() for g in groups],
        }
    )
    far = pl.DataFrame(
        {
            "dimension": list(DIMENSIONS),
            "total_variation": [measures.total_variation([*map(gaps.get, g)], 0).item() for g in DIMENSIONS.values()],
            "largest_log_ratio": [
                measures.largest_log_ratio([*map(rates.get, g)], 1).item() for g in DIMENSIONS.values()
            ],
        }
    )
    by_ad, rows = women(pool.mean(np.inf)), []
    for size in sizes:
        found, apart = [], []
        # Each country is one trial. Political ads get no rows per advertiser, which would only cost time.
        for batch in np.array_split(np.arange(trials), max(trials * size // 2000, 1)):
            audiences = pl.concat(
                simulated(shifted.draw(rng, size), pool.draw(rng, size), "political", str(trial)) for trial in batch
            ).with_columns(area=pl.lit("local"), targeting=pl.lit("undisclosed"))
            found.append(compare(audiences, POPULATION).filter(baseline="control"))
            apart.append(pl.concat(distances(audiences, POPULATION)).filter(baseline="control"))
        for frames, true, on in ((found, truth, "audience_group"), (apart, far, "dimension")):
            joined = pl.concat(frames).join(true, on=on)
            for name in true.columns[1:]:
                low, high = pl.col(f"{name}_low"), pl.col(f"{name}_high")
                by_group = joined.group_by("dimension", pl.col(on).alias("group")).agg(
                    covered=pl.col(f"{name}_right").is_between(low - 1e-9, high + 1e-9).mean(),
                    width=(high - low).median(),
                )
                for dimension in DIMENSIONS:
                    own = by_group.filter(dimension=dimension)
                    rows.append(
                        (name, dimension, size, own["covered"].mean(), own["covered"].min(), own["width"].mean())
                    )
        drawn = (pool.draw(rng, size) for _ in range(trials))
        ends = np.array([mean_share_interval([women(a).sum() for a in ads], [*map(len, ads)]) for ads in drawn])
        covered = np.mean((ends[:, 0] <= by_ad) & (by_ad <= ends[:, 1]))
        rows.append(("class_skew by ad", "gender", size, covered, covered, np.median(np.diff(ends))))
    names = ["measure", "dimension", "advertisers", "covered", "worst_group", "width"]
    return pl.DataFrame(rows, names, orient="row").sort(names[:3])


def platform_findings(audiences):
    # Rows per advertiser are no part of this test, so the class is compared under a label that has none.
    relabelled = audiences.with_columns(pl.col("label").replace("employment", "political"), area=pl.lit("local"))
    compared = compare(relabelled, POPULATION).with_columns(pl.col("label").replace("political", "employment"))
    tests = (platform_tests(own, audiences, SETTINGS) for own in compared.partition_by("platform"))
    return pl.concat(tests).filter("is_finding")


def delivery_findings(audiences):
    ads = audiences.select("ad_id", impressions_lower=pl.lit(None, pl.Int64))
    return advertiser_tests(audiences, ads).filter("is_finding")


def false_findings(pool, trials, sizes=((10, 10), (30, 30), (100, 30), (100, 100))):
    """With nothing planted: the part of studies that yield any finding of each kind."""
    rng, rows = np.random.default_rng(2), []
    for size, control in sizes:
        studies = side_by_side(simulated(pool.draw(rng, size), pool.draw(rng, control)) for _ in range(trials))
        found = (platform_findings(studies), delivery_findings(studies))
        rows.append((size, control, *(kind["platform"].n_unique() / trials for kind in found)))
    return pl.DataFrame(rows, ["advertisers", "control", "platform_skew", "delivery_skew"], orient="row")


def class_power(pool, trials, gaps=(0.05, 0.075, 0.1, 0.15), size=100):
    rng, rows = np.random.default_rng(3), []
    for gap in gaps:
        shifted = pool.shifted(-gap, CAP)
        studies = side_by_side(simulated(shifted.draw(rng, size), pool.draw(rng, size)) for _ in range(trials))
        rows.append((gap, platform_findings(studies).filter("is_main")["platform"].n_unique() / trials))
    return pl.DataFrame(rows, ["planted_gap", "found"], orient="row")


def advertiser_power(pool, trials, shares=(0.2, 0.1, 0.05, 0.02), sizes=(30, 100), control=100):
    """One advertiser among these has this female share in every ad."""
    rng, rows = np.random.default_rng(4), []
    for size in sizes:
        for share in shares:
            studies = []
            for _ in range(trials):
                first, *others = pool.draw(rng, size)
                studies.append(simulated([with_women(first, share), *others], pool.draw(rng, control)))
            flagged = delivery_findings(side_by_side(studies))
            found = flagged.filter(pl.col("page_id").str.ends_with("-0"), audience_group="female")
            rows.append((size, share, found.height / trials))
    return pl.DataFrame(rows, ["advertisers", "planted_female_share", "found"], orient="row")


def told_apart(pool, trials, size=100):
    """A 10-point gap from men-only targeting by a fifth of advertisers, or from delivery to open ads."""
    rng, rows = np.random.default_rng(5), []
    residents = women(population_cells(POPULATION, pl.Series(["CZ"]))).item()
    even = pool.shifted(residents - women(pool.mean(CAP)).item(), CAP)
    skewed = even.shifted(-0.1, CAP)
    for planted, source, narrowed in (("targeting", even, size // 5), ("delivery", skewed, 0)):
        studies = []
        for _ in range(trials):
            drawn = source.draw(rng, size)
            audiences = as_audiences([*(with_women(a, 0) for a in drawn[:narrowed]), *drawn[narrowed:]], "political")
            is_narrowed = pl.int_range(pl.len()) < sum(map(len, drawn[:narrowed]))
            gender = pl.when(is_narrowed).then(pl.lit("male")).otherwise(pl.lit("all"))
            studies.append(audiences.with_columns(area=pl.lit("local"), target_gender=gender))
        ads = side_by_side(studies)
        targeting = ads.select("ad_id", "target_gender", target_age_min=18, target_age_max=65)
        found = pl.concat(gap_split(ads.drop("target_gender"), targeting, POPULATION)).filter(audience_group="female")
        found = found.select("targeting_gap", "delivery_gap", pl.col("targeting_gap_high", "delivery_gap_high") < -1e-9)
        rows.append((planted, *found.mean().row(0)))
    names = ["planted", "targeting_gap", "delivery_gap", "targeting_found", "delivery_found"]
    return pl.DataFrame(rows, names, orient="row")


PARTS = {part.__name__: part for part in (coverage, false_findings, class_power, advertiser_power, told_apart)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--study")
    options = parser.parse_args()
    every, open_only = study_pools(options.study) if options.study else [modelled_pool()] * 2
    with pl.Config(tbl_rows=-1, tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True, float_precision=3):
        for name in options.parts:
            print(name, PARTS[name](every if name == "coverage" else open_only, options.trials), flush=True)
