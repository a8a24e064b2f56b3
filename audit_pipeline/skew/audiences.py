"""Each ad's audience in each country, reduced to the people whom a baseline covers: adults of known gender and age."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from audit_pipeline.skew.control import with_control
from audit_pipeline.skew.estimates import Array
from audit_pipeline.skew.exact import DECIMALS, UNITS_IN_ONE, ratio, units
from audit_pipeline.skew.per_ad import Parts, each_part
from audit_pipeline.skew.settings import AnalysisSettings
from audit_pipeline.tables.comparisons import ADULT_AGES, AUDIENCE_GROUPS, COMPARED_CELLS, DIMENSIONS

WHOLE_COUNTRIES = ("countries", "country_groups")

GROUPS = pl.DataFrame(
    [(dimension, group) for dimension, groups in DIMENSIONS.items() for group in groups],
    ["dimension", "audience_group"],
    orient="row",
)

_LEAST_COMPARED_SHARE = 0.5


def groups_of(gender: str, age: str) -> tuple[str, ...]:
    """The group that a cell belongs to in each of DIMENSIONS."""
    return gender, age, "45+" if age in ADULT_AGES[3:] else "18-44", f"{gender} {age}"


def group_shares(cells: pl.DataFrame | Array, groups: Sequence[str] = AUDIENCE_GROUPS) -> Array:
    """From a share per compared cell to one per group."""
    grid = cells.select(list(COMPARED_CELLS)).to_numpy() if isinstance(cells, pl.DataFrame) else cells
    members = ([group in groups_of(*cell) for cell in COMPARED_CELLS.values()] for group in groups)
    return np.stack([grid[..., is_member].sum(-1) for is_member in members], -1).clip(0, 1)


def named_groups(groups: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame({"audience_group": groups}).join(GROUPS, on="audience_group", maintain_order="left")


def targeting_state() -> pl.Expr:
    gender, youngest, oldest = pl.col("target_gender"), pl.col("target_age_min"), pl.col("target_age_max")
    is_open = (gender == "all") & (youngest <= 18) & (oldest >= 65)
    return (
        pl.when(is_open).then(pl.lit("open")).when(~is_open).then(pl.lit("narrowed")).otherwise(pl.lit("undisclosed"))
    )


def ad_audiences(
    demographics: Parts,
    ads: pl.DataFrame,
    labels: pl.DataFrame,
    targeting: pl.DataFrame,
    locations: pl.DataFrame,
    control_query_ads: pl.DataFrame | None = None,
    settings: AnalysisSettings | None = None,
) -> pl.DataFrame:
    """`control_query_ads` has each `ad_id` that the query for ordinary ads found, and the `country` asked for."""
    settings = settings or AnalysisSettings()
    cells = pl.concat(map(_compared_cells, each_part(demographics)))
    queried = cells.clear() if control_query_ads is None else control_query_ads
    is_whole = pl.col("location_type").is_in(WHOLE_COUNTRIES).fill_null(False)
    areas = locations.group_by("ad_id").agg(
        area=pl.when(is_whole.all()).then(pl.lit("nationwide")).otherwise(pl.lit("local"))
    )
    # A few people across a border say nothing of that country, and shares come with no size at all.
    is_large_enough = (pl.col("reach") >= settings.least_reach).fill_null(
        pl.col("compared_share") >= _LEAST_COMPARED_SHARE
    )
    audiences = (
        cells.join(ads.select("ad_id", "page_id", "started_at", "stopped_at"), on="ad_id")
        .join(labels.select("ad_id", "label", "subclasses", "is_doubtful"), on="ad_id")
        .join(targeting.select("ad_id", targeting=targeting_state()), on="ad_id", how="left")
        .join(areas, on="ad_id", how="left")
        .join(
            queried.select("ad_id", "country", is_from_control_query=True).unique(), on=["ad_id", "country"], how="left"
        )
        .with_columns(
            pl.col("targeting", "area").fill_null("undisclosed"),
            is_large_enough=is_large_enough,
            is_from_control_query=pl.col("is_from_control_query").fill_null(False),
        )
    )
    return with_control(audiences).sort("ad_id", "country", nulls_last=True)


def compared(audiences: pl.DataFrame) -> pl.DataFrame:
    """The rows that comparisons rest on, numbered in `row`."""
    return audiences.filter("is_large_enough", ~pl.col("is_doubtful")).with_row_index("row")


def _compared_cells(demographics: pl.DataFrame) -> pl.DataFrame:
    key, others = ["ad_id", "country"], len(COMPARED_CELLS)
    gender, age = pl.col("gender"), pl.col("age")
    compared_cell = gender.replace_strict({"female": 0, "male": len(ADULT_AGES)}, default=None) + age.replace_strict(
        {band: place for place, band in enumerate(ADULT_AGES)}, default=None
    )
    if not demographics["ad_id"].is_sorted():
        demographics = demographics.sort(key)
    places = demographics.select(
        *key,
        "reach",
        cell=compared_cell.fill_null(others + (gender == "unknown")),
        units=units(pl.col("share")),
        is_first=pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in key),
    )
    rows = places.filter("is_first").select(*key, has_counts=pl.col("reach").is_not_null())
    row, cell = places["is_first"].cum_sum().to_numpy().astype(np.intp) - 1, places["cell"].to_numpy()
    grid, reach = np.zeros((others + 2, rows.height), np.int64), np.zeros(rows.height, np.int64)
    np.add.at(grid, (cell, row), places["units"].to_numpy())
    np.add.at(reach, row, places["reach"].fill_null(0).to_numpy() * (cell < others))
    sums = dict(zip([*COMPARED_CELLS, "not_adult", "unknown"], grid / UNITS_IN_ONE, strict=True))
    rows = rows.with_columns(**sums, counted=reach, adults=grid[:others].sum(0) / UNITS_IN_ONE)
    whole = pl.col("adults") + pl.col("not_adult") + pl.col("unknown")

    def part(group: str) -> pl.Expr:
        cells = [name for name, cell in COMPARED_CELLS.items() if group in groups_of(*cell)]
        return ratio(pl.sum_horizontal(cells), pl.col("adults"))

    return rows.select(
        *key,
        *(ratio(pl.col(name), pl.col("adults")).alias(name) for name in COMPARED_CELLS),
        female_share=part("female"),
        age_45_plus_share=part("45+"),
        reach=pl.when("has_counts").then("counted"),
        compared_share=ratio(pl.col("adults"), whole).fill_null(0),
        unknown_share=ratio(pl.col("unknown"), whole).fill_null(0),
        is_main_country=whole.round(DECIMALS).rank("ordinal", descending=True).over("ad_id") == 1,
    )
