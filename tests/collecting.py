"""A stand-in with recent ads, and ways to pull from it."""

import math
import random
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta

from audit_pipeline.raw.api.access import Access
from audit_pipeline.raw.api.attempts import read_attempts
from audit_pipeline.raw.api.budget import Clock
from audit_pipeline.raw.api.pulling import open_puller
from audit_pipeline.raw.api.settings import checked_settings
from audit_pipeline.raw.api.template import write_section
from audit_pipeline.raw.api.windows import Window, archive_day
from audit_pipeline.raw.store import read_raw
from audit_pipeline.standin.archive import search
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.synthetic.generator import generate_ads
from tests.records import TOKEN

WEEK = Window(date(2026, 3, 2), date(2026, 3, 8))
A_MONTH_LATER = datetime(2026, 4, 8, 12, tzinfo=UTC)


@dataclass
class Waits:
    """A clock that a wait moves on at once."""

    time: float = A_MONTH_LATER.timestamp()
    slept: list = field(default_factory=list)
    announced: list = field(default_factory=list)

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.slept.append(seconds)
        self.time += seconds


def ads_starting(first, last, advertisers=2, seed=0, longest_days=20):
    """Generated ads, moved so that each starts between these days."""
    rng, ads = random.Random(seed), generate_ads(seed, advertisers)
    for ad in ads:
        start = first + timedelta(days=rng.randrange((last - first).days + 1))
        stop = start + timedelta(days=rng.randrange(longest_days))
        ad.update(ad_creation_time=str(start), ad_delivery_start_time=str(start), ad_delivery_stop_time=str(stop))
    return ads


def last_weeks(count):
    """The week under way is the last."""
    return [Window.around(archive_day() - timedelta(weeks=back), "week") for back in reversed(range(count))]


def section(**changes):
    return {"countries": ["IE"], "start": WEEK.start, "terms": ["*"], "calls_per_hour": 100_000} | changes


def configure(study, **changes):
    return write_section(study.create(), section(**changes))


def environment(stand_in):
    return {"META_ACCESS_TOKEN": TOKEN, "ADAUDIT_API_URL": stand_in.url}


@contextmanager
def puller_for(study, stand_in, waits, token=TOKEN, **changes):
    settings = checked_settings(section(**{"page_size": 20} | changes))
    stand_in.now = waits.now
    clock, access = Clock(waits.now, waits.sleep), Access(stand_in.url, token)
    with open_puller(study.create(), settings, access, waits.announced.append, "run", clock) as puller:
        yield puller


def pull(study, stand_in, waits, window=WEEK, token=TOKEN, again=False, max_calls=None, **changes):
    with puller_for(study, stand_in, waits, token, **changes) as puller:
        return puller.pull_window(window, again=again, max_calls=max_calls)


def attempts(study):
    return read_attempts(read_ledger(study))


def least_calls(stand_in, settings, windows):
    """Each page of ads, and twice the empty page that ends a slice."""
    today = archive_day()
    spans = [replace(window, end=min(window.end, today)) for window in windows]
    dated = [{"ad_delivery_date_min": str(span.start), "ad_delivery_date_max": str(span.end)} for span in spans]
    found = (
        search(stand_in.ads, query.parameters | dates, today, True) for dates in dated for query in settings.queries
    )
    return sum(math.ceil(len(ads) / settings.page_size) + 2 for ads in found)


def files_with_token(study, token=TOKEN):
    """Dagster's run history and logs are among the files. The raw store is unpacked first."""
    files = [path for path in study.root.rglob("*") if path.is_file()]
    contents = {path: read_raw(study, path.stem) if path.suffix == ".zst" else path.read_bytes() for path in files}
    return [path for path, data in contents.items() if token.encode() in data]
