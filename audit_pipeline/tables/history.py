"""Tables of what became of ads over time, and of the files kept with them."""

from audit_pipeline.tables.common import AD_ID, POSITION, SOURCE
from audit_pipeline.tables.schema import Column, Table, count

CHANGING_FIELDS = {
    "reach": ("eu_total_reach", "counted_reach", "impressions_lower", "spend_lower"),
    "text": ("text", "link_title", "link_description", "link_caption", "text_status"),
    "targeting": ("target_gender", "target_age_min", "target_age_max", "target_locations"),
    "details": ("page_name", "started_at", "stopped_at", "byline", "payer", "beneficiary"),
}

AD_CHANGES = Table(
    "ad_changes",
    "snapshots",
    "What differs between one observation of an ad and the next that gives the same field. One row per change.",
    ("ad_id", "change_number"),
    (
        AD_ID,
        Column("change_number", "integer", "Its place among the ad's changes, from 1.", True, bounds=(1, None)),
        Column("kind", "text", "What sort of field changed.", True, tuple(CHANGING_FIELDS)),
        Column(
            "field",
            "text",
            "The field. `counted_reach` is the sum of the counts by country, age and gender.",
            required=True,
            values=tuple(name for names in CHANGING_FIELDS.values() for name in names),
        ),
        Column("earlier_value", "text", "What it was.", required=True),
        Column("later_value", "text", "What it became.", required=True),
        Column("growth", "integer", "For the kind `reach`: the later value less the earlier."),
        Column(
            "is_order_known",
            "flag",
            "Whether request times tell which came first. If not, they are in order of rank, and may be reversed.",
            required=True,
        ),
        Column("earlier_requested_at", "time", "When the earlier observation was requested, if known."),
        Column("requested_at", "time", "When the later one was."),
        Column("earlier_source_sha256", "text", "The file of the earlier observation.", required=True),
        Column("earlier_position", "integer", "Its record there.", required=True, bounds=(1, None)),
        SOURCE,
        POSITION,
    ),
)

VANISHED_ADS = Table(
    "vanished_ads",
    "snapshots",
    "Ads that a query returned, that a later complete pull of the same query and window did not, and that no pull has "
    "returned since. One row per ad, query and window. An ad may have expired, been deleted, or ceased to match.",
    ("ad_id", "query_id", "window_start", "window_end"),
    (
        AD_ID,
        Column("query_id", "text", "The query, as in `api_slices`.", required=True),
        Column("window_start", "time", "The first day of the window.", required=True),
        Column("window_end", "time", "Its last day.", required=True),
        Column("last_seen_at", "time", "When this query and window last returned the ad.", required=True),
        Column("last_seen_anywhere_at", "time", "When any pull last did.", required=True),
        Column("missing_at", "time", "When the first complete pull without it began.", required=True),
        Column("missing_pull_id", "text", "That pull.", required=True),
        count("pulls_without", "Complete pulls that have lacked it. One alone may be a lapse of the archive's search."),
        SOURCE,
        POSITION,
    ),
)

AD_ATTACHMENTS = Table(
    "ad_attachments",
    "snapshots",
    "Screenshots and other files that the user attached. One row per ad and file.",
    ("ad_id", "sha256"),
    (
        AD_ID,
        Column("sha256", "text", "SHA-256 of the stored file.", required=True),
        Column("file_name", "text", "The name that it came with.", required=True),
        Column("path", "text", "The stored copy, within the study.", required=True),
        count("bytes", "Its size."),
        Column("note", "text", "What the user said of it."),
        Column("attached_at", "time", "When it was attached.", required=True),
        Column("is_intact", "flag", "Whether the stored copy has this SHA-256.", required=True),
    ),
)
