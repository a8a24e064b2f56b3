"""Tables of the snapshots stage."""

from audit_pipeline.tables.common import AD_ID, AGE, DECLARED_CATEGORIES, GENDER, IS_SYNTHETIC, PLACE, POSITION, SOURCE
from audit_pipeline.tables.schema import Column, Table, count


def _range(name: str, what: str, paper: str) -> tuple[Column, Column]:
    return (
        count(f"{name}_lower", f"Lower bound of {what}.", required=False, paper=paper),
        count(f"{name}_upper", f"Upper bound of {what}; NULL in the open top band.", required=False, paper=paper),
    )


def _origin(part: str, what: str) -> tuple[Column, Column]:
    return (
        Column(f"{part}_source_sha256", "text", f"The file behind {what}."),
        Column(f"{part}_position", "integer", f"The record behind {what}.", bounds=(1, None)),
    )


TEXT_COLUMNS = (
    Column("text", "text", "The ad's distinct bodies, parted by blank lines.", paper="text"),
    Column("link_title", "text", "Its distinct link titles, one a line.", paper="url_title"),
    Column("link_description", "text", "Its distinct link descriptions, one a line.", paper="url_description"),
    Column("link_caption", "text", "Its distinct link captions, one a line.", paper="url_caption"),
    Column(
        "text_status",
        "text",
        "`present` if it has a body, title or description; else why not: `removed`, `placeholder` or `missing`.",
        required=True,
        values=("present", "removed", "placeholder", "missing"),
    ),
)

DETAIL_COLUMNS = (
    Column("page_id", "text", "The advertiser's page; NULL if missing or given as 0.", paper="page_id"),
    Column("page_name", "text", "The page's name.", paper="page_name"),
    Column("created_at", "time", "When the ad was made.", paper="ad_creation_time"),
    Column("started_at", "time", "When delivery started.", paper="ad_delivery_start_time"),
    Column("stopped_at", "time", "When delivery stopped or was planned to.", paper="ad_delivery_stop_time"),
    Column("byline", "text", "A political ad's 'paid for by' text.", paper="funding_entity"),
    Column("payer", "text", "Who paid for an EU ad.", paper="funding_entity"),
    Column("beneficiary", "text", "On whose behalf an EU ad ran.", paper="funding_entity"),
    Column("currency", "text", "The currency of its spend.", paper="currency"),
    *_range("spend", "the amount spent", "spend"),
    *_range("impressions", "the times that it was shown", "impressions"),
    *_range("audience_size", "the audience that it could have reached", "potential_reach"),
    Column("publisher_platforms", "texts", "Where it ran, in lower case.", paper="publisher_platforms"),
    Column("languages", "texts", "Its languages, as Meta gives them."),
)

PARTS = {
    "text": ("the text", tuple(column.name for column in TEXT_COLUMNS)),
    "page": ("the page", ("page_id", "page_name")),
    "dates": ("the dates", ("created_at", "started_at", "stopped_at")),
    "funder": ("the byline, payer and beneficiary", ("byline", "payer", "beneficiary")),
    "ranges": ("the currency and ranges", ("currency", *(c.name for c in DETAIL_COLUMNS if c.kind == "integer"))),
    "placement": ("the platforms and languages", ("publisher_platforms", "languages")),
}
"""The groups of columns in `ads` that each come whole from one observation."""

EU_TOTAL_REACH = count("eu_total_reach", "Meta's estimate of the accounts reached in the EU.", required=False)

TARGET_COLUMNS = (
    Column("target_gender", "text", "The gender that the advertiser chose.", values=("all", "female", "male")),
    Column("target_age_min", "integer", "The youngest age chosen.", bounds=(13, 65)),
    Column("target_age_max", "integer", "The oldest age chosen; 65 means 65 and over.", bounds=(13, 65)),
)

UNGROUPED_SHARE = Column(
    "ungrouped_share", "share", "The part reported as 'All (Automated App Ads)', which the other shares leave out."
)

AUDIENCE_DOUBTS = {
    "tie": "a tie between snapshots whose audiences differ",
    "far_from_total": "counts that are far from Meta's total reach",
    "outdated": "shares from an earlier snapshot than its impressions",
}

AUDIENCE_DOUBT = Column(
    "audience_doubt",
    "text",
    "Why the audience supports no mean, comparison or finding: a `tie` with a different one, counts "
    "`far_from_total`, or shares that are `outdated` by later impressions. NULL if there is no doubt.",
    values=tuple(AUDIENCE_DOUBTS),
)

