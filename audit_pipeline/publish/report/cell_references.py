"""Figures on a page name the cell of the database that they print, so that the gate can read them back."""

import html
import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import duckdb
from markupsafe import Markup, escape

from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.tables.schema import Table
from audit_pipeline.wording import percent

_MARKED = re.compile(r'<span data-figure="(\w+)\.(\w+)" data-style="(\w+)" data-key="([^"]*)">([^<]*)</span>')


def _signed(number: float, form: str) -> str:
    text = format(number, f"+{form}")
    return text[1:] if float(text) == 0 else text.replace("-", "−")


def _chance(chance: float) -> str:
    return "<0.001" if chance < 0.001 else ">0.999" if chance > 0.999 else f"{chance:.3f}"


STYLES: dict[str, Callable[[Any], str]] = {
    "count": lambda number: f"{round(number):,}".replace("-", "−"),
    "percent": percent,
    "points": lambda gap: _signed(100 * gap, ".1f"),
    "ratio": lambda ratio: f"{ratio:.2f}".replace("-", "−").replace("inf", "∞"),
    "p": _chance,
    "rough": lambda number: f"{float(f'{number:.2g}'):,.0f}",
}
_STYLE_OF_KIND = {"integer": "count", "share": "percent", "number": "ratio"}


class Cells(dict[str, Any]):
    """A row that knows its table."""

    def __init__(self, table: Table, values: dict[str, Any]) -> None:
        super().__init__(values)
        self._table = table

    def figure(self, column: str, style: str | None = None) -> Markup:
        table = self._table
        style = style or _STYLE_OF_KIND[table.columns[table.names.index(column)].kind]
        marks = f'data-figure="{table.name}.{column}" data-style="{style}" data-key="{self._key}"'
        return Markup(f"<span {marks}>{escape(styled(self[column], style))}</span>")

    @cached_property
    def _key(self) -> Markup:
        return escape(key_text(self[name] for name in self._table.key))


def read_cells(database: duckdb.DuckDBPyConnection, table: Table, where: str = "true", *values: Any) -> list[Cells]:
    """The table's rows that meet a condition, in the order of its key."""
    query = f'FROM "{table.name}" WHERE {where} ORDER BY {", ".join(f"{table.name}.{name}" for name in table.key)}'
    return [Cells(table, row) for row in fetch_dicts(database, query, values)]


def styled(value: Any, style: str) -> str:
    return "–" if value is None else STYLES[style](value)


def key_text(key: Iterable[Any]) -> str:
    return json.dumps(list(key), default=str, separators=(",", ":"))


def marked_figures(page: str) -> list[tuple[str, ...]]:
    """The table, column, style, key and text of each figure on a page."""
    return [tuple(map(html.unescape, found)) for found in _MARKED.findall(page)]
