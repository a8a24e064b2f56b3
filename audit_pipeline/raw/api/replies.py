"""What a reply means. Meta's error code decides, since the HTTP status and the error's type tell little."""

from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qs

import msgspec

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.api.access import ACCESS_PAGE, TOKEN_VARIABLE, AccessError, StopError
from audit_pipeline.raw.values.literals import decoded
from audit_pipeline.wording import printable

_LONGEST_MESSAGE = 300
_THROTTLED = (4, 17, 32, 613, *range(80000, 80015))
_DEPRECATED = (12, 2635)
_BAD_REQUEST = (100, 1009, 2500)
_NEW_TOKEN = f"Put a new user token in {TOKEN_VARIABLE} and run again; it goes on where it stopped."
_CONFIRM = f"Confirm your identity and location at https://www.facebook.com/ID, then follow {ACCESS_PAGE}."
_STEPS = {
    (190, 463): f"The token has expired. {_NEW_TOKEN}",
    (190, None): f"The token is not valid, or has expired. {_NEW_TOKEN}",
    (10, 2332004): f"This looks like an app token, and the archive needs a confirmed person's. {_NEW_TOKEN}",
    (10, None): f"The token's owner has no access to the archive yet. {_CONFIRM}",
    (200, None): f"The token lacks permission. {_CONFIRM}",
    (1357045, None): f"Meta asks for a login or an identity check. {_CONFIRM}",
}


class CallError(Exception):
    """A call that failed in a way that another may not."""


class OutageError(CallError):
    """No usable answer came."""


class ThrottledError(CallError):
    """A rate limit was reached."""


class OverloadError(CallError):
    """The API asks for a smaller request."""


class PagingError(CallError):
    """The cursors lead nowhere."""


class _Paging(msgspec.Struct):
    next: str | None = None
    cursors: dict[str, Any] | None = None


class _Fault(msgspec.Struct):
    code: int | None = None
    error_subcode: int | None = None
    message: Any = ""
    error_user_title: Any = None
    error_user_msg: Any = None


class _Body(msgspec.Struct):
    data: list[Any] | None = None
    paging: _Paging | None = None
    error: _Fault | None = None


@dataclass(frozen=True)
class Listing:
    records: list[Any]
    cursor: str | None
    """None at the end."""

    @property
    def ads(self) -> list[dict[str, Any]]:
        return [ad for ad in self.records if isinstance(ad, dict) and ad.get("id") is not None]

    @cached_property
    def advertisers(self) -> dict[str, str | None]:
        """Each ad's page by the ad's id, if it is a page that can be asked for."""
        pages = {str(ad["id"]): str(ad.get("page_id") or "") for ad in self.ads}
        return {ad_id: page if page.strip("0") else None for ad_id, page in pages.items()}


def read_reply(body: bytes, status: int, has_cursor: bool) -> Listing:
    try:
        # Read as an import is, since Meta cuts texts short in the middle of an emoji.
        reply = msgspec.convert(decoded(body), _Body, strict=False)
    except (msgspec.ValidationError, ValueError, SourceError, RecursionError):
        reply = _Body()
    if reply.error:
        raise _meaning(reply.error, status, has_cursor)
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        raise ThrottledError("HTTP status 429, too many requests")
    if reply.data is None or status != 200:
        raise OutageError(f"the reply, with HTTP status {status}, was neither a page of ads nor an error")
    return Listing(reply.data, _cursor(reply.paging) if reply.paging and reply.paging.next else None)


def _cursor(paging: _Paging) -> str:
    """All that is taken from the link to the next page, which is never followed."""
    in_link = parse_qs(str(paging.next).partition("?")[2]).get("after", [""])[0]
    return str((paging.cursors or {}).get("after") or in_link)


def _meaning(fault: _Fault, status: int, has_cursor: bool) -> Exception:
    code = "/".join(str(part) for part in (fault.code, fault.error_subcode) if part is not None)
    texts = (fault.message, fault.error_user_title, fault.error_user_msg)
    quotes = (f'"{printable(str(text))[:_LONGEST_MESSAGE]}"' for text in texts if text)
    said = ", ".join([f"error {code}", *dict.fromkeys(quotes)])
    if fault.code is not None and (
        step := _STEPS.get((fault.code, fault.error_subcode)) or _STEPS.get((fault.code, None))
    ):
        return AccessError(f"{step} The API gave {said}.")
    if fault.code in _DEPRECATED:
        return StopError(
            "Meta has retired this version of the API, or a field that was asked for. Set a current api_version under "
            f"[collect] in study.toml, and if that does not help, upgrade adaudit. The API gave {said}."
        )
    if fault.code in _THROTTLED or status == HTTPStatus.TOO_MANY_REQUESTS:
        return ThrottledError(said)
    if fault.code == 1:
        return OverloadError(said)
    if fault.code in _BAD_REQUEST:
        # The same parameters passed for the first page, so it is the cursor that is refused.
        return PagingError(f"the cursor died with {said}") if has_cursor else StopError(f"The API gave {said}.")
    return OutageError(said)
