"""The fixed baselines: adult residents, the workforce, and the user's own table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from audit_pipeline.skew.audiences import groups_of
from audit_pipeline.skew.control import (
    FEW_ADVERTISERS,
    NO_COUNTRY,
)
from audit_pipeline.skew.exact import ratio
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, Array
from audit_pipeline.skew.subclass_names import GROUP_OF_OCCUPATION, ISCO, OCCUPATION
from audit_pipeline.tables.common import LABEL
from audit_pipeline.tables.comparisons import (
    ADULT_AGES,
    AUDIENCE_GROUP,
    AUDIENCE_GROUPS,
    COMPARED_CELLS,
    DIMENSION,
    DIMENSIONS,
    FIXED_BASELINES,
    SUBCLASS,
)
from audit_pipeline.tables.schema import Column, Table

BASELINES = Table(
    "baselines",
    "skew",
    "What audiences are compared with, besides the control. One row per baseline, country, kind of ad and group.",
    ("baseline", "country", "label", "subclass", "dimension", "audience_group"),
    (
        Column("baseline", "text", "Adult residents, the workforce, or the user's table.", True, FIXED_BASELINES),
        Column("country", "text", "The country that it applies to.", required=True),
        replace(LABEL, description="The class that it applies to; NULL for all.", required=False),
        SUBCLASS,
        DIMENSION,
        AUDIENCE_GROUP,
        Column("share", "share", "The group's part.", required=True),
        Column("source", "text", "Where the figures come from.", required=True),
    ),
)

_NO_BASELINE = {
    "population": "No population figures ship for this country. Give your own in [analysis] baseline_file.",
    "workforce": "No workforce figure ships for this country and job. For job families the figures are American.",
    "user": "Your baseline table has no figures for this country, class and dimension.",
}
_ILOSTAT = "International Labour Organization, ILOSTAT employment by sex and occupation (CC BY 4.0)"
_OF_ITS_GROUP = "The workforce figure is that of the occupation's whole ISCO-08 sub-major group."
_DATA = Path(__file__).parent / "baseline_data"
_APPLIES_TO = ["country", "label", "subclass"]

Count = tuple[str, str | None, str | None, str | None, str | None, float, str]
"""Country, class, subclass, gender, age band, how many or what share, and the source. None stands for all."""


def baseline_shares(baseline: str, counts: Sequence[Count]) -> pl.DataFrame:
    """Every dimension that the counts allow, as rows of `baselines`."""
    rows = [
        (country, label, subclass, dimension, group, float(amount), source)
        for country, label, subclass, gender, age, amount, source in counts
        for dimension, group, is_known in zip(
            DIMENSIONS, groups_of(gender or "", age or ""), (gender, age, age, gender and age), strict=True
        )
        if is_known
    ]
    schema = {name: kind for name, kind in BASELINES.schema.items() if name != "baseline"}
    return (
        pl.DataFrame(rows, schema, orient="row")
        .group_by(pl.exclude("share"), maintain_order=True)
        .agg(pl.col("share").sum())
        .with_columns(
            baseline=pl.lit(baseline),
            share=ratio(pl.col("share"), pl.col("share").sum().over(*_APPLIES_TO, "dimension")),
        )
        .select(BASELINES.names)
    )


def population_baseline() -> pl.DataFrame:
    residents = pl.read_csv((_DATA / "population_thousands.csv").read_bytes()).to_dicts()
    counts = [
        (r["country"], None, None, r["gender"], age, r[age], r["source"]) for r in residents for age in ADULT_AGES
    ]
    return baseline_shares("population", counts)


def workforce_baseline(countries: Sequence[str] = ("US",)) -> pl.DataFrame:
    """Women's share of each job family, and of all workers for the class as a whole. The figures are American."""
    counts = [
        (country, "employment", family, gender, None, percent, source)
        for family, women, source in pl.read_csv((_DATA / "workforce_percent.csv").read_bytes()).iter_rows()
        for gender, percent in (("female", women), ("male", 100 - women))
        for country in countries
    ]
    return baseline_shares("workforce", counts)


def occupation_baseline() -> pl.DataFrame:
    """Women's share of each sub-major group with 5,000 workers or more. A named occupation takes its group's."""
    table = pl.read_csv((_DATA / "women_by_occupation_percent.csv").read_bytes(), infer_schema=False)
    named = defaultdict(list)
    for occupation, group in GROUP_OF_OCCUPATION.items():
        named[group].append((occupation, ", for the whole sub-major group of a named occupation"))
    counts = [
        (country, "employment", subclass, gender, None, percent, f"{_ILOSTAT}, {year}{whose}")
        for country, year, code, women in table.iter_rows()
        for subclass, whose in ((ISCO + code, ""), *named[ISCO + code])
        for gender, percent in (("female", float(women)), ("male", 100 - float(women)))
    ]
    return baseline_shares("workforce", counts)


def baseline_for(baselines: pl.DataFrame, baseline: str, sets: pl.DataFrame) -> Array:
    """For each set, a share per group from its own country's most specific rows; NaN where there are none."""
    known: defaultdict[tuple[str | None, ...], Array] = defaultdict(lambda: np.full(len(AUDIENCE_GROUPS), np.nan))
    rows = baselines.filter(pl.col("country").is_in(sets["country"].unique().to_list()), baseline=baseline)
    for *key, group, share in rows.select(*_APPLIES_TO, "audience_group", "share").rows():
        known[tuple(key)][AUDIENCE_GROUPS.index(group)] = share
    shares = np.full((sets.height, len(AUDIENCE_GROUPS)), np.nan)
    for row, (country, label, subclass) in enumerate(sets.select(_APPLIES_TO).iter_rows()):
        # All workers are no baseline for one kind of job.
        wider = (
            ()
            if baseline == "workforce"
            else ((country, None, subclass), (country, label, None), (country, None, None))
        )
        if key_found := next((key for key in ((country, label, subclass), *wider) if key in known), None):
            shares[row] = known[key_found]
    return shares


def population_cells(baselines: pl.DataFrame, countries: pl.Series) -> Array:
    """A share per compared cell for each of these countries; NaN for one with no baseline."""
    distinct = countries.unique().to_frame("country").with_row_index("place")
    sets = distinct.with_columns(label=None, subclass=None)
    places = countries.to_frame("country").join(distinct, on="country", nulls_equal=True, maintain_order="left")
    return baseline_for(baselines, "population", sets)[places["place"].to_numpy(), -len(COMPARED_CELLS) :]


def fixed_baseline_note(baseline: str, is_missing: pl.Expr) -> pl.Expr:
    note = (
        pl.when(pl.col("country").is_null())
        .then(pl.lit(NO_COUNTRY))
        .when(is_missing)
        .then(pl.lit(_NO_BASELINE[baseline]))
        .when(pl.col("advertisers") < LEAST_ADVERTISERS)
        .then(pl.lit(FEW_ADVERTISERS))
    )
    if baseline != "workforce":
        return note
    borrowed = pl.when(pl.col("subclass").str.starts_with(OCCUPATION) & ~is_missing).then(pl.lit(_OF_ITS_GROUP))
    return pl.concat_str(borrowed, note, separator=" ", ignore_nulls=True).replace("", None)
