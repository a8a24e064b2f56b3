"""Audiences before and after an event. An ad's demographics are totals over its whole life."""

from datetime import datetime, time

import polars as pl

from audit_pipeline.skew.audiences import named_groups
from audit_pipeline.skew.control import FEW_ADVERTISERS, NO_COUNTRY, SMALL_CONTROL, estimate_control
from audit_pipeline.skew.estimates import MEAN_UNKNOWN_SHARE, Estimate, as_rows
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.platforms import by_platform, platforms_in
from audit_pipeline.skew.settings import DEFAULTS, AnalysisSettings, events_on
from audit_pipeline.skew.sums import SQL, advertiser_sums, group_sums
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.common import LABEL, per_platform
from audit_pipeline.tables.comparisons import (
    CONTROL_KIND,
    COUNTRY,
    HEADLINE_GROUP,
    HEADLINE_GROUPS,
    NOTE,
    SET_LINEAGE,
    UNKNOWN_SHARE,
    figure,
    with_interval,
)
from audit_pipeline.tables.schema import Column, Table, count

EVENT_EFFECTS = per_platform(
    Table(
        "event_effects",
        "skew",
        "Audiences before and after a dated event. One row per event, class, country and group.",
        ("event", "label", "country", "audience_group"),
        (
            Column("event", "text", "The event's name.", required=True),
            Column("event_at", "time", "Its day.", required=True),
            LABEL,
            COUNTRY,
            HEADLINE_GROUP,
            *(
                column
                for side, which in (
                    ("before", "ended before it"),
                    ("after", "started on or after it"),
                    ("spanning", "may have run on both sides, which are in no change"),
                )
                for column in (
                    count(f"{side}_ads", f"Ads that {which}."),
                    count(f"{side}_advertisers", "Their known pages."),
                    *with_interval(f"{side}_share", "The group's mean share in them.", "share"),
                )
            ),
            UNKNOWN_SHARE,
            *with_interval("change", "After less before.", signed=True),
            figure("control_change", "The same in the control.", signed=True),
            CONTROL_KIND,
            *with_interval("change_against_control", "The change less the control's.", signed=True),
            NOTE,
        ),
        lineage={
            "before_share after_share spanning_share *change change_against_control": "HEADLINES PAGES",
            **SET_LINEAGE,
        },
    )
)


_BEFORE, _AFTER = pl.col("is_before"), pl.col("is_after")
_SIDES = {"before": _BEFORE, "after": _AFTER, "spanning": ~_BEFORE & ~_AFTER}


def event_effects(audiences: Source, settings: AnalysisSettings = DEFAULTS) -> pl.DataFrame:
    days = [(event.name, datetime.combine(event.day, time())) for event in settings.events]
    events = pl.DataFrame(days, {"event": pl.String, "event_at": pl.Datetime}, orient="row")
    return _effects(advertiser_sums(SQL / "event_effects.sql", ad_audiences=audiences, events=events), settings)


@by_platform
def _effects(sums: pl.DataFrame, settings: AnalysisSettings) -> pl.DataFrame:
    sums = sums.filter(pl.col("event").is_in([event.name for event in events_on(platforms_in(sums), settings)]))
    classes, ordinary = sums.filter(pl.col("label") != "other"), sums.filter(label="other")
    sets = classes.group_by("event", "event_at", "label", "country").agg(unknown_share=MEAN_UNKNOWN_SHARE)

    def estimated(rows: pl.DataFrame, *by: str) -> Estimate:
        return estimate_control(rows, by, group_sums(rows), settings.advertiser_cap).matching(sets, by)

    own = {side: estimated(classes.filter(is_in), "event", "label", "country") for side, is_in in _SIDES.items()}
    before, after = (estimated(ordinary.filter(is_in), "event", "country") for is_in in (_BEFORE, _AFTER))
    change, control_change = own["after"].interval() - own["before"].interval(), after.interval() - before.interval()
    figures = {
        **{name: ends for side in _SIDES for name, ends in own[side].interval().columns(f"{side}_share").items()},
        **change.columns("change"),
        "control_change": control_change.value,
        **(change - control_change).columns("change_against_control"),
    }
    sizes = [own[side].sets[name].alias(f"{side}_{name}") for side in _SIDES for name in ("ads", "advertisers")]
    sets = sets.with_columns(*sizes, control_kind=after.sets["control_kind"].fill_null(before.sets["control_kind"]))
    return as_rows(sets, named_groups(HEADLINE_GROUPS), figures).with_columns(
        note=pl.when(pl.col("before_ads") == 0)
        .then(pl.lit("No ad of this class ended before the event."))
        .when(pl.col("after_ads") == 0)
        .then(pl.lit("No ad of this class started after the event."))
        .when(pl.col("country").is_null())
        .then(pl.lit(NO_COUNTRY))
        .when(pl.col("control_change").is_null())
        .then(pl.lit("The control lacks ads on one side of the event."))
        .when(pl.min_horizontal("before_advertisers", "after_advertisers") < LEAST_ADVERTISERS)
        .then(pl.lit(FEW_ADVERTISERS))
        .when(pl.col("change_against_control_low").is_null())
        .then(pl.lit(SMALL_CONTROL)),
    )
