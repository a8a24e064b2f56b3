"""The stand-in's answer to a request: paging, limits and faults."""

import base64
import json
import math
import random
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import urlencode

from audit_pipeline.raw.api.budget import HOUR
from audit_pipeline.raw.api.client import SYNTHETIC_HEADER
from audit_pipeline.raw.api.windows import archive_day
from audit_pipeline.standin.archive import Ad, Order, RefusalError, as_sent, place_of, search
from audit_pipeline.standin.faults import ERRORS, PAGING_FAULTS, Faults

VERSION = "v26.0"


@dataclass(frozen=True)
class Call:
    parameters: dict[str, str]
    token: str
    at: float


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes
    headers: dict[str, str]
    breakage: str | None = None


@dataclass
class StandIn:
    ads: list[Ad]
    faults: Faults = field(default_factory=Faults)
    seed: int = 0
    now: Callable[[], float] = time.time
    forgets: bool = True
    """Whether commercial ads go a year after they end."""
    url: str = ""
    calls: list[Call] = field(default_factory=list)
    struck: Counter[str] = field(default_factory=Counter)
    order: Order = place_of

    def __post_init__(self) -> None:
        self._random = random.Random(self.seed)
        self._spoiled: dict[str, str] = {}

    def change(self, ad_id: str, **fields: Any) -> None:
        self.ads = [ad | fields if ad["id"] == ad_id else ad for ad in self.ads]

    def take_down(self, ad_id: str) -> None:
        self.change(ad_id, is_taken_down=True)

    def vanish(self, ad_id: str) -> None:
        self.ads = [ad for ad in self.ads if ad["id"] != ad_id]

    def find(self, asked: dict[str, str], today: date) -> list[Ad]:
        return search(self.ads, asked, today, self.forgets, self.order)

    def answer(self, parameters: dict[str, str], token: str) -> Answer:
        self.calls.append(call := Call(parameters, token, self.now()))
        used, headers = self._usage()
        headers |= {SYNTHETIC_HEADER: "true", "facebook-api-version": VERSION}
        fault = self._fault(call, used)
        if fault:
            self.struck[fault] += 1
        if fault == "html_page":
            return Answer(502, b"<html><body>Sorry, something went wrong.</body></html>", headers)
        if fault == "bare_429":
            return Answer(429, b"Too Many Requests", headers)
        try:
            if fault in ERRORS:
                raise ERRORS[fault].with_traceback(None)
            body = {} if fault == "neither_data_nor_error" else self._page(call, fault)
        except RefusalError as refusal:
            error = {"message": refusal.message.format(token=token), "type": "OAuthException", "code": refusal.code}
            details = {"error_subcode": refusal.subcode, "error_user_msg": refusal.advice}
            error |= {name: value for name, value in details.items() if value}
            return Answer(refusal.status, json.dumps({"error": error}).encode(), headers)
        return Answer(
            200, json.dumps(body).encode(), headers, fault if fault in ("dropped_connection", "cut_short") else None
        )

    def _fault(self, call: Call, used: int) -> str | None:
        faults, asked = self.faults, call.parameters
        first, last = (asked.get(f"ad_delivery_date_{end}", "") for end in ("min", "max"))
        if not call.token:
            return "invalid_token"
        if faults.calls_per_token and sum(made.token == call.token for made in self.calls) > faults.calls_per_token:
            return "expired_token"
        if used > 100:
            return "rate_limit"
        if int(asked.get("limit", 25)) > faults.largest_page or (
            faults.longest_span_days
            and (date.fromisoformat(last) - date.fromisoformat(first)).days >= faults.longest_span_days
        ):
            return "too_much_data"
        if faults.script:
            fault = faults.script.pop(0)
        elif faults.at_random and self._random.random() < faults.rate:
            fault = self._random.choice(faults.at_random)
        else:
            fault = next((fault for day, fault in faults.failing_days.items() if first <= str(day) <= last), None)
        if not (cursor := asked.get("after")):
            return None if fault in PAGING_FAULTS else fault
        if fault in ("cursor_loop", "dead_cursor"):
            self._spoiled.setdefault(cursor, fault)
        return self._spoiled.get(cursor, fault)

    def _page(self, call: Call, fault: str | None) -> dict[str, Any]:
        asked = call.parameters
        found = self.find(asked, archive_day(datetime.fromtimestamp(call.at, UTC)))
        place = None
        if cursor := asked.get("after"):
            place = base64.urlsafe_b64decode(cursor).decode().partition("|")[2]
            start = bisect_left(found, True, key=lambda ad: self.order(ad) < str(place))
            if fault == "dead_cursor" or not start or self.order(found[start - 1]) != place:
                raise RefusalError(100, "(#100) The cursor is not valid.")
            found = found[start:]
        if not found or fault == "false_end":
            return {"data": []}
        limit = int(asked.get("limit", 25))
        page = [] if fault == "empty_page" else found[: math.ceil(0.9 * limit) if fault == "short_page" else limit]
        if fault != "cursor_loop":
            mark = f"{len(self.calls)}|{self.order(page[-1]) if page else place}"
            cursor = base64.urlsafe_b64encode(mark.encode()).decode()
        link = urlencode({**asked, "access_token": call.token, "after": cursor})
        return {
            "data": [as_sent(ad, asked, call.token) for ad in page],
            "paging": {
                "cursors": {"after": cursor},
                "next": f"{self.faults.next_url or self.url}/{VERSION}/ads_archive?{link}",
            },
        }

    def _usage(self) -> tuple[int, dict[str, str]]:
        if not (allowed := self.faults.calls_per_hour):
            return 0, {}
        recent = [call.at for call in self.calls if call.at > self.now() - HOUR]
        used = math.ceil(100 * len(recent) / allowed)
        meters = {"call_count": used // 4, "total_cputime": used // 2, "total_time": used}
        minutes = math.ceil((recent[-allowed] + HOUR - self.now()) / 60) if len(recent) >= allowed else 0
        by_id = {"1": [{"type": "ads_archive", **meters, "estimated_time_to_regain_access": minutes}]}
        return used, {"X-Business-Use-Case-Usage": json.dumps(by_id), "X-App-Usage": json.dumps(meters)}
