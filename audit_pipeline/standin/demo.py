"""The stand-in as a study's API, for `adaudit demo` and any study that sets `stand_in`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

import polars as pl

from audit_pipeline.enrich.further_queries import category_checks
from audit_pipeline.raw.api.access import Access, environment_access
from audit_pipeline.raw.api.queries import Query
from audit_pipeline.raw.api.settings import CollectSettings
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.standin.archive import Ad, declared_category, reached_countries
from audit_pipeline.standin.faults import Faults
from audit_pipeline.standin.server import serving
from audit_pipeline.standin.service import StandIn
from audit_pipeline.synthetic.generator import generate_ads
from audit_pipeline.tables.common import AUDITED_CLASSES

BACKFILL = Window(date(2023, 10, 1), date(2023, 12, 31))
"""The quarter before the demo's ads, which the demo leaves for a first backfill to pull."""


@contextmanager
def study_access(settings: CollectSettings) -> Iterator[Access]:
    """The API that these settings name. The user's token is never sent to the stand-in."""
    if settings.stand_in is None:
        yield environment_access()
    else:
        faults = Faults(next_url="https://stand-in.example")  # Without the port in it, a page is the same each time.
        ads = generate_ads(settings.stand_in, with_cases=True)
        with serving(StandIn([*ads, *_earlier_ads(ads)], faults, forgets=False)) as stand_in:
            yield Access(stand_in.url, "stand-in-token")


def _earlier_ads(ads: list[Ad]) -> list[Ad]:
    """Some of the ads once more, as if they had also run on one day of the window that is left for a backfill."""
    days = dict.fromkeys(("ad_creation_time", "ad_delivery_start_time", "ad_delivery_stop_time"), str(BACKFILL.end))
    return [ad | days | {"id": f"{ad['id']}-earlier"} for ad in ads[::20]]


def demo_section(seed: int, ads: list[Ad]) -> dict[str, Any]:
    starts = [date.fromisoformat(ad["ad_delivery_start_time"][:10]) for ad in ads]
    return {
        "stand_in": seed,
        "countries": sorted(set().union(*map(reached_countries, ads))),
        "start": BACKFILL.start,
        "end": max(starts),
        "partition": "quarter",
        "terms": ["hiring"],
        "categories": list(AUDITED_CLASSES),
        "control_terms": ["*"],
        "calls_per_hour": 100_000,
    }


def demo_category_checks(ads: list[Ad]) -> list[Query]:
    """By the planted labels, which spares the demo a second build."""
    undeclared = [
        (ad["page_id"], ad["planted_label"], country)
        for ad in ads
        if declared_category(ad) is None
        for country in reached_countries(ad)
    ]
    return category_checks(
        pl.DataFrame(undeclared, dict.fromkeys(("page_id", "label", "country"), pl.String), orient="row")
    )
