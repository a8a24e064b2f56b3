"""A study's database as it may be shared: its figures name no page and no search."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import duckdb

from audit_pipeline.publish.query import OWN_MEMORY, open_database
from audit_pipeline.raw.api.plan import NOT_PULLED
from audit_pipeline.raw.api.queries import AD_TYPES, ANY_TYPE, EVERYTHING
from audit_pipeline.skew.subclass_names import OCCUPATION_NAMES
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import SUBCLASSES
from audit_pipeline.tables.pulls import QUERY_KINDS

_TABLES = """
SELECT table_name, list(column_name) FROM duckdb_columns()
WHERE database_name = 'audit' AND schema_name = 'main' GROUP BY ALL
"""
_NAMING_NOTHING = "|".join(
    (*map(re.escape, (ANY_TYPE, *AD_TYPES.values())), *(rf"\({kind} query\)" for kind in QUERY_KINDS))
)

# A number stands for a search wherever it comes. They are shuffled, since alphabetical order would hint at the words.
_SEARCHES = """
CREATE TABLE memory.searches AS
WITH asked AS (
    SELECT search_terms AS terms, country || ': ' || search_terms AS variant FROM audit.api_slices
    WHERE search_terms <> $everything
), varied AS (
    SELECT variant AS terms, variant FROM audit.robustness
    WHERE variation = 'without_query' AND variant NOT IN (SELECT variant FROM asked)
          AND NOT regexp_full_match(variant, '[A-Z]{2}: (' || $harmless || ')')
)
SELECT DISTINCT terms, variant,
       'withheld terms ' || dense_rank() OVER (ORDER BY sha256(terms || $salt)) AS name,
       CASE WHEN variant = terms THEN name ELSE split_part(variant, ': ', 1) || ': ' || name END AS variant_name
FROM (FROM asked UNION FROM varied)
"""
_SALT = "SELECT coalesce(min(sha256(ad_id || source_sha256)), '') FROM ads"

_REPLACED = {
    "robustness": """
        CASE variation
            WHEN 'mode' THEN variant
            WHEN 'without_query'
                THEN coalesce((SELECT min(variant_name) FROM memory.searches WHERE variant = stored.variant), variant)
        END AS variant
    """,
    # A query's id is a short hash of its terms and pages, and a reason can quote the API's error about them.
    "api_slices": f"""
        coalesce((SELECT min(name) FROM memory.searches WHERE terms = stored.search_terms), search_terms)
            AS search_terms,
        list_transform(page_ids, lambda page: 'withheld') AS page_ids,
        dense_rank() OVER (ORDER BY query_id)::VARCHAR AS query_id,
        row_number() OVER (ORDER BY pull_id)::VARCHAR AS pull_id,
        CASE WHEN reason = '{NOT_PULLED}' THEN reason END AS reason
    """,
}


@contextmanager
def open_unnamed(study: Study) -> Iterator[duckdb.DuckDBPyConnection]:
    """Comparisons lack their rows on single advertisers, and searches have numbers. Tables of ads are as stored."""
    with open_database(study, OWN_MEMORY) as database:
        ((salt,),) = database.execute(_SALT).fetchall()
        database.execute(_SEARCHES, {"everything": EVERYTHING, "harmless": _NAMING_NOTHING, "salt": salt})
        database.execute("USE memory")
        for name, columns in database.execute(_TABLES).fetchall():
            replaced = f"REPLACE ({_REPLACED[name]})" if name in _REPLACED else ""
            kept = "level <> 'advertiser'" if {"level", "page_id"} <= set(columns) else "true"
            table = '"' + name.replace('"', '""') + '"'
            database.execute(f"CREATE VIEW {table} AS SELECT * {replaced} FROM audit.{table} AS stored WHERE {kept}")
        yield database


def numbered_topics(database: duckdb.DuckDBPyConnection, subclasses: Iterable[str]) -> dict[str, str]:
    """A number for each that is the user's own, and so may be an advertiser's name. They are shuffled too."""
    ((salt,),) = database.execute(_SALT).fetchall()
    topics = sorted(
        set(subclasses).difference(OCCUPATION_NAMES, *SUBCLASSES.values()), key=lambda name: sha256_json([name, salt])
    )
    return {name: f"withheld topic {number}" for number, name in enumerate(topics, 1)}
