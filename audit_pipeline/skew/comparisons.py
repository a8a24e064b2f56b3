"""Each group's share of an audience, for classes, subclasses and advertisers, against every baseline."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from audit_pipeline.skew import measures
from audit_pipeline.skew.contrasts import Contrast, contrasts
from audit_pipeline.skew.estimates import difference_p_value
from audit_pipeline.skew.intervals import quietly
from audit_pipeline.skew.settings import DEFAULTS, AnalysisSettings
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import per_platform
from audit_pipeline.tables.comparisons import (
    ANY_GROUP,
    BASELINE,
    CONTROL_KIND,
    DIMENSION,
    NOTE,
    SCOPE,
    SCOPE_KEY,
    SET_LINEAGE,
    SIZE,
    UNKNOWN_SHARE,
    figure,
    with_interval,
)
from audit_pipeline.tables.schema import Column, Table, count

COMPARISONS = per_platform(
    Table(
        "comparisons",
        "skew",
        "Each group's share of an audience against a baseline. One row per set of ads, country, baseline and group.",
        (*SCOPE_KEY, "baseline", "dimension", "audience_group"),
        (
            *SCOPE,
            BASELINE,
            DIMENSION,
            ANY_GROUP,
            *SIZE,
            count("local_ads", "Those aimed at part of a country, while baselines are national."),
            count("ads_beside_control", "Those that ran in a quarter from which the control has an ad."),
            *with_interval("share", "The group's mean share, with each advertiser's weight capped.", "share"),
            UNKNOWN_SHARE,
            *with_interval("baseline_share", "Its share of the baseline.", "share"),
            CONTROL_KIND,
            count("control_ads", "Ads in the control.", required=False),
            count("control_advertisers", "Their known advertisers.", required=False),
            *with_interval("risk_difference", "The share less the baseline's.", signed=True),
            *with_interval("representation_ratio", "The share over the baseline's: the group's rate."),
            *with_interval("risk_ratio", "The group's rate over everyone else's."),
            *with_interval("impact_ratio", "The group's rate over the best-served group's.", "share"),
            Column("is_below_four_fifths", "flag", "Whether that is under 0.8, a US rule of thumb that most ads fail."),
            figure("p_value", "Two-sided, for no difference; not corrected for the number of rows.", "share"),
            count("exposures", "Reach summed over the ads that give counts.", required=False),
            figure("shortfall", "How many more of those the group would have had at the baseline.", signed=True),
            NOTE,
        ),
        lineage={
            "share": "CELLS HEADLINES PAGES",
            "baseline_share_*": "CELLS HEADLINES PAGES",
            "baseline_share risk_difference *_ratio is_below* p_value": "CELLS HEADLINES PAGES baselines.share",
            "shortfall": "CELLS HEADLINES ad_audiences.reach baselines.share",
            "local_ads": "ad_audiences.area",
            "ads_beside_control": "ad_audiences.started_at ad_audiences.stopped_at",
            **SET_LINEAGE,
        },
    )
)


def compare(
    audiences: Source,
    baselines: pl.DataFrame,
    settings: AnalysisSettings = DEFAULTS,
    demographics: Source | None = None,
) -> pl.DataFrame:
    """The `comparisons` table, from `ad_audiences`. `demographics` is needed only for a platform's own age bands."""
    return pl.concat(comparisons(audiences, baselines, settings, demographics))


def comparisons(
    audiences: Source,
    baselines: pl.DataFrame,
    settings: AnalysisSettings = DEFAULTS,
    demographics: Source | None = None,
) -> Iterator[pl.DataFrame]:
    """The same, some sets of ads at a time."""
    for batch in contrasts(audiences, baselines, settings.advertiser_cap, demographics):
        rows = pl.concat([COMPARISONS.schema.to_frame(), *map(_rows, batch)], how="diagonal_relaxed")
        yield rows.with_columns(
            pl.when(baseline="control").then(pl.col("baseline_share_low", "baseline_share_high")).name.keep(),
            is_below_four_fifths=pl.col("impact_ratio") < measures.FOUR_FIFTHS,
        )


@quietly
def _rows(contrast: Contrast) -> pl.DataFrame:
    division, (share, baseline) = contrast.division, contrast.sides()
    rates = measures.representation_ratio(*contrast.sides(division.level_for_all))
    impacts = [measures.impact_ratio(rates[span]).columns("impact_ratio") for span in division.spans]
    exposures = contrast.own.sets["exposures"].cast(pl.Float64).to_numpy()[:, None]
    figures = {
        **share.columns("share"),
        **baseline.columns("baseline_share"),
        **(share - baseline).columns("risk_difference"),
        **measures.representation_ratio(share, baseline).columns("representation_ratio"),
        **measures.risk_ratio(share, baseline).columns("risk_ratio"),
        **{name: np.hstack([impact[name] for impact in impacts]) for name in impacts[0]},
        "p_value": difference_p_value(contrast.own, contrast.baseline),
        "shortfall": (baseline.value * exposures - contrast.reached).round(),
    }
    ratios = pl.col(f"{name}_ratio" for name in ("representation", "risk", "impact"))
    unbounded = pl.any_horizontal(pl.col(r"^.*_ratio_low$").is_null()) & ~pl.col("is_descriptive")
    is_zero = (pl.col("share") == 0) | pl.any_horizontal(ratios.is_null()) | unbounded
    return contrast.rows(division.groups, figures, "baseline_share", is_zero)