OBSERVATIONS = Table(
    "observations",
    "snapshots",
    "Each time that an ad was seen in a source. Figures are lifetime totals: never add observations up.",
    ("source_sha256", "position"),
    (
        SOURCE,
        POSITION,
        PLACE,
        AD_ID,
        Column("rank", "integer", "1 for the ad's best observation, 2 for the next.", required=True, bounds=(1, None)),
        Column("requested_at", "time", "When the page was requested. Imported files do not say."),
        Column("search_terms", "text", "The search terms that found it, where the source says."),
        DECLARED_CATEGORIES,
        count("reach", "Accounts reached: Meta's EU total, or else the sum of the counts.", required=False),
        count("impressions_lower", "Lower bound of the times that it was shown.", required=False),
        *(
            Column(f"has_{part}", "flag", f"Whether it holds {what}.", required=True)
            for part, what in (
                *((part, what) for part, (what, _) in PARTS.items()),
                ("demographics", "an audience by gender and age"),
                ("regions", "an audience by region"),
                ("targeting", "targeting"),
                ("categories", "the ad's special categories, or says that it has none"),
            )
        ),
        Column("is_text_suspect", "flag", "Whether its text seems to be a removal notice, and is passed over.", True),
        AUDIENCE_DOUBT,
    ),
)

REJECTED_RECORDS = Table(
    "rejected_records",
    "snapshots",
    "Records that could not be read as an ad. One row per record set aside; the raw store still holds it.",
    ("source_sha256", "position"),
    (
        SOURCE,
        POSITION,
        PLACE,
        Column("file_name", "text", "A name that the file came with.", required=True),
        Column("ad_id", "text", "The record's ad id, if that much could be read."),
        Column("reason", "text", "The field at fault and what is wrong with it.", required=True),
    ),
)

ADS = Table(
    "ads",
    "snapshots",
    "One row per ad, from its best observation. Each part comes from the best observation that has it.",
    ("ad_id",),
    (
        AD_ID.as_paper("archiveID"),
        *DETAIL_COLUMNS,
        *TEXT_COLUMNS,
        Column("funder", "text", "The byline, or else the payer.", paper="funding_entity"),
        Column("embedded_url", "text", "The first web address in the text.", paper="embedded_url"),
        Column("site", "text", "The host in the link caption, or else in the embedded address."),
        EU_TOTAL_REACH,
        DECLARED_CATEGORIES,
        Column("library_url", "text", "The ad's public page in Meta's Ad Library, if it has one."),
        Column("search_terms", "texts", "Every search that found it, where sources say.", True, paper="search term"),
        Column("requested_at", "time", "When the best observation was requested, if known.", paper="date of request"),
        Column("observations", "integer", "How often it was seen.", required=True, bounds=(1, None)),
        IS_SYNTHETIC,
        SOURCE,
        POSITION,
        *(column for part, (what, _) in PARTS.items() for column in _origin(part, what)),
        Column("platform", "text", "`meta`; or a mapping's platform, which then stands before the ad's id.", True),
        AUDIENCE_DOUBT,
    ),
)

AD_DEMOGRAPHICS = Table(
    "ad_demographics",
    "snapshots",
    "Who was shown each ad. One row per ad, country, age and gender; a missing row means nobody.",
    ("ad_id", "country", "age", "gender"),
    (
        AD_ID,
        Column("country", "text", "Where they were. For shares that name none, what the file or its import says."),
        AGE.as_paper("age"),
        GENDER.as_paper("gender"),
        Column("share", "share", "This cell's part of all the ad's cells.", True, paper="percentage_demographic"),
        count("reach", "Accounts reached; NULL where Meta gives only shares.", required=False),
        UNGROUPED_SHARE,
        SOURCE,
        POSITION,
    ),
)

AD_REGIONS = Table(
    "ad_regions",
    "snapshots",
    "Where each political-format ad was shown. One row per ad and region.",
    ("ad_id", "region"),
    (
        AD_ID,
        Column(
            "region", "text", "The region; NULL for delivery that Meta does not place.", paper="region_distribution"
        ),
        Column("share", "share", "The region's part of the ad's delivery.", True, paper="region_distribution"),
        SOURCE,
        POSITION,
    ),
)

AD_TARGETING = Table(
    "ad_targeting",
    "snapshots",
    "The audience that the advertiser chose. One row per ad that discloses it.",
    ("ad_id",),
    (
        AD_ID,
        *TARGET_COLUMNS,
        count("included_locations", "Places chosen; NULL if none is disclosed.", required=False),
        count("excluded_locations", "Places ruled out; NULL if no place is disclosed.", required=False),
        SOURCE,
        POSITION,
    ),
)

AD_TARGET_LOCATIONS = Table(
    "ad_target_locations",
    "snapshots",
    "The places that the advertiser chose or ruled out. One row per ad and place.",
    ("ad_id", "location_number"),
    (
        AD_ID,
        Column("location_number", "integer", "Its place in the ad's list, from 1.", required=True, bounds=(1, None)),
        Column("location", "text", "The place's name."),
        Column("location_type", "text", "Meta's kind of place, in lower case."),
        Column("is_excluded", "flag", "Whether the place was ruled out."),
        count("obfuscated_locations", "Places that Meta folded into this one.", required=False),
        SOURCE,
        POSITION,
    ),
)
