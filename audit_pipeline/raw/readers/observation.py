"""One record, under current field names, as one observation of an ad."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from audit_pipeline.raw.readers import audience, targeting, values
from audit_pipeline.raw.readers.creative import own_words
from audit_pipeline.raw.readers.dates import moment
from audit_pipeline.raw.readers.values import RecordError

T = TypeVar("T")
Fields = dict[str, Any]

_ID_IN_LINK = re.compile(r"[?&;]id=(\d+)(?:&|$)", re.IGNORECASE)


def ad_id(fields: Fields) -> str:
    """The id from its own field, else from the snapshot link, else from `_id`."""
    fault = "it has no id, and no snapshot link that holds one"
    try:
        if (found := values.identifier(fields.get("id"))) and found.strip("0"):
            return found
    except RecordError as error:
        fault = f"id: {error}"
    link = fields.get("ad_snapshot_url")
    if isinstance(link, str) and (match := _ID_IN_LINK.search(link.strip())):
        return match[1]
    with suppress(RecordError):
        # A database's own key may stand in `_id`, so only digits count.
        if (found := values.identifier(fields.get("_id"))) and found.isdigit():
            return found
    raise RecordError(fault)


def observation(fields: Fields, date_order: str | None) -> Fields:
    """The record's values by column name. RecordError names the field at fault."""

    def read(name: str, reader: Callable[..., T], *arguments: Any) -> T:
        try:
            return reader(fields.get(name), *arguments)
        except RecordError as error:
            raise RecordError(f"{name}: {error}") from None

    row: Fields = {
        "page_id": read("page_id", _page_id),
        "page_name": read("page_name", values.text),
        "created_at": read("ad_creation_time", moment, date_order),
        "started_at": read("ad_delivery_start_time", moment, date_order),
        "stopped_at": read("ad_delivery_stop_time", moment, date_order),
        "byline": read("bylines", own_words, "; ", set()),
        "currency": (read("currency", values.word) or "").upper() or None,
        "publisher_platforms": read("publisher_platforms", values.words),
        "languages": read("languages", values.words),
        "eu_total_reach": read("eu_total_reach", values.count),
        "target_gender": read("target_gender", targeting.target_gender),
        "locations": read("target_locations", targeting.target_locations),
        "regions": read("delivery_by_region", audience.regions),
    }
    if row["started_at"] and row["stopped_at"] and row["stopped_at"] < row["started_at"]:
        raise RecordError(f"ad_delivery_stop_time: {row['stopped_at']} is before the start, {row['started_at']}")
    row["spend_lower"], row["spend_upper"] = read("spend", values.bounds)
    row["impressions_lower"], row["impressions_upper"] = read("impressions", values.bounds)
    row["audience_size_lower"], row["audience_size_upper"] = read("estimated_audience_size", values.bounds)
    row["target_age_min"], row["target_age_max"] = read("target_ages", targeting.target_ages)
    row["payer"], row["beneficiary"] = read("beneficiary_payers", targeting.payer_and_beneficiary)

    row["cells"], row["ungrouped_share"] = read("age_country_gender_reach_breakdown", audience.cells_from_counts)
    if not row["cells"]:
        row["cells"], row["ungrouped_share"] = read("demographic_distribution", audience.cells_from_shares)

    dropped: set[str] = set()
    row["text"] = read("ad_creative_bodies", own_words, "\n\n", dropped)
    row["link_title"] = read("ad_creative_link_titles", own_words, "\n", dropped)
    row["link_description"] = read("ad_creative_link_descriptions", own_words, "\n", dropped)
    row["link_caption"] = read("ad_creative_link_captions", own_words, "\n", dropped)
    has_text = row["text"] or row["link_title"] or row["link_description"]
    row["text_status"] = (
        "present" if has_text else "removed" if "removed" in dropped else next(iter(dropped), "missing")
    )
    return row


def _page_id(value: Any) -> str | None:
    """Meta gives 0 for any page that it does not name, so 0 is no one advertiser."""
    if isinstance(value, str) and value.strip().lower() == "unknown":
        return None
    found = values.identifier(value)
    return found if found and found.strip("0") else None
