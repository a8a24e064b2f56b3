"""Tables of the raw stage."""

from audit_pipeline.tables.common import IS_SYNTHETIC, SOURCE
from audit_pipeline.tables.schema import Column, Table, count

_METAS_FORMATS = "api_page, json_array, json_lines, website_csv"
MOST_REJECTED = 0.5
"""A file with a larger share of unreadable records is not admitted."""

_FILE_COLUMNS = (
    Column("raw_path", "text", "The stored copy, zstd-compressed, within the study.", required=True),
    Column("shape", "text", f"What kind of export it is: {_METAS_FORMATS}, or another tool's shape."),
    Column("encoding", "text", "The character encoding that it was read in; or `xlsx` or `parquet`."),
    count("records", "Records read.", required=False),
    count("accepted", "Records that became observations.", required=False),
    count("rejected", "Records set aside in `rejected_records`.", required=False),
    Column("is_intact", "flag", "Whether the stored copy has this SHA-256."),
)
_AD_COUNTS = (
    count("ads", "Distinct ads among the accepted records.", required=False),
    count("duplicates", "Accepted records of an ad that the file had already listed.", required=False),
    count("ads_without_demographics", "Ads with no audience in this file; another may give it.", required=False),
    Column("unread_columns", "texts", "The file's columns or keys that hold a value and were not read; 1,000 at most."),
)

IMPORTED_FILES = Table(
    "imported_files",
    "raw",
    "The files of one import, stored by SHA-256 without access tokens, and parsed to parquet. One row per file.",
    ("file_name", "source_sha256"),
    (
        Column("file_name", "text", "The name that the file came with.", required=True),
        SOURCE,
        *_FILE_COLUMNS,
        *_AD_COUNTS,
    ),
)

SOURCES = Table(
    "sources",
    "raw",
    "The raw files in the ledger as the build found it. One row per distinct file; only active ones are read.",
    ("source_sha256",),
    (
        SOURCE,
        Column("file_names", "texts", "Every name under which these bytes were imported.", required=True),
        Column(
            "status",
            "text",
            "`active`; `withdrawn` by the user; `superseded`, for synthetic data in a study that has real data; or "
            "`own_output`, for one of adaudit's exports.",
            required=True,
            values=("active", "withdrawn", "superseded", "own_output"),
        ),
        *_FILE_COLUMNS,
        Column("country", "text", "The country given on import, for audience shares that name none."),
        Column("search_terms", "text", "The search terms in an API page's paging link."),
        Column("requested_at", "time", "When the page was requested. Imported files do not say."),
        IS_SYNTHETIC,
        Column("parsed_path", "text", "The file's records as parquet, within the study."),
        *_AD_COUNTS,
        Column("declared_categories", "texts", "The special categories of the API queries that returned it."),
    ),
)
