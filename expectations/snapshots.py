"""Good snapshots lose no record, invent no ad, and claim no change or absence that the observations do not show."""

from audit_pipeline.expectations.common import has_parent, same_ads_as, shares_sum_to_one
from audit_pipeline.gate.rules import (
    Rule,
    at_least,
    between,
    close,
    different,
    equal,
    in_order,
    known_exactly_where,
    matches,
    not_null,
    null,
    one_of,
    unique,
)
from audit_pipeline.tables.common import AGES

_FROM_A_RECORD = has_parent("observations", "ad_id", "source_sha256", "position")
_OF_AN_AD = has_parent("ads", "ad_id")

REJECTED_RECORDS = (has_parent("sources", "source_sha256"),)

OBSERVATIONS = (
    Rule(
        "records_add_up",
        "In each active source, records read = observations + rejected records, and none is observed twice.",
        (equal("records", "accepted + rejected"), equal("accepted", "positions")),
        """
        select source_sha256, coalesce(records, 0) as records, coalesce(accepted, 0) as accepted,
            coalesce(positions, 0) as positions, coalesce(rejected, 0) as rejected
        from (select source_sha256, records from sources where status = 'active')
        full join (
            select source_sha256, count(*) as accepted, count(distinct position) as positions
            from observations group by all
        ) using (source_sha256)
        left join (select source_sha256, count(*) as rejected from rejected_records group by all) using (source_sha256)
        """,
        ("source_sha256",),
        across_parts=True,
    ),
    Rule("ranked", "No two observations of an ad have the same rank.", (unique("ad_id", "rank"),)),
)

ADS = (
    same_ads_as("observations", "Every observed ad is here, and no other."),
    _FROM_A_RECORD,
    Rule("stop_not_before_start", "No ad stops before it starts.", (at_least("stopped_at", "started_at"),)),
    Rule(
        "ranges_in_order",
        "No upper bound is below its lower bound.",
        (in_order(*((f"{name}_lower", f"{name}_upper") for name in ("spend", "impressions", "audience_size"))),),
    ),
    Rule(
        "unknown_stays_unknown",
        "The text's status matches the text, and page id 0 is not an advertiser.",
        (
            known_exactly_where("text_status = 'present'", "coalesce(text, link_title, link_description)"),
            matches("page_id", "[^0]|^$"),
        ),
    ),
)

AD_DEMOGRAPHICS = (
    same_ads_as("observations", "Every ad observed with demographics is here.", "has_demographics"),
    _OF_AN_AD,
    _FROM_A_RECORD,
    shares_sum_to_one("ad_id"),
    Rule(
        "own_bands",
        "Only another platform's ads, whose ids begin with its name, have age bands that are not Meta's.",
        (between("strpos(ad_id, ':')", 1, None).where(f"age not in {AGES}"),),
    ),
    Rule(
        "shares_follow_counts",
        "Where there are counts, each share is its count's part of the ad's total.",
        (close("share", "reach::double / sum(reach) over (partition by ad_id)", 1e-12).where("reach is not null"),),
    ),
)

AD_REGIONS = (
    same_ads_as("observations", "Every ad observed with regions is here.", "has_regions"),
    _OF_AN_AD,
    _FROM_A_RECORD,
    shares_sum_to_one("ad_id"),
)

AD_TARGETING = (
    same_ads_as("observations", "Every ad observed with targeting is here.", "has_targeting"),
    _OF_AN_AD,
    _FROM_A_RECORD,
    Rule("ages_in_order", "The oldest age is not below the youngest.", (at_least("target_age_max", "target_age_min"),)),
)

AD_TARGET_LOCATIONS = (has_parent("ad_targeting", "ad_id", "source_sha256", "position"),)

AD_CHANGES = (
    Rule(
        "between_two_observations",
        "Each change leads from one observation of the ad to a better ranked one, and its values differ.",
        (
            not_null("earlier_rank", "later_rank"),
            at_least("earlier_rank", "later_rank + 1"),
            different("earlier_value", "later_value"),
        ),
        """
        select this.ad_id, change_number, earlier_value, later_value,
            earlier.rank as earlier_rank, later.rank as later_rank
        from this
        left join observations as later using (ad_id, source_sha256, position)
        left join observations as earlier on earlier.ad_id = this.ad_id
            and earlier.source_sha256 = earlier_source_sha256 and earlier.position = earlier_position
        """,
    ),
)

VANISHED_ADS = (
    _FROM_A_RECORD,
    Rule(
        "absent_from_a_complete_pull",
        "Each ad is absent from a later, complete pull of the same query and window.",
        (
            not_null("pull_status"),
            one_of("pull_status", "complete"),
            null("returned_ad_id"),
            at_least("missing_at", "last_seen_anywhere_at"),
        ),
        """
        select this.ad_id, this.query_id, this.window_start, this.window_end, missing_at, last_seen_anywhere_at,
            pull.status as pull_status, returned.ad_id as returned_ad_id
        from this
        left join api_slices as pull on pull.pull_id = missing_pull_id and pull.query_id = this.query_id
            and pull.window_start = this.window_start and pull.window_end = this.window_end
        left join ad_queries as returned on returned.pull_id = missing_pull_id and returned.ad_id = this.ad_id
        """,
    ),
)

AD_ATTACHMENTS = (
    Rule(
        "stored_intact",
        "Each stored copy has its hash. Attaching the file again repairs one.",
        (one_of("is_intact", True),),
        key=("ad_id", "file_name", "path"),
    ),
)
