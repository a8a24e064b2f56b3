"""Gets one page from the API, through whatever waits, retries and smaller requests that takes."""

from dataclasses import dataclass
from datetime import UTC, datetime

import requests
from urllib3.exceptions import MaxRetryError

from audit_pipeline import __version__
from audit_pipeline.raw.api.access import URL_VARIABLE, Access, StopError
from audit_pipeline.raw.api.budget import HOUR, Budget, Spent, Usage, read_usage
from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.api.replies import CallError, Listing, OutageError, OverloadError, ThrottledError, read_reply
from audit_pipeline.raw.api.settings import LARGEST_PAGE, CollectSettings
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.storage.files import sha256_bytes

FIELDS = (
    "id,page_id,page_name,ad_creation_time,ad_delivery_start_time,ad_delivery_stop_time,ad_creative_bodies,"
    "ad_creative_link_titles,ad_creative_link_descriptions,ad_creative_link_captions,ad_snapshot_url,languages,"
    "publisher_platforms,eu_total_reach,age_country_gender_reach_breakdown,target_ages,target_gender,target_locations,"
    "beneficiary_payers,total_reach_by_location,br_total_reach,impressions,spend,estimated_audience_size,currency,"
    "bylines,demographic_distribution,delivery_by_region"
)
IDS = "id,page_id"
SYNTHETIC_HEADER = "X-Adaudit-Synthetic"

_TIMEOUTS = (15, 120)
_RETRY_WAITS = (0.5, 1, 2, 4, 8)
_THROTTLE_WAITS = (2, 8, 30, 120, 480, 1800, *[HOUR] * 24)
_SHRINK_WAIT = 0.1
_SMALLEST_PAGE = 5
_PAGES_BEFORE_GROWING = 8


class CallsSpentError(Exception):
    """The client has made all the calls that it was allowed."""


@dataclass
class _PageSize:
    most: int
    limit: int
    pages: int = 0
    was_refused: bool = False

    def resize(self, limit: int) -> None:
        self.limit, self.pages = min(limit, self.most), 0

    def reset(self) -> None:
        self.limit, self.pages, self.was_refused = self.most, 0, False

    def note_page(self, first_asked: int) -> None:
        """Error 1 also strikes at random. So a size is given up only if two pages are refused it, and not for good."""
        if self.limit < first_asked and not self.was_refused:
            self.was_refused = True
            self.resize(first_asked)
            return
        self.was_refused &= self.limit < self.most
        self.pages += 1
        if self.pages >= _PAGES_BEFORE_GROWING:
            self.resize(self.limit * 2)


@dataclass(frozen=True)
class Reply:
    listing: Listing
    body: bytes
    """As received, less the token."""
    original_sha256: str
    tokens_removed: int
    requested_at: datetime
    api_version: str
    dates: Window
    limit: int


class Client:
    def __init__(self, access: Access, settings: CollectSettings, budget: Budget, max_calls: int | None = None) -> None:
        self.access, self.settings, self.budget, self.max_calls = access, settings, budget, max_calls
        self.calls = 0
        self.is_synthetic = False
        self.has_seen_false_end = False
        self._has_connected = False
        self._whole_ads = _PageSize(settings.page_size, settings.page_size)
        self._few_fields = _PageSize(LARGEST_PAGE, LARGEST_PAGE)
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"adaudit/{__version__}"
        self._session.trust_env = not access.is_local  # A proxy would see the token of a plain HTTP request.
        self._session.auth = self._sign

    def close(self) -> None:
        self._session.close()

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.budget.clock.now(), UTC)

    @property
    def gets_long_lists(self) -> bool:
        return self._few_fields.limit > self.settings.page_size

    def try_long_lists(self) -> None:
        self._few_fields.reset()

    def try_full_pages(self) -> None:
        self._whole_ads.reset()
        self._few_fields.reset()

    def page(self, query: Query, window: Window, cursor: str | None, fields: str | None = None) -> Reply:
        """OverloadError or OutageError if this page is not to be had, and StopError if none is.

        With only a few `fields`, it asks for as many ads as the API allows.
        """
        size = self._few_fields if fields else self._whole_ads
        failures = throttles = overloads = 0
        first_asked = size.limit
        while True:
            if self.max_calls is not None and self.calls >= self.max_calls:
                raise CallsSpentError
            asked = {**query.parameters, "fields": fields or FIELDS, "limit": str(size.limit), "after": cursor}
            try:
                reply = self._call(asked, window, size.limit, _THROTTLE_WAITS[throttles])
            except ThrottledError as error:
                if (throttles := throttles + 1) == len(_THROTTLE_WAITS):
                    raise StopError(f"Meta's rate limit has not lifted in a day. The API gave {error}.") from None
            except OverloadError as error:
                if size.limit <= _SMALLEST_PAGE and overloads:
                    raise
                overloads += 1
                size.resize(max(size.limit // 2, _SMALLEST_PAGE))
                self.budget.wait(_SHRINK_WAIT * overloads, str(error))
            except OutageError as error:
                if failures == len(_RETRY_WAITS):
                    if self._has_connected:
                        raise
                    advice = f"Check the connection, and {URL_VARIABLE} if it is set."
                    raise StopError(f"{self.access.url} cannot be reached: {error}. {advice}") from None
                self.budget.wait(_RETRY_WAITS[failures], str(error))
                failures += 1
            else:
                size.note_page(first_asked)
                return reply

    def _call(self, asked: dict[str, str | None], window: Window, limit: int, wait_if_throttled: float) -> Reply:
        with self.budget.turn() as spent:
            now = self.now()
            dates = window.as_asked(now)
            response = self._get(asked, dates)
            body, removed = self.access.scrub(response.content)
            usage, answered = read_usage(response.headers), self.budget.clock.now()
            try:
                listing = read_reply(body, response.status_code, has_cursor=asked["after"] is not None)
            except ThrottledError as error:
                spent.hold(answered + (usage.seconds_blocked or wait_if_throttled), f"the API gave {error}")
                raise
            except CallError:
                self._heed(usage, spent)
                raise
            self._heed(usage, spent)
        version = self.access.scrub_text(response.headers.get("facebook-api-version", self.settings.api_version))
        return Reply(listing, body, sha256_bytes(response.content), removed, now, version, dates, limit)

    def _heed(self, usage: Usage, spent: Spent) -> None:
        if usage.pause:
            spent.hold(self.budget.clock.now() + usage.pause, f"Meta reports {usage.percent:.0f}% of its limit used")

    def _get(self, asked: dict[str, str | None], dates: Window) -> requests.Response:
        parameters = {
            **asked,
            "ad_delivery_date_min": str(dates.start),
            "ad_delivery_date_max": str(dates.end),
            "unmask_removed_content": "true",  # Or else an ad that Meta took down has a notice for its text.
        }
        self.calls += 1
        url = f"{self.access.url}/{self.settings.api_version}/ads_archive"
        try:
            response = self._session.get(url, params=parameters, timeout=_TIMEOUTS, allow_redirects=False)
        except requests.RequestException as error:
            self._has_connected |= not any(isinstance(cause, MaxRetryError) for cause in error.args)
            raise OutageError(f"the connection failed ({type(error).__name__})") from None
        self._has_connected = True
        self.is_synthetic |= SYNTHETIC_HEADER in response.headers
        return response

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """In a header, since libraries write a request's address into their logs and errors."""
        request.headers["Authorization"] = f"Bearer {self.access.token}"
        return request
