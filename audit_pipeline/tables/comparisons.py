"""Tables that set audiences against a baseline, country by country."""

from dataclasses import replace

from audit_pipeline.tables.common import AGES, GENDERS, LABEL, OWN_BAND, per_platform
from audit_pipeline.tables.schema import Column, Kind, Table, count

ADULT_AGES = AGES[1:-1]
COMPARED_GENDERS = GENDERS[:2]
COMPARED_CELLS = {
    f"{gender}_{age.replace('-', '_').replace('+', '_plus')}": (gender, age)
    for gender in COMPARED_GENDERS
    for age in ADULT_AGES
}
"""The cells that have a population baseline, by their column in `ad_audiences`."""

DIMENSIONS = {
    "gender": COMPARED_GENDERS,
    "age": ADULT_AGES,
    "age_45": ("18-44", "45+"),
    "gender_age": tuple(f"{gender} {age}" for gender, age in COMPARED_CELLS.values()),
}
AUDIENCE_GROUPS = tuple(group for groups in DIMENSIONS.values() for group in groups)
HEADLINE_GROUPS = ("female", "45+")
HEADLINE_SHARES = ("female_share", "age_45_plus_share")
"""Their columns in `ad_audiences`."""
FIXED_BASELINES = ("population", "workforce", "user")


def figure(name: str, description: str, kind: Kind = "number", *, signed: bool = False) -> Column:
    """A measure that may be NULL, and is never NaN or infinite."""
    return Column(name, kind, description, bounds=None if kind == "share" else (-1e15 if signed else 0, None))


def with_interval(name: str, description: str, kind: Kind = "number", *, signed: bool = False) -> tuple[Column, ...]:
    return (
        figure(name, description, kind, signed=signed),
        figure(f"{name}_low", "Lower end of its 95% interval, by advertiser.", kind, signed=signed),
        figure(f"{name}_high", "Upper end of that interval.", kind, signed=signed),
    )


COUNTRY = Column("country", "text", "The country whose cells are used; NULL where the source names none.")
PAGE_ID = Column("page_id", "text", "The advertiser's page.")
SUBCLASS = Column("subclass", "text", "The subclass or job family, where the row is about one.")
DIMENSION = Column("dimension", "text", "How the audience is divided.", True, tuple(DIMENSIONS))
AUDIENCE_GROUP = Column("audience_group", "text", "The group of adults.", True, AUDIENCE_GROUPS)
ANY_GROUP = replace(
    AUDIENCE_GROUP,
    description="The group of adults. Another platform may have age bands of its own.",
    pattern=OWN_BAND.replace("^", "^(female |male )?"),
)
HEADLINE_GROUP = Column("audience_group", "text", "Women, or people aged 45 or over.", True, HEADLINE_GROUPS)
NOTE = Column("note", "text", "Why a figure or its interval is missing, or how to read it.")
CONTROL_KIND = Column(
    "control_kind",
    "text",
    "`query`: openly targeted ads from the control query. `convenience`: whatever ordinary ads the study holds.",
    values=("query", "convenience"),
)
SIZE = (
    count("ads", "Ads behind the figure."),
    count("advertisers", "Their known pages."),
    Column("is_descriptive", "flag", "Whether either side has under 10 advertisers, so there is no interval.", True),
)
UNKNOWN_SHARE = figure("unknown_share", "Mean part of the whole audience that is of unknown gender.", "share")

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

SCOPE = (
    Column("level", "text", "What the row is about.", True, ("class", "subclass", "advertiser")),
    LABEL,
    SUBCLASS,
    replace(PAGE_ID, description="The advertiser's page, where the row is about one."),
    COUNTRY,
    Column(
        "ad_set",
        "text",
        "`all` its ads; those `open` to all genders and adult ages; or those that are `nationwide`.",
        True,
        ("all", "open", "nationwide"),
    ),
)
SCOPE_KEY = tuple(column.name for column in SCOPE)
_BASELINE = Column("baseline", "text", "What it is compared with.", True, ("control", *FIXED_BASELINES))

