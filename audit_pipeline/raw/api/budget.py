"""Paces the calls of all of a study's runs, by the hourly budget and by what Meta's headers say."""

import json
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from audit_pipeline.storage.files import write_atomically
from audit_pipeline.storage.study import Study

HOUR = 3600

_SLOW_FROM, _PAUSE_FROM = 75, 95
_SLOWEST_PACE = 18
_LONGEST_BLOCK = 24 * HOUR
_WORTH_ANNOUNCING = 5
_METERS = ("call_count", "total_cputime", "total_time")


@dataclass(frozen=True)
class Clock:
    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep


class Spent(msgspec.Struct):
    calls: list[float] = []
    """When each call of the last hour was made."""
    held_until: float = 0
    held_for: str = ""

    def hold(self, until: float, cause: str) -> None:
        if until > self.held_until:
            self.held_until, self.held_for = until, cause


@dataclass(frozen=True)
class Budget:
    study: Study
    calls_per_hour: int
    announce: Callable[[str], None]
    clock: Clock

    @contextmanager
    def turn(self) -> Iterator[Spent]:
        """Waits until a call is allowed, and counts it. The lock is held for that one call, and never for a wait."""
        while True:
            with self.study.lock("api"):
                now = self.clock.now()
                spent = self._read(now)
                until, cause = self._next_allowed(spent)
                if until <= now:
                    spent.calls.append(now)
                    self._write(spent)  # First, so that a call cut off by a kill still counts.
                    held_until = spent.held_until
                    try:
                        yield spent
                    finally:
                        if spent.held_until != held_until:
                            self._write(spent)
                    return
            self.wait(until - now, cause)

    def calls_left(self) -> int:
        """How many calls could be made now, without a wait."""
        spent = self._read(now := self.clock.now())
        return 0 if spent.held_until > now else max(self.calls_per_hour - len(spent.calls), 0)

    def wait(self, seconds: float, cause: str) -> None:
        if seconds >= _WORTH_ANNOUNCING:
            length = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:.0f} minutes"
            until = time.strftime("%H:%M:%S", time.gmtime(self.clock.now() + seconds))
            self.announce(f"Waiting {length}, until {until} UTC: {cause}.")
        self.clock.sleep(seconds)

    def _next_allowed(self, spent: Spent) -> tuple[float, str]:
        held = (spent.held_until, spent.held_for)
        if len(spent.calls) < self.calls_per_hour:
            return held
        freed = sorted(spent.calls)[-self.calls_per_hour] + HOUR
        return max(held, (freed, f"the budget of {self.calls_per_hour:,} calls an hour is spent"))

    @property
    def _path(self) -> Path:
        return self.study.locks / "api-budget.json"

    def _read(self, now: float) -> Spent:
        try:
            spent = msgspec.json.decode(self._path.read_bytes(), type=Spent)
        except (FileNotFoundError, msgspec.DecodeError):
            return Spent()
        spent.calls = [made for made in spent.calls if made + HOUR > now]
        return spent

    def _write(self, spent: Spent) -> None:
        write_atomically(self._path, msgspec.json.encode(spent), flush=False)


def calls_left(study: Study, calls_per_hour: int) -> int:
    return Budget(study, calls_per_hour, print, Clock()).calls_left()


@dataclass(frozen=True)
class Usage:
    percent: float = 0
    seconds_blocked: float = 0

    @property
    def pause(self) -> float:
        if self.seconds_blocked:
            return self.seconds_blocked
        if self.percent >= _PAUSE_FROM:
            # A percent of a rolling hour comes back in a hundredth of an hour.
            return (min(self.percent, 100) - _PAUSE_FROM + 1) * HOUR / 100
        return _SLOWEST_PACE * (max(self.percent - _SLOW_FROM, 0) / (_PAUSE_FROM - _SLOW_FROM)) ** 2


def read_usage(headers: Mapping[str, str]) -> Usage:
    """The worst that either header says. One that is absent or garbled says nothing."""
    reports = []
    with suppress(KeyError, ValueError):
        reports.append(json.loads(headers["X-App-Usage"]))
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        reports += [each for listed in json.loads(headers["X-Business-Use-Case-Usage"]).values() for each in listed]

    def highest(*names: str) -> float:
        values = (report.get(name) for report in reports if isinstance(report, dict) for name in names)
        return max((value for value in values if isinstance(value, int | float) and math.isfinite(value)), default=0)

    return Usage(highest(*_METERS), min(max(60 * highest("estimated_time_to_regain_access"), 0), _LONGEST_BLOCK))
