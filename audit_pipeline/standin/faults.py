"""What the stand-in can be told to do wrong."""

from dataclasses import dataclass, field
from datetime import date

from audit_pipeline.standin.archive import RefusalError

PASSING_ERRORS = {
    "too_much_data": RefusalError(1, "Ask for less data, and try again.", status=500),
    "unknown_error": RefusalError(1, "An unknown error occurred.", 99, status=500),
    "unavailable": RefusalError(2, "(#2) The service is unavailable for now."),
    "rate_limit": RefusalError(613, "(#613) Too many calls."),
    "erratic_volume": RefusalError(613, "(#613) The volume of calls is erratic.", 1996),
    "app_limit": RefusalError(4, "(#4) The app has reached its limit."),
    "user_limit": RefusalError(17, "(#17) The user has reached their limit."),
    "page_limit": RefusalError(32, "(#32) The page has reached its limit."),
    "business_limit": RefusalError(80004, "(#80004) There have been too many calls from this account."),
}
LASTING_ERRORS = {
    "identity": RefusalError(10, "The application may not do this.", 2332002),
    "app_token": RefusalError(10, "An app role is required.", 2332004),
    "invalid_token": RefusalError(190, "The access token {token} is not valid."),
    "expired_token": RefusalError(190, "The session of the access token has expired.", 463),
    "permission": RefusalError(200, "Permission is refused.", status=403),
    "bad_parameter": RefusalError(100, "Invalid parameter", advice="Search for fewer words."),
    "bad_first_date": RefusalError(100, "The ad_delivery_date_min is not valid.", 2334029),
    "bad_last_date": RefusalError(100, "The ad_delivery_date_max is not valid.", 2334030),
    "bad_ad_type": RefusalError(1009, "That ad_type is not supported.", 2334020),
    "unparsable": RefusalError(2500, "The query cannot be parsed."),
    "login": RefusalError(1357045, "Log in first."),
    "deprecated_field": RefusalError(12, "(#12) That field is deprecated."),
    "deprecated_version": RefusalError(2635, "(#2635) That version of the API is deprecated."),
}
ERRORS = PASSING_ERRORS | LASTING_ERRORS

BROKEN_REPLIES = ("html_page", "bare_429", "dropped_connection", "cut_short", "neither_data_nor_error")
PAGING_FAULTS = ("empty_page", "cursor_loop", "dead_cursor")
"""These need a cursor, unlike `short_page` and `false_end`. A cursor that has looped or died stays so."""

PASSING = (*PASSING_ERRORS, *BROKEN_REPLIES, "empty_page", "cursor_loop", "dead_cursor")
"""Every fault that a client can get past by itself."""


@dataclass
class Faults:
    script: list[str | None] = field(default_factory=list)
    """The fault, or None, for each of the next calls."""
    at_random: tuple[str, ...] = ()
    rate: float = 0.15
    """The share of calls that one of `at_random` strikes."""
    failing_days: dict[date, str] = field(default_factory=dict)
    """The fault for every call whose dates include this day."""
    largest_page: int = 2000
    longest_span_days: int | None = None
    """A request over more days gets error 1, however small its page."""
    calls_per_token: int | None = None
    calls_per_hour: int | None = None
    """With this, the usage headers rise, and at 100% calls are refused."""
    next_url: str | None = None
    """Another base address to put in `paging.next`."""
