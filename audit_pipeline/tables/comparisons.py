"""Tables that set audiences against a baseline, country by country."""

from dataclasses import replace

from audit_pipeline.tables.common import AGES, GENDERS, LABEL, OWN_BAND
from audit_pipeline.tables.schema import Column, Kind, count

ADULT_AGES = AGES[1:-1]
COMPARED_GENDERS = GENDERS[:2]


def cell_column(gender: str, age: str) -> str:
    return f"{gender}_{age.replace('-', '_').replace('+', '_plus')}"


COMPARED_CELLS = {cell_column(gender, age): (gender, age) for gender in COMPARED_GENDERS for age in ADULT_AGES}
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
SUBCLASS = Column("subclass", "text", "The subclass, job family, topic or occupation, where the row is about one.")
DIMENSION = Column("dimension", "text", "How the audience is divided.", True, tuple(DIMENSIONS))
AUDIENCE_GROUP = Column("audience_group", "text", "The group of adults.", True, AUDIENCE_GROUPS)
ANY_GROUP = replace(
    AUDIENCE_GROUP,
    description="The group of adults. Another platform may have age bands of its own.",
    pattern=OWN_BAND.replace("^", "^(female |male )?"),
)
HEADLINE_GROUP = Column("audience_group", "text", "Women, or people aged 45 or over.", True, HEADLINE_GROUPS)
HOLDS_UNSELECTED = Column(
    "holds_unselected",
    "flag",
    "Whether a difference between countries, a workforce slope or an index also follows from `unselected_label`. "
    "NULL for any other row.",
)
NOTE = Column("note", "text", "Why a figure or its interval is missing, or how to read it.")
CONTROL_KIND = Column(
    "control_kind",
    "text",
    "`query`: openly targeted ads from the control query. `convenience`: whatever ordinary ads the study holds.",
    values=("query", "convenience"),
)
SIZE = (
    count("ads", "Ads behind the figure."),
    count("advertisers", "Their known advertisers. Pages that share a payer or beneficiary are one."),
    Column("is_descriptive", "flag", "Whether either side has under 10 advertisers, so there is no interval.", True),
)
UNKNOWN_SHARE = figure("unknown_share", "Mean part of the whole audience that is of unknown gender.", "share")

AD_SET = Column(
    "ad_set",
    "text",
    "`all` its ads; those `open` to all genders and adult ages; or those that are `nationwide`.",
    True,
    ("all", "open", "nationwide"),
)
SCOPE = (
    Column("level", "text", "What the row is about.", True, ("class", "subclass", "advertiser")),
    LABEL,
    SUBCLASS,
    replace(PAGE_ID, description="The advertiser's page, where the row is about one."),
    COUNTRY,
    AD_SET,
)
SCOPE_KEY = tuple(column.name for column in SCOPE)
HEADLINE_KEY = ("label", "country", "ad_set", "audience_group")
SAMPLE_ID = Column("sample_id", "text", "The blind sample; NULL in the one row that says there is none.")
Q_VALUE = figure(
    "q_value", "The least false discovery rate at which it stands, over all its platform's tests.", "share"
)
SET_LINEAGE = {
    "platform label country page_id control_kind unknown_share": "ad_audiences.=",
    "subclass": "ad_audiences.subclasses",
    "*advertisers is_descriptive": "PAGES",
    "*ads": "ad_audiences.ad_id",
    "exposures": "ad_audiences.reach",
}
"""Of the columns that say which ads a figure is about."""
BASELINE = Column("baseline", "text", "What it is compared with.", True, ("control", *FIXED_BASELINES))

AGAINST_CONTROL = (
    *SIZE,
    *with_interval("share", "The mean share, with each advertiser's weight capped.", "share"),
    *with_interval("control_share", "The same in the control.", "share"),
    CONTROL_KIND,
    count("control_ads", "Ads in the control."),
    count("control_advertisers", "Their known advertisers. Pages that share a payer or beneficiary are one."),
    *with_interval("difference", "The share less the control's.", signed=True),
)
