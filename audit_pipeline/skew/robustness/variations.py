"""Each headline again: under every classifier mode, without each query, and without its largest advertiser."""

from collections.abc import Sequence

import polars as pl

from audit_pipeline.skew.audiences import named_groups
from audit_pipeline.skew.control import against_control, estimate_control
from audit_pipeline.skew.estimates import estimate
from audit_pipeline.skew.platforms import by_platform
from audit_pipeline.skew.settings import DEFAULTS, AnalysisSettings
from audit_pipeline.skew.sums import SQL, advertiser_sums, group_sums
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables import MODES
from audit_pipeline.tables.common import AUDITED_CLASSES, LABEL, per_platform
from audit_pipeline.tables.comparisons import (
    AD_SET,
    COUNTRY,
    HEADLINE_GROUP,
    HEADLINE_GROUPS,
    HEADLINE_KEY,
    NOTE,
    SET_LINEAGE,
    with_interval,
)
from audit_pipeline.tables.schema import Column, Table, count

VARIATIONS = ("headline", "mode", "without_query", "without_advertiser")

ROBUSTNESS = per_platform(
    Table(
        "robustness",
        "skew",
        "Each class against the control, computed again with one thing changed. "
        "One row per class, country, set of ads, group and change.",
        (*HEADLINE_KEY, "variation", "variant"),
        (
            LABEL,
            COUNTRY,
            AD_SET,
            HEADLINE_GROUP,
            Column("variation", "text", "What was changed; `headline` for nothing.", True, VARIATIONS),
            Column("variant", "text", "The mode used, or the query or page left out."),
            count("ads", "Ads behind the figure.", required=False),
            count("advertisers", "Their known pages.", required=False),
            count("control_advertisers", "Known pages in the control.", required=False),
            *with_interval("difference", "The group's share less the control's.", signed=True),
            Column("keeps_direction", "flag", "Whether the difference has the headline's sign."),
            Column(
                "survives",
                "flag",
                "Whether the interval still excludes 0 on the headline's side; on the `headline` row, whether it does "
                "under every change that could be tested. NULL if the headline shows no gap, or there is no test.",
            ),
            NOTE,
        ),
        lineage={"difference keeps_direction survives": "HEADLINES PAGES", **SET_LINEAGE},
    )
)

_NOT_RUN = "This mode was not run. To run it, list it in [analysis] robustness_modes."
_NO_ADS = "No ad of the class is left, so the headline rests wholly on what was changed."
_FIGURES = ("ads", "advertisers", "control_advertisers", "difference", "difference_low", "difference_high", "note")
_CHANGE = dict.fromkeys(("variation", "variant", "country", "label", "ad_set", "control_of"), pl.String())
_COHORTS_AT_ONCE = 200_000


def robustness(
    audiences: Source,
    mode_labels: Source,
    ad_queries: Source,
    observations: Source,
    own_mode: str,
    settings: AnalysisSettings = DEFAULTS,
) -> pl.DataFrame:
    given = {"ad_audiences": audiences, "ad_queries": ad_queries, "observations": observations}
    cohorts = advertiser_sums(
        SQL / "finding_queries.sql", SQL / "robustness_cohorts.sql", ad_mode_labels=mode_labels, **given
    )
    queries = advertiser_sums(SQL / "finding_queries.sql", SQL / "robustness_queries.sql", **given)
    return _varied(cohorts, queries, [mode for mode in MODES if mode != own_mode], settings.advertiser_cap)


@by_platform
def _varied(cohorts: pl.DataFrame, queries: pl.DataFrame, modes: list[str], cap: int) -> pl.DataFrame:
    countries = cohorts.filter(pl.col("label").is_in(AUDITED_CLASSES)).select("country").unique()
    if countries.is_empty():
        return ROBUSTNESS.schema.to_frame()
    cohorts = cohorts.join(countries, on="country", how="semi", nulls_equal=True)
    not_run = _variants("mode", [mode for mode in modes if cohorts[f"{mode}_label"].has_nulls()])
    queries = queries.filter(platform=cohorts["platform"][0]).with_columns(variation=pl.lit("without_query"))
    everywhere = pl.concat(
        [_variants("headline", [None]), _variants("mode", modes).join(not_run, on="variant", how="anti")]
    )
    largest = advertiser_sums(SQL / "largest_advertisers.sql", cohorts=cohorts)
    changes = pl.concat(
        [
            pl.Schema(_CHANGE).to_frame(),
            everywhere.join(countries, how="cross"),
            _where_it_counts(queries, cohorts),
            largest.with_columns(variation=pl.lit("without_advertiser")),
        ],
        how="diagonal",
    ).with_row_index("market")
    figures = _figures(cohorts, changes, cap)
    base = figures.join(changes.filter(variation="headline"), on="market", how="semi").drop("market")
    keys = base.select(HEADLINE_KEY)
    changed = (
        keys.join(changes, on="country", nulls_equal=True, suffix="_only")
        .filter(
            pl.col("variation") != "headline",
            *(pl.col(name) == pl.coalesce(f"{name}_only", name) for name in ("label", "ad_set")),
        )
        .join(figures, on=["market", *HEADLINE_KEY], how="left", nulls_equal=True)
        .with_columns(
            pl.col("ads", "advertisers").fill_null(0),
            note=pl.when(pl.col("ads").is_null()).then(pl.lit(_NO_ADS)).otherwise("note"),
        )
    )
    unchanged = base.join(queries.select("variation", "variant").unique(), how="cross").join(
        changes, on=["variation", "variant", "country"], how="anti", nulls_equal=True
    )
    unknown = keys.join(not_run, how="cross").with_columns(note=pl.lit(_NOT_RUN))
    return _judged(base, pl.concat([changed, unchanged, unknown], how="diagonal_relaxed"))


