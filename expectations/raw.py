"""Good raw data is all there, unchanged and accounted for, and claims no more than its stored pages hold."""

from audit_pipeline.expectations.common import has_parent
from audit_pipeline.gate.rules import Rule, at_least, between, equal, not_null, one_of, sum_to_one
from audit_pipeline.tables.raw import MOST_REJECTED

_ADD_UP = Rule(
    "records_add_up", "In each file, records read = accepted + rejected.", (equal("records", "accepted + rejected"),)
)
_INTACT = "The stored copy still has its SHA-256. If not, import the file again, or withdraw it."

IMPORTED_FILES = (
    _ADD_UP,
    Rule("stored_intact", _INTACT, (one_of("is_intact", True),)),
    Rule(
        "few_rejects",
        f"At most {MOST_REJECTED:.0%} of a file's records are rejected.",
        (between("rejected::double / records", None, MOST_REJECTED),),
    ),
)

SOURCES = (
    _ADD_UP,
    Rule(
        "stored_intact",
        _INTACT,
        (not_null("is_intact").where("status = 'active'"), one_of("is_intact", True).where("status = 'active'")),
        key=("file_names", "source_sha256"),
    ),
)

API_SLICES = (
    Rule(
        "one_latest_attempt",
        "Each query and window has exactly one latest attempt.",
        (sum_to_one("is_latest", per=("query_id", "window_start", "window_end")),),
        key=("query_id", "window_start"),
    ),
    Rule(
        "finished_slices_are_stored",
        "The active pages of a complete slice hold all its ads, and only an empty slice has no such page.",
        (
            at_least("stored_records", "ads"),
            one_of("pages", 0).where("status = 'empty'"),
            between("pages", 1, None).where("status <> 'empty'"),
        ),
        """
        with stored as (
            select pull_id, sum(records)::bigint as records
            from (select pull_id, unnest(source_sha256s) as source_sha256 from this)
            join sources using (source_sha256) where status = 'active' group by pull_id
        )
        select pull_id, status, ads, len(source_sha256s) as pages, coalesce(stored.records, 0) as stored_records
        from this left join stored using (pull_id) where status <> 'incomplete'
        """,
    ),
    Rule(
        "gaps_are_explained",
        "A slice that is not complete says why, and only a control is sampled.",
        (not_null("reason").where("status <> 'complete'"), one_of("kind", "control").where("status = 'sampled'")),
    ),
)

AD_QUERIES = (has_parent("api_slices", "pull_id", "query_id"),)

REFUSED_FILES = (
    Rule(
        "explained",
        "Each file has a name and a cause, and only one with a hash is known to have been imported since.",
        (
            between("length(file_name)", 1, None),
            between("length(cause)", 1, None),
            not_null("original_sha256").where("status = 'imported'"),
        ),
    ),
)
