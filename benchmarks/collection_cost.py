"""What a large collection costs, how well that is foretold, and how good the sampled control is.

The real client calls the stand-in over loopback, on a simulated clock. The ads are synthetic, have only ids and dates,
and never come in a random order. Pages are stored but not parsed, and nothing is built.

usage, from the project's root: python -m benchmarks.collection_cost [estimate] [calls] [control]
"""

import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any
from unittest import mock

import numpy as np
import polars as pl

from audit_pipeline.raw.api.access import Access
from audit_pipeline.raw.api.budget import Clock
from audit_pipeline.raw.api.estimate import estimate_costs
from audit_pipeline.raw.api.paging import ENDS_BELIEVED
from audit_pipeline.raw.api.pulling import Puller, open_puller
from audit_pipeline.raw.api.rounds import visits
from audit_pipeline.raw.api.sampling import draw
from audit_pipeline.raw.api.settings import CollectSettings, checked_settings
from audit_pipeline.raw.api.template import starter_section
from audit_pipeline.raw.api.windows import Window, archive_day
from audit_pipeline.skew.estimates import Measured, clustered
from audit_pipeline.standin.server import serving
from audit_pipeline.standin.service import StandIn
from audit_pipeline.storage.study import Study
from audit_pipeline.synthetic.studies import modelled_pool, women
from tests.collecting import Waits

ADS_A_WEEK = 20_000
ORDERS = ("newest first", "most women first", "largest advertiser first")
CAP = 5
DRAWS = 1000

_DAYS = 480
_FIRST_DAY = archive_day() - timedelta(days=_DAYS - 1)
_DATES = [str(_FIRST_DAY + timedelta(days=day)) for day in range(_DAYS + 91)]
_POOL = [women(ads) for ads in modelled_pool(advertisers=4000).advertisers]
_OWNERS = np.repeat(np.arange(len(_POOL)), [len(ads) for ads in _POOL])
_WOMEN = np.concatenate(_POOL)


class Market:
    """One query's ads, in the order in which they are served. Each is a copy of an ad of the modelled advertisers."""

    def __init__(self, seed: int, order: str, ads_a_week: float = ADS_A_WEEK, is_steady: bool = True) -> None:
        rng, days = np.random.default_rng(seed), np.arange(_DAYS)
        median_days, level = 5.0, np.ones(_DAYS)
        if not is_steady:
            median_days = rng.uniform(2, 20)
            season = rng.uniform(0, 0.6) * np.sin(2 * np.pi * (days / 365 + rng.random()))
            level = np.exp(season + rng.normal(0, 0.5) * (days / 365) + rng.normal(0, 0.25, _DAYS).repeat(7)[:_DAYS])
            level *= np.where((days + _FIRST_DAY.weekday()) % 7 < 5, 1, rng.uniform(0.2, 1))

        def lengths(count: int) -> Any:
            return np.ceil(rng.lognormal(np.log(median_days), 1, count)).clip(1, 90).astype(int)

        start = days.repeat(rng.poisson(level / level.mean() * ads_a_week / (lengths(10_000).mean() + 6)))
        model = rng.integers(len(_OWNERS), size=len(start))
        sizes = np.bincount(_OWNERS)[_OWNERS[model]]
        ranked = np.argsort(-(start, _WOMEN[model], sizes)[ORDERS.index(order)], kind="stable")
        self.start, self.owner, self.women = start[ranked], _OWNERS[model][ranked], _WOMEN[model][ranked]
        self.stop = self.start + lengths(len(start)) - 1
        self._running: dict[Window, Any] = {}

    def running(self, window: Window) -> Any:
        if window not in self._running:
            first, last = ((day - _FIRST_DAY).days for day in (window.start, window.end))
            self._running[window] = np.flatnonzero((self.start <= last) & (self.stop >= first))
        return self._running[window]


@dataclass
class Found:
    """A list of ads that makes each only when it is read."""

    market: Market
    places: Any

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, at: int | slice) -> Any:
        market, place = self.market, self.places[at]
        if isinstance(at, slice):
            return Found(market, place)
        return {
            "id": str(10**9 - place),
            "page_id": page_id(market.owner[place]),
            "ad_delivery_start_time": _DATES[market.start[place]],
            "ad_delivery_stop_time": _DATES[market.stop[place]],
        }


def page_id(owner: int) -> str:
    return str(1000 + owner)


@contextmanager
def pulling(settings: CollectSettings, market: Market, control: Market | None = None) -> Iterator[Puller]:
    control_terms = {query.search_terms for query in settings.queries if query.kind == "control"}

    class Archive(StandIn):
        def find(self, asked: dict[str, str], today: date) -> Any:
            own = control if control and asked["search_terms"] in control_terms else market
            places = own.running(Window(*(date.fromisoformat(asked[f"ad_delivery_date_{e}"]) for e in ("min", "max"))))
            if pages := json.loads(asked.get("search_page_ids", "[]")):
                places = places[np.isin(own.owner[places], [int(page) - int(page_id(0)) for page in pages])]
            return Found(own, places)

    waits = Waits(time.time())
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Archive([], now=waits.now, order=lambda ad: ad["id"].zfill(10))) as api,
        mock.patch("audit_pipeline.raw.api.slice_pull.parse_once", lambda *_: None),
    ):
        study, clock = Study.at(folder).create(), Clock(waits.now, waits.sleep)
        with open_puller(study, settings, Access(api.url, "stand-in-token"), lambda _: None, "run", clock) as puller:
            yield puller


