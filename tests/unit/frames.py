"""Snapshots straight from records, without a study."""

from types import SimpleNamespace

import polars as pl

from audit_pipeline.snapshots import ads, audience, observations
from audit_pipeline.storage.files import sha256_bytes
from audit_pipeline.tables import snapshots
from audit_pipeline.tables.raw import SOURCES
from tests.records import as_page
from tests.support import parse


def snapshot(*pages, country=None, requested_at=()):
    files = {sha256_bytes(as_page(page)): as_page(page) for page in pages}
    records = pl.concat(parse(data, sha256=sha256) for sha256, data in files.items()).lazy()
    times = dict(zip(files, requested_at, strict=False))
    rows = [
        {"source_sha256": key, "country": country, "is_synthetic": False, "requested_at": times.get(key)}
        for key in files
    ]
    sources = pl.DataFrame(rows, schema=SOURCES.schema)
    seen = observations.rank_observations(records, sources)
    return SimpleNamespace(
        ads=snapshots.ADS.arrange(ads.build_ads(records, seen, sources)),
        demographics=snapshots.AD_DEMOGRAPHICS.arrange(audience.build_demographics(records, seen, sources)),
        targeting=snapshots.AD_TARGETING.arrange(audience.build_targeting(records, seen)),
        locations=snapshots.AD_TARGET_LOCATIONS.arrange(audience.build_target_locations(records, seen)),
    )
