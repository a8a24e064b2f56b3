"""The data dictionary, derived from the table declarations."""

from collections.abc import Iterable, Sequence

import polars as pl

from audit_pipeline.tables.publish import DATA_DICTIONARY
from audit_pipeline.tables.schema import Table


def data_dictionary(tables: Iterable[Table]) -> pl.DataFrame:
    rows = [
        (table.name, number, column.name, column.sql_type, column.description, column.paper)
        for table in tables
        for number, column in enumerate(table.columns, 1)
    ]
    return pl.DataFrame(rows, schema=DATA_DICTIONARY.schema, orient="row")


def as_markdown(tables: Sequence[Table]) -> str:
    """The manual's page. A column that an earlier table has described is only named."""
    paper: dict[str, list[str]] = {}
    for table in tables:
        for column in table.columns:
            if column.paper:
                paper.setdefault(column.paper, []).append(f"`{table.name}.{column.name}`")
    lines = [
        "# Data dictionary",
        "",
        "The tables of `audit.duckdb`. `make docs` writes this page, and the table `data_dictionary` holds the same.",
        "Ids are text. Shares run from 0 to 1. Times are UTC. Unknown is NULL, never 0.",
        "",
        "## The variables of Kingsley et al. 2020",
        "",
        "| Theirs | Ours |",
        "|---|---|",
        *(f"| {variable} | {', '.join(columns)} |" for variable, columns in paper.items()),
    ]
    described: set[tuple[str, str]] = set()
    for table in tables:
        lines += ["", f"## `{table.name}`", "", f"{table.description} Key: `{'`, `'.join(table.key)}`."]
        repeated = [column for column in table.columns if (column.name, column.description) in described]
        if new := [column for column in table.columns if column not in repeated]:
            lines += ["", "| Column | Type | Meaning |", "|---|---|---|"]
            lines += [f"| `{column.name}` | {column.sql_type} | {column.description} |" for column in new]
        if repeated:
            lines += ["", f"As above: {', '.join(f'`{column.name}`' for column in repeated)}."]
        described.update((column.name, column.description) for column in new)
    return "\n".join([*lines, ""])
