"""Queries on large studies finish under DuckDB's memory limit, or with the least more that they need."""

import duckdb
import pytest

from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage import sql
from audit_pipeline.storage.sql import literal, run_sql

ONE_LONG_LIST = "SELECT len(list(number)), current_setting('memory_limit') FROM range(3_000_000) AS numbers (number)"
SYNTHETIC_AUDIENCES = """
SELECT
    'meta' AS platform, 'other' AS label, 'CZ' AS country, (number % 100)::VARCHAR AS page_id, 'query' AS control_kind,
    false AS is_doubtful, true AS is_large_enough, TIMESTAMP '2024-01-01' AS started_at, NULL::TIMESTAMP AS stopped_at,
    0.5 AS female_share, 0.25 AS age_45_plus_share, 0.0 AS unknown_share
FROM range(1_000_000) AS numbers (number)
"""


def test_a_query_that_cannot_spill_gets_more_memory_and_the_next_does_not(monkeypatch):
    monkeypatch.setattr(sql, "MEMORY_LIMITS", ("16MiB", "256MiB", "512MiB"))
    assert run_sql(ONE_LONG_LIST).row(0) == (3_000_000, "256.0 MiB")
    assert run_sql("SELECT current_setting('memory_limit')").item() == "16.0 MiB"


def test_a_query_that_fits_no_limit_fails(monkeypatch):
    monkeypatch.setattr(sql, "MEMORY_LIMITS", ("8MiB", "16MiB"))
    with pytest.raises(duckdb.OutOfMemoryException):
        run_sql(ONE_LONG_LIST)


def test_trends_do_not_hold_every_ad_in_memory(monkeypatch, tmp_path):
    audiences = tmp_path / "audiences.parquet"
    duckdb.execute(f"COPY ({SYNTHETIC_AUDIENCES}) TO {literal(str(audiences))}")
    monkeypatch.setattr(sql, "MEMORY_LIMITS", ("64MiB",))
    sums = advertiser_sums(SQL / "trends.sql", ad_audiences=[audiences])
    assert sums.select("period", "ads", "female_share").rows() == [("month", 10_000, 5000.0)] * 100
