"""Posts alerts to the address in the environment. The address is a secret, so nothing stored or raised holds it."""

import json
import os
import re
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urlsplit

import msgspec
from msgspec import structs

from audit_pipeline import __version__
from audit_pipeline.errors import AuditError
from audit_pipeline.monitor.alerts import Alert, standing_alerts
from audit_pipeline.monitor.history import Change, as_json
from audit_pipeline.storage.files import write_atomically
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted

WEBHOOK_VARIABLE = "ADAUDIT_WEBHOOK_URL"

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_SECONDS_TO_ANSWER = 15
_ALERTS_IN_A_POST, _TITLES_IN_A_POST = 100, 10
_PERHAPS_TAKEN = (302, 303, 502, 504, 520, 524)
"""A receiver may redirect after it took the post, and a gateway may give up on one that is still at work."""


class Posted(msgspec.Struct, frozen=True):
    alert_ids: list[str] = []
    unanswered: int = 0
    """How many alerts are not known to have arrived, since the last post that did."""
    fault: str | None = None
    other_ids: list[str] = []
    """What the alerts would be called if another of their pages came first."""
    has_warned: bool = False
    """Whether a post has said that, if also with no answer. Only a post with new alerts says it again."""


def webhook_url() -> str | None:
    if not (url := os.environ.get(WEBHOOK_VARIABLE, "").strip().strip("\"'")):
        return None
    with suppress(ValueError):
        parts = urlsplit(url)
        is_private = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)
        if (
            is_private
            and parts.hostname
            and parts.port != 0
            and "@" not in parts.netloc
            and re.fullmatch("[!-~]+", url)
        ):
            return url
    raise AuditError(
        f"{WEBHOOK_VARIABLE} must start with https://, or with http:// on this machine, and hold no user name or space."
    )


def read_posted(study: Study) -> Posted:
    try:
        return msgspec.json.decode(_path(study).read_bytes(), type=Posted)
    except FileNotFoundError:
        return Posted()
    except msgspec.DecodeError:
        raise AuditError(f"{_path(study)} is damaged. Restore it, or delete it to post every alert again.") from None


def unposted(history: list[Change], posted: Posted) -> list[Alert]:
    told = {*posted.alert_ids, *posted.other_ids}
    return [alert for alert in standing_alerts(history) if alert.is_untold(told)]


def post_alerts(study: Study, history: list[Change], url: str) -> int:
    """Makes one post, if any is due, and gives the number of alerts in it. AuditError if it fails.

    The alerts are noted as sent first, and that is taken back only if the post surely failed. So where no answer
    comes, or this process is killed, none goes out twice. The next post then says that some may be missing.
    """
    with study.lock("webhook"):
        before = read_posted(study)
        alerts = unposted(history, before)[:_ALERTS_IN_A_POST]
        if not alerts and (before.has_warned or not before.unanswered):
            return 0
        sent = Posted(
            alert_ids=[*before.alert_ids, *(alert.id for alert in alerts)],
            other_ids=[*before.other_ids, *(other for alert in alerts for other in alert.other_ids)],
            unanswered=before.unanswered + len(alerts),
            has_warned=not alerts,
        )
        body = _body(study, alerts, before.unanswered)
        _note(study, sent)
        status = _post(url, body)
        cause = f"answered with HTTP status {status}" if status else "could not be reached"
        if status is None or status in _PERHAPS_TAKEN:
            fault = f"{cause if status else 'gave no answer'}, so the last post may not have arrived"
            after = structs.replace(sent, fault=fault)
        elif 200 <= status < 300:
            after = structs.replace(sent, unanswered=0)
        else:
            after = structs.replace(before, fault=f"{cause}, so the alerts wait for the next try")
        _note(study, after)
    if after.fault:
        raise AuditError(f"The webhook in {WEBHOOK_VARIABLE} {after.fault}.")
    return len(alerts)


def _body(study: Study, alerts: list[Alert], unanswered: int) -> bytes:
    lines = [f"adaudit, study {study.root.name}:", *(alert.title for alert in alerts[:_TITLES_IN_A_POST])]
    if more := alerts[_TITLES_IN_A_POST:]:
        lines.append(f"And {counted(len(more), 'more alert')}.")
    if unanswered:
        lines.append(f"An earlier post with {counted(unanswered, 'alert')} may not have arrived.")
    told = [
        as_json(alert.finding) | {"id": alert.id, "event": alert.event, "title": alert.title, "summary": alert.summary}
        for alert in alerts
    ]
    text = "\n".join([*lines, "For details, run adaudit changes."])
    return json.dumps({"text": text, "study": study.root.name, "alerts": told}).encode()


def _post(url: str, body: bytes) -> int | None:
    """The reply's status; 0 if the request was not sent, and None if it was and no reply came.

    This opener follows no redirect, and unlike `requests` it never logs an address.
    """
    opener = urllib.request.OpenerDirector()
    proxy = urllib.request.ProxyHandler({} if urlsplit(url).hostname in _LOOPBACK else None)
    for handler in (proxy, urllib.request.HTTPHandler(), urllib.request.HTTPSHandler()):
        opener.add_handler(handler)
    headers = {"Content-Type": "application/json", "User-Agent": f"adaudit/{__version__}"}
    try:
        with opener.open(urllib.request.Request(url, body, headers), timeout=_SECONDS_TO_ANSWER) as reply:
            return int(reply.status)
    except (URLError, ValueError):
        return 0
    except (OSError, HTTPException):
        return None


def _note(study: Study, posted: Posted) -> None:
    write_atomically(_path(study), msgspec.json.encode(posted))


def _path(study: Study) -> Path:
    return study.history / "posted.json"