COMPARISONS = per_platform(
    Table(
        "comparisons",
        "skew",
        "Each group's share of an audience against a baseline. One row per set of ads, country, baseline and group.",
        (*SCOPE_KEY, "baseline", "dimension", "audience_group"),
        (
            *SCOPE,
            _BASELINE,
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
            count("control_advertisers", "Their known pages.", required=False),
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
    )
)

DISTANCES = per_platform(
    Table(
        "distances",
        "skew",
        "How far a whole audience lies from a baseline. One row per set of ads, country, baseline and dimension.",
        (*SCOPE_KEY, "baseline", "dimension"),
        (
            *SCOPE,
            _BASELINE,
            DIMENSION,
            *SIZE,
            *with_interval("total_variation", "The part of the audience that would have to change group.", "share"),
            *with_interval(
                "largest_log_ratio", "The largest absolute log of a representation ratio; NULL if infinite."
            ),
            NOTE,
        ),
    )
)


def _gap(name: str, description: str) -> tuple[Column, ...]:
    point, low, high = with_interval(name, description, signed=True)
    return (
        point,
        figure(f"{name}_least", "The least that it can be, where target ages cut across a band.", signed=True),
        figure(f"{name}_most", "The most that it can be.", signed=True),
        replace(low, description="Lower end of a 95% interval around those bounds, by advertiser."),
        high,
    )


GAP_SPLIT = per_platform(
    Table(
        "gap_split",
        "skew",
        "Each gap to the population, split into targeting and what followed. "
        "One row per set of ads, country and group.",
        (*SCOPE_KEY, "dimension", "audience_group"),
        (
            *SCOPE,
            DIMENSION,
            AUDIENCE_GROUP,
            *SIZE,
            figure("population_share", "The group's share of adult residents.", "share"),
            figure("eligible_share", "Its mean share of the residents whom the ads' ages and gender let in.", "share"),
            figure("delivered_share", "Its mean share of the audience.", "share"),
            UNKNOWN_SHARE,
            *_gap("targeting_gap", "Eligible less population: what the advertiser is known to have chosen."),
            *_gap("delivery_gap", "Delivered less eligible. It includes targeting that is not disclosed."),
            NOTE,
        ),
    )
)

_AGAINST_CONTROL = (
    *SIZE,
    *with_interval("share", "The mean share, with each advertiser's weight capped.", "share"),
    *with_interval("control_share", "The same in the control.", "share"),
    CONTROL_KIND,
    count("control_ads", "Ads in the control."),
    count("control_advertisers", "Their known pages."),
    *with_interval("difference", "The share less the control's.", signed=True),
)

TRENDS = per_platform(
    Table(
        "trends",
        "skew",
        "Audiences by when ads started. One row per class, country, period and group.",
        ("label", "country", "period_start", "audience_group"),
        (
            LABEL,
            COUNTRY,
            Column("period_start", "time", "The first day of the period.", required=True),
            Column("period", "text", "Months; quarters if the ads span over two years.", True, ("month", "quarter")),
            HEADLINE_GROUP,
            *_AGAINST_CONTROL,
            UNKNOWN_SHARE,
            NOTE,
        ),
    )
)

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
    )
)

REGION_SKEW = per_platform(
    Table(
        "region_skew",
        "skew",
        "Where ads were delivered, against the control. One row per class, country and region.",
        ("label", "country", "region"),
        (
            LABEL,
            COUNTRY,
            Column("region", "text", "The region; NULL for unplaced delivery and all but the 100 largest regions."),
            *_AGAINST_CONTROL,
            NOTE,
        ),
    )
)

SUBCLASS_RULES = per_platform(
    Table(
        "subclass_rules",
        "skew",
        "'Ads of this subclass under-reach that group': by four fifths of its part of the population. "
        "One row per country and rule.",
        ("label", "subclass", "country", "dimension", "audience_group"),
        (
            LABEL,
            replace(SUBCLASS, required=True),
            COUNTRY,
            DIMENSION,
            AUDIENCE_GROUP,
            *SIZE,
            count("under_reaching_ads", "The subclass's ads that under-reach the group.", required=False),
            figure("support", "Their part of all the country's compared ads, of any class.", "share"),
            *with_interval("confidence", "Their part of the subclass's ads.", "share"),
            figure("base_rate", "The part of all the country's compared ads that under-reach the group.", "share"),
            figure("lift", "Confidence over that base rate."),
            NOTE,
        ),
    )
)
