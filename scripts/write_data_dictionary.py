"""Writes docs/data-dictionary.md from the table declarations."""

from pathlib import Path

from audit_pipeline.assets.graph import DATABASE_TABLES
from audit_pipeline.publish.dictionary import as_markdown

target = Path(__file__).parents[1] / "docs" / "data-dictionary.md"
target.write_text(as_markdown(DATABASE_TABLES), encoding="utf-8")