def _variants(variation: str, variants: Sequence[str | None]) -> pl.DataFrame:
    return pl.DataFrame({"variant": variants}, {"variant": pl.String}).with_columns(variation=pl.lit(variation))


def _where_it_counts(queries: pl.DataFrame, cohorts: pl.DataFrame) -> pl.DataFrame:
    """Each query, in each country that would lose its control query, or an ad that was found in no other way."""
    losses = cohorts.select("country", variant="only_query").unique()
    controls = queries.drop_nulls("control_of").select(country="control_of", variant="variant")
    return queries.join(pl.concat([losses, controls]).unique(), on="variant").drop("platform")


def _figures(cohorts: pl.DataFrame, changes: pl.DataFrame, cap: int) -> pl.DataFrame:
    """Each change takes a copy of its country's cohorts, so only so many are made at once."""
    sizes = changes.join(cohorts["country"].value_counts(), on="country", nulls_equal=True, maintain_order="left")
    frames, key = [], ("market", *HEADLINE_KEY[:3])
    for _, batch in sizes.group_by(batch=pl.col("count").cast(pl.Int64).cum_sum() // _COHORTS_AT_ONCE):
        sums = advertiser_sums(SQL / "robustness.sql", cohorts=cohorts, changes=batch)
        classes, ordinary = sums.filter(pl.col("control_kind").is_null()), sums.drop_nulls("control_kind")
        own = estimate(classes, key, group_sums(classes), cap)
        control = estimate_control(ordinary, key, group_sums(ordinary), cap).matching(own.sets, key)
        frames.append(against_control(own, control, named_groups(HEADLINE_GROUPS)))
    return pl.concat(frames).select("market", *HEADLINE_KEY, *_FIGURES)


def _judged(base: pl.DataFrame, varied: pl.DataFrame) -> pl.DataFrame:
    # +1 or -1 where the interval lies on that side of 0, and 0 where it spans it.
    side = (pl.col("difference_low") > 0).cast(pl.Int8) - (pl.col("difference_high") < 0).cast(pl.Int8)
    sign = pl.col("difference").sign()
    varied = varied.join(base.select(*HEADLINE_KEY, shown=side, leaning=sign), on=HEADLINE_KEY, nulls_equal=True)
    varied = varied.with_columns(keeps_direction=sign == pl.col("leaning")).with_columns(
        # A figure too thin for an interval cannot confirm the headline, but it can contradict it.
        survives=pl.when(pl.col("shown") != 0).then(
            pl.coalesce(side == pl.col("shown"), pl.when(~pl.col("keeps_direction")).then(False))
        )
    )
    survives = pl.col("survives")
    tallies = varied.group_by(HEADLINE_KEY).agg(
        survives=pl.when(survives.count() > 0).then(survives.all()),
        held=survives.sum(),
        tested=survives.count(),
        untested=(survives.is_null() & pl.col("ads").is_not_null()).sum(),
    )
    verdict = (
        pl.when(side.is_null())
        .then("note")
        .when(side == 0)
        .then(pl.lit("The headline's interval includes 0, so there is no gap to survive."))
        .otherwise(
            pl.concat_str(
                pl.format("The gap holds in {} of {} variations tested.", "held", "tested"),
                pl.when(pl.col("untested") > 0).then(pl.format(" Another {} left too few ads to test.", "untested")),
                ignore_nulls=True,
            )
        )
    )
    headline = base.join(tallies, on=HEADLINE_KEY, nulls_equal=True).with_columns(
        variation=pl.lit("headline"), note=verdict
    )
    return pl.concat([headline, varied], how="diagonal_relaxed").select(
        name for name in ROBUSTNESS.names if name != "platform"
    )
