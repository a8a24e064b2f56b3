"""How far a whole audience lies from each baseline."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from audit_pipeline.skew import measures
from audit_pipeline.skew.contrasts import Contrast, contrasts
from audit_pipeline.skew.intervals import quietly
from audit_pipeline.skew.settings import DEFAULTS, AnalysisSettings
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import per_platform
from audit_pipeline.tables.comparisons import (
    BASELINE,
    DIMENSION,
    NOTE,
    SCOPE,
    SCOPE_KEY,
    SET_LINEAGE,
    SIZE,
    with_interval,
)
from audit_pipeline.tables.schema import Table

DISTANCES = per_platform(
    Table(
        "distances",
        "skew",
        "How far a whole audience lies from a baseline. One row per set of ads, country, baseline and dimension.",
        (*SCOPE_KEY, "baseline", "dimension"),
        (
            *SCOPE,
            BASELINE,
            DIMENSION,
            *SIZE,
            *with_interval("total_variation", "The part of the audience that would have to change group.", "share"),
            *with_interval(
                "largest_log_ratio", "The largest absolute log of a representation ratio; NULL if infinite."
            ),
            NOTE,
        ),
        lineage={"total_variation largest_log_ratio": "CELLS HEADLINES PAGES baselines.share", **SET_LINEAGE},
    )
)


def distances(
    audiences: Source,
    baselines: pl.DataFrame,
    settings: AnalysisSettings = DEFAULTS,
    demographics: Source | None = None,
) -> Iterator[pl.DataFrame]:
    """Some sets of ads at a time."""
    for batch in contrasts(audiences, baselines, settings.advertiser_cap, demographics):
        yield pl.concat([DISTANCES.schema.to_frame(), *map(_rows, batch)], how="diagonal_relaxed")


@quietly
def _rows(contrast: Contrast) -> pl.DataFrame:
    division = contrast.division
    share, baseline = contrast.sides(division.level_for_all)
    gaps, rates = share - baseline, measures.representation_ratio(share, baseline)
    by_dimension = [
        measures.total_variation_within(gaps[span]).columns("total_variation")
        | measures.largest_log_ratio_within(rates[span]).columns("largest_log_ratio")
        for span in division.spans
    ]
    figures = {name: np.column_stack([found[name] for found in by_dimension]) for name in by_dimension[0]}
    is_zero = pl.col("largest_log_ratio").is_null() | (
        pl.col("largest_log_ratio_low").is_null() & ~pl.col("is_descriptive")
    )
    return contrast.rows(pl.DataFrame({"dimension": list(division.dimensions)}), figures, "total_variation", is_zero)
