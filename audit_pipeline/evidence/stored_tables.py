"""Reads the tables of a database that may be a stranger's."""

from dataclasses import dataclass

import duckdb
import polars as pl

from audit_pipeline.errors import AuditError

# In full, since the database could define a macro of the same name.
_TABLES = "SELECT table_name FROM system.main.duckdb_tables() WHERE database_name = 'audit' AND schema_name = 'main'"
_OTHER_OBJECTS = """
    SELECT view_name FROM system.main.duckdb_views() WHERE database_name = 'audit' UNION ALL
    SELECT function_name FROM system.main.duckdb_functions() WHERE database_name = 'audit' UNION ALL
    SELECT table_name FROM system.main.duckdb_tables() WHERE database_name = 'audit' AND schema_name <> 'main'
"""


@dataclass(frozen=True)
class StoredTables:
    database: duckdb.DuckDBPyConnection

    def __post_init__(self) -> None:
        self.database.execute("USE memory")

    def names(self) -> list[str]:
        return [name for (name,) in self.database.execute(_TABLES).fetchall()]

    def other_objects(self) -> list[str]:
        """Views and macros. A build makes none, and one could change what a query seems to say."""
        return [name for (name,) in self.database.execute(_OTHER_OBJECTS).fetchall()]

    def read(self, name: str, most_rows: int) -> pl.DataFrame:
        try:
            return pl.DataFrame(self.database.sql(f'FROM audit.main."{name}" LIMIT {most_rows}').pl())
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            raise AuditError(f"The table {name} cannot be read: {str(error).splitlines()[0]}") from None