def estimate() -> None:
    """A search's true cost is counted from its pages over a year. A control's is paid, over four weeks."""
    for kind, cases, weeks in (("terms", 90, 52), ("control_terms", 21, 4)):
        held, spent, widths = 0, [], []
        for seed in range(100, 100 + cases):
            size = ADS_A_WEEK * np.random.default_rng([seed, weeks]).lognormal(0, 0.4)
            market = Market(seed, ORDERS[seed % len(ORDERS)], size, is_steady=False)
            settings = checked_settings({"countries": ["FR"], kind: ["word"]})
            windows = settings.windows()[-weeks - 1 : -1]
            with pulling(settings, market) as puller:
                (cost,) = estimate_costs(puller.client, puller.plan().windows_left(windows))
                spent.append(puller.client.calls)
                if kind == "terms":
                    true = sum(-(-len(market.running(week)) // settings.page_size) + ENDS_BELIEVED for week in windows)
                else:
                    true = sum(attempt.calls for week in windows for attempt in puller.pull_window(week))
            if cost.most_calls is not None:  # A range with no upper end counts as a miss.
                held += cost.least_calls <= true <= cost.most_calls
                widths.append(cost.most_calls / cost.least_calls)
        print(
            f"{kind}: the range held the cost in {held} of {cases} cases; {cases - len(widths)} had no upper end. Its "
            f"top was {np.median(widths):.1f} times its bottom, and it took {np.mean(spent):.1f} calls."
        )


def calls() -> None:
    settings = checked_settings(starter_section({"countries": ["FR", "DE"]}))
    market, windows = Market(0, ORDERS[1]), settings.windows()
    build = mock.Mock(side_effect=InterruptedError)
    with pulling(settings, market) as puller:
        with suppress(InterruptedError):
            for visit in visits(puller.study, settings, windows, build=build):
                puller.pull_window(visit.window, **visit.options)
        made = puller.plan().attempts
        print(
            f"The first build came after {puller.client.calls} calls, which reached {len({a.query for a in made})} of "
            f"{len(settings.queries)} queries and {len({a.window for a in made})} of {len(windows)} windows."
        )
    with pulling(settings, market) as puller:
        spent: Counter[bool] = Counter()
        for attempt in puller.pull_window(week := windows[-10]):
            spent[attempt.query.kind == "control"] += attempt.calls
    print(
        f"A week of {len(market.running(week)):,} ads for each query took {spent.total():,} calls, of which the "
        f"control took {spent[True]}: {spent[True] / spent.total():.1%}."
    )
    controls = sum(query.kind == "control" for query in settings.queries)
    alone = checked_settings({"countries": ["FR"], "control_terms": ["word"]})
    with pulling(alone, Market(0, ORDERS[1], 10 * ADS_A_WEEK)) as puller:
        larger = controls * puller.pull_window(week)[0].calls
    print(f"With ten times as many ads, the control would take {larger}: {larger / (larger + spent[False]):.1%}.")


def control() -> None:
    """The client makes one draw. The others repeat it with other seeds, from the same list of advertisers."""
    settings = checked_settings({"countries": ["FR"], "control_terms": ["word"]})
    market, week, rng = Market(0, ORDERS[1]), settings.windows()[-10], np.random.default_rng(0)
    owners, shares = market.owner[market.running(week)], market.women[market.running(week)]
    pages = {page_id(owner): owner for owner in np.unique(owners)}
    with pulling(settings, market) as puller:
        (attempt,) = puller.pull_window(week)
    size = settings.control_advertisers
    asked = {page for stored in attempt.pages for page in stored.page_ids}
    assert (attempt.status, attempt.sample_rate) == ("sampled", draw(pages, size)[1])
    assert asked <= set(draw(pages, size)[0])

    def measured(samples: list[Any]) -> Measured:
        places = np.concatenate(samples)
        sets = np.arange(len(samples)).repeat([len(sample) for sample in samples])
        rows = pl.DataFrame({"set": sets, "advertiser": owners[places]}).with_columns(ads=1)
        return clustered(rows, ["set"]).estimate(shares[places, None], CAP).interval()

    def ads_of(chosen: Any) -> Any:
        return np.flatnonzero(np.isin(owners, chosen))

    drawn = [ads_of([pages[page] for page in draw(pages, size, str(seed))[0]]) for seed in range(DRAWS)]
    whole = measured([np.arange(len(owners))]).value.item()
    print(f"The whole control has {len(owners):,} ads of {len(pages):,} advertisers, and is {whole:.1%} women.")
    print(f"A draw has {size} advertisers and on average {np.mean([len(ads) for ads in drawn]):,.0f} ads.")
    counted = [np.bincount(owners[ads]).clip(max=CAP).sum() for ads in drawn]
    samples = {
        "The sampled control": drawn,
        "As many advertisers at random": [ads_of(rng.choice(list(pages.values()), size, False)) for _ in drawn],
        "As many ads at random as it counts": [rng.choice(len(owners), count, False) for count in counted],
        "As many ads at random as it holds": [rng.choice(len(owners), len(ads), False) for ads in drawn],
        "As many ads from the first pages": [np.arange(len(ads)) for ads in drawn],
    }
    for name, sample in samples.items():
        found = measured(sample)
        covered, width = np.mean((found.low <= whole) & (whole <= found.high)), np.mean(found.high - found.low)
        print(f"{name}: covers that in {covered:.1%} of {DRAWS:,} draws, and is {100 * width:.1f} points wide.")


if __name__ == "__main__":
    for part in (estimate, calls, control):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
