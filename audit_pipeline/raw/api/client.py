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
from audit_pipeline.raw.api.settings import CollectSettings
from audit_pipeline.raw.api.windows import ARCHIVE_OPENED, Window, archive_day
from audit_pipeline.storage.files import sha256_bytes

FIELDS = (
    "id,page_id,page_name,ad_creation_time,ad_delivery_start_time,ad_delivery_stop_time,ad_creative_bodies,"
    "ad_creative_link_titles,ad_creative_link_descriptions,ad_creative_link_captions,ad_snapshot_url,languages,"
    "publisher_platforms,eu_total_reach,age_country_gender_reach_breakdown,target_ages,target_gender,target_locations,"
    "beneficiary_payers,total_reach_by_location,br_total_reach,impressions,spend,estimated_audience_size,currency,"
    "bylines,demographic_distribution,delivery_by_region"
)
SYNTHETIC_HEADER = "X-Adaudit-Synthetic"

_TIMEOUTS = (15, 120)
_RETRY_WAITS = (0.5, 1, 2, 4, 8)
_THROTTLE_WAITS = (2, 8, 30, 120, 480, 1800, *[HOUR] * 24)
_SHRINK_WAIT = 0.1
_SMALLEST_PAGE = 5
_PAGES_BEFORE_GROWING = 8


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
    def __init__(self, access: Access, settings: CollectSettings, budget: Budget) -> None:
        self.access, self.settings, self.budget = access, settings, budget
        self.calls = 0
        self.is_synthetic = False
        self._has_connected = False
        self._limit = settings.page_size
        self._pages_at_limit = 0
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"adaudit/{__version__}"
        self._session.trust_env = not access.is_local  # A proxy would see the token of a plain HTTP request.
        self._session.auth = self._sign

    def close(self) -> None:
        self._session.close()

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.budget.clock.now(), UTC)

    def page(self, query: Query, window: Window, cursor: str | None) -> Reply:
        """OverloadError or OutageError if this page is not to be had, and StopError if none is."""
        failures = throttles = overloads = 0
        while True:
            try:
                reply = self._call(query, window, cursor, _THROTTLE_WAITS[throttles])
            except ThrottledError as error:
                if (throttles := throttles + 1) == len(_THROTTLE_WAITS):
                    raise StopError(f"Meta's rate limit has not lifted in a day. The API gave {error}.") from None
            except OverloadError as error:
                if self._limit <= _SMALLEST_PAGE and overloads:
                    raise
                overloads += 1
                self._resize(max(self._limit // 2, _SMALLEST_PAGE))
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
                # Error 1 also strikes at random, so a page size that was refused gets another chance.
                self._pages_at_limit += 1
                if self._pages_at_limit >= _PAGES_BEFORE_GROWING:
                    self._resize(self._limit * 2)
                return reply

    def _resize(self, limit: int) -> None:
        self._limit, self._pages_at_limit = min(limit, self.settings.page_size), 0

    def _call(self, query: Query, window: Window, cursor: str | None, wait_if_throttled: float) -> Reply:
        with self.budget.turn() as spent:
            now = self.now()
            dates = Window(*(max(min(day, archive_day(now)), ARCHIVE_OPENED) for day in (window.start, window.end)))
            response = self._get(query, dates, cursor)
            body, removed = self.access.scrub(response.content)
            usage, answered = read_usage(response.headers), self.budget.clock.now()
            try:
                listing = read_reply(body, response.status_code, has_cursor=cursor is not None)
            except ThrottledError as error:
                spent.hold(answered + (usage.seconds_blocked or wait_if_throttled), f"the API gave {error}")
                raise
            except CallError:
                self._heed(usage, spent)
                raise
            self._heed(usage, spent)
        version = self.access.scrub_text(response.headers.get("facebook-api-version", self.settings.api_version))
        return Reply(listing, body, sha256_bytes(response.content), removed, now, version, dates, self._limit)

    def _heed(self, usage: Usage, spent: Spent) -> None:
        if usage.pause:
            spent.hold(self.budget.clock.now() + usage.pause, f"Meta reports {usage.percent:.0f}% of its limit used")

    def _get(self, query: Query, dates: Window, cursor: str | None) -> requests.Response:
        parameters = {
            **query.parameters,
            "ad_delivery_date_min": str(dates.start),
            "ad_delivery_date_max": str(dates.end),
            "fields": FIELDS,
            "limit": str(self._limit),
            "after": cursor,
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
