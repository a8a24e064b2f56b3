"""Lets a page read a study one platform at a time, so that none of its figures pools two."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from audit_pipeline.tables.common import AUDITED_CLASSES, META

_PLATFORMS = f"""
SELECT platform FROM class_skew GROUP BY platform
ORDER BY platform IN (SELECT platform FROM findings) DESC, sum(ads) FILTER (label IN {AUDITED_CLASSES}) DESC, platform
"""
_TABLES = """
SELECT table_name, bool_or(column_name = 'platform') FROM duckdb_columns()
WHERE database_name = current_database() AND column_name IN ('platform', 'ad_id') AND table_name <> 'rejected_records'
GROUP BY ALL
"""


def platforms_of(database: duckdb.DuckDBPyConnection) -> list[str]:
    """Those with most to report first. A study with no ads is taken as Meta's."""
    return [platform for (platform,) in database.execute(_PLATFORMS).fetchall()] or [META]


def platform_of_page(database: duckdb.DuckDBPyConnection, page_id: str) -> str:
    return str(database.execute("SELECT min(platform) FROM ads WHERE page_id = ?", [page_id]).fetchall()[0][0] or META)


@contextmanager
def only_platform(database: duckdb.DuckDBPyConnection, platform: str) -> Iterator[None]:
    """Within this, each table of ads or of figures is hidden behind a view of that platform's rows."""
    views = _views(database, platform) if platforms_of(database)[1:] else {}
    for name, rows in views.items():
        database.execute(f'CREATE TEMP VIEW "{name}" AS {rows}')
    try:
        yield
    finally:
        for name in views:
            database.execute(f'DROP VIEW temp."{name}"')


def _views(database: duckdb.DuckDBPyConnection, platform: str) -> dict[str, str]:
    ((stored,),) = database.execute("SELECT current_database()").fetchall()
    is_own = f"platform = {duckdb.ConstantExpression(platform)}"
    of_own_ads = f'ad_id IN (SELECT ad_id FROM "{stored}".ads WHERE {is_own})'
    kept = {name: is_own if has_platform else of_own_ads for name, has_platform in database.execute(_TABLES).fetchall()}
    kept["sources"] = f'source_sha256 IN (SELECT source_sha256 FROM "{stored}".observations WHERE {of_own_ads})'
    columns = "*" if stored == "memory" else "*, rowid"  # `open_unnamed` gives views, which have no `rowid`.
    return {name: f'SELECT {columns} FROM "{stored}"."{name}" WHERE {where}' for name, where in kept.items()}


def each_platform(database: duckdb.DuckDBPyConnection) -> Iterator[str]:
    """Until the next is asked for, the database shows only the platform that was given."""
    for platform in platforms_of(database):
        with only_platform(database, platform):
            yield platform


def anchor(name: str, platform: str) -> str:
    """The id of a part that a page has once for each platform."""
    return name if platform == META else f"{name}-{platform}"
