"""Tables about collection from the API."""

from audit_pipeline.tables.common import AD_ID, IS_SYNTHETIC, POSITION, SOURCE
from audit_pipeline.tables.schema import Column, Table, count

QUERY_KINDS = ("terms", "category", "pages", "control")
SLICE_STATUSES = ("complete", "incomplete", "empty", "sampled")

_QUERY = (
    Column("pull_id", "text", "One attempt at one query over one window.", required=True),
    Column("query_id", "text", "The same for every window and attempt of a query.", required=True),
    Column("kind", "text", "What the query searches by; `control` is for ordinary ads.", True, QUERY_KINDS),
    Column("country", "text", "A country that the ads reached. They may have reached others.", required=True),
    Column("ad_type", "text", "The category asked for, in the API's words, or `ALL`.", required=True),
    Column("search_terms", "text", "The words asked for. Two apostrophes match any ad."),
)

API_SLICES = Table(
    "api_slices",
    "raw",
    "What was asked of the API. One row per attempt at a query over a delivery window, and one for each query of "
    "study.toml that a window still lacks after its first pull.",
    ("pull_id",),
    (
        *_QUERY,
        Column("page_ids", "texts", "The pages to which the query was restricted, if any.", required=True),
        Column("window_start", "time", "The first day of the window.", required=True),
        Column("window_end", "time", "The last day of the window, which is included.", required=True),
        Column("requested_at", "time", "When the attempt began. NULL if there has been none."),
        Column("ended_at", "time", "When its last page was asked for. An attempt that was paused can span days."),
        Column(
            "status",
            "text",
            "`complete` if paging reached its end; `empty` if it did and gave no ad, which does not show that none "
            "ran; `sampled` for a control of which a random sample was drawn; otherwise `incomplete`.",
            required=True,
            values=SLICE_STATUSES,
        ),
        Column("reason", "text", "Why it is incomplete or sampled, or what is known of why it is empty."),
        Column("sample_rate", "share", "Each advertiser's chance to be in it: 1 unless sampled, NULL if cut short."),
        count("ads", "Distinct ads returned. Windows overlap in their ads, so never add these up.", required=False),
        count("calls", "Requests made, with those that failed."),
        Column("is_latest", "flag", "Whether no later attempt at this query and window exists.", required=True),
        Column("is_settled", "flag", "Whether it was pulled two days or more after the window ended.", required=True),
        Column("api_version", "text", "The version that answered, or else the one asked for."),
        Column("origin", "text", "The host that was asked."),
        IS_SYNTHETIC,
        Column("source_sha256s", "texts", "Its pages that hold ads, as in `sources`.", required=True),
    ),
)

AD_QUERIES = Table(
    "ad_queries",
    "raw",
    "Which query found which ad. One row per ad and attempt.",
    ("ad_id", "pull_id"),
    (
        AD_ID,
        *_QUERY,
        Column("slice_status", "text", "The attempt's status in `api_slices`.", True, SLICE_STATUSES),
        Column(
            "is_drawn",
            "flag",
            "For a control query, whether the ad counts in the control: its slice was finished, and its advertiser is "
            "in the country's sample, if there is one.",
        ),
        SOURCE,
        POSITION,
    ),
)

API_PULLS = Table(
    "api_pulls",
    "raw",
    "The API's pages for one delivery window, stored by SHA-256 without the token. One row per query of study.toml. "
    "Materializing a window pulls only what it lacks.",
    ("query_id",),
    tuple(
        column
        for column in API_SLICES.columns
        if column.name in (*(asked.name for asked in _QUERY), "page_ids", "requested_at", "status", "reason", "ads")
    ),
)
