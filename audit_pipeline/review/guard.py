"""Keeps out the other sites that are open in the same browser."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECRET_HEADER = "x-review-secret"
LARGEST_BODY = 4096

_RESPONSE_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, port: int, secret: str) -> None:
        self._app = app
        self._secret = secret.encode()
        self._hosts = {name if port == 80 else f"{name}:{port}" for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        is_write = scope["method"] not in ("GET", "HEAD")
        # A site that points its own name at loopback would otherwise be same-origin, and could read the secret.
        if headers.get("host") not in self._hosts:
            return PlainTextResponse("Open the address that `adaudit review` printed.", 403)
        if (is_write or "origin" in headers) and headers.get("origin") != f"http://{headers['host']}":
            return PlainTextResponse("Only the review page may do this.", 403)
        has_secret = secrets.compare_digest(headers.get(SECRET_HEADER, "").encode(), self._secret)
        if (is_write or scope["path"].startswith("/api/")) and not has_secret:
            return PlainTextResponse("This page is from an earlier review. Reload it.", 403)
        if not is_write:
            return None
        if headers.get("content-type", "").partition(";")[0].strip() != "application/json":
            return PlainTextResponse("The body must be JSON.", 415)
        length = headers.get("content-length", "")
        if "transfer-encoding" in headers or not length.isdecimal():
            return PlainTextResponse("The body must state its length.", 411)
        return PlainTextResponse("The body is too large.", 413) if int(length) > LARGEST_BODY else None
