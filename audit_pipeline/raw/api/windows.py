"""Delivery windows, which are the partitions of a collection."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from dateutil.relativedelta import relativedelta

ARCHIVE_OPENED = date(2018, 5, 7)

HOURS_BEHIND_UTC = 8
"""The API may refuse a date that has not begun in California."""

SIZES = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
}

_DAY = timedelta(days=1)


@dataclass(frozen=True, order=True)
class Window:
    start: date
    end: date
    """The last day, which is included."""

    @classmethod
    def around(cls, day: date, size: str) -> "Window":
        """Weeks begin on Monday, and the rest follow the calendar, so a study's start date moves no window."""
        start = {
            "day": day,
            "week": day - timedelta(days=day.weekday()),
            "month": day.replace(day=1),
            "quarter": day.replace(month=day.month - (day.month - 1) % 3, day=1),
        }[size]
        return cls(start, start + SIZES[size] - _DAY)

    @property
    def key(self) -> str:
        return self.start.isoformat()

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1

    def as_asked(self, now: datetime) -> "Window":
        """With only the days that the API accepts."""
        return Window(*(max(min(day, archive_day(now)), ARCHIVE_OPENED) for day in (self.start, self.end)))

    def halves(self) -> tuple["Window", "Window"]:
        middle = self.start + timedelta(days=(self.end - self.start).days // 2)
        return Window(self.start, middle), Window(middle + _DAY, self.end)

    def __str__(self) -> str:
        return f"{self.start} to {self.end}" if self.start < self.end else self.key


def windows_between(first: date, last: date, size: str) -> list[Window]:
    windows: list[Window] = []
    while first <= last:
        windows.append(Window.around(first, size))
        first = windows[-1].end + _DAY
    return windows


def archive_day(moment: datetime | None = None) -> date:
    """The latest date that the API is sure to accept at this moment, or now."""
    return ((moment or datetime.now(UTC)).astimezone(UTC) - timedelta(hours=HOURS_BEHIND_UTC)).date()
