"""The key of a CSV row. It starts with a word, so that no spreadsheet takes it for a number or a date."""

import re

HASH_LENGTH = 16

_KEY = re.compile(rf"text-([0-9a-f]{{{HASH_LENGTH}}})(?:-sample-([0-9a-f]+))?")


def row_key(text_sha256: str, sample_id: str | None) -> str:
    return f"text-{text_sha256[:HASH_LENGTH]}" + (f"-sample-{sample_id}" if sample_id else "")


def parse_key(key: str) -> tuple[str, str | None] | None:
    """The start of the text's hash and the sample's id, or None if this is not a key."""
    match = _KEY.fullmatch(key.lower())
    return (match[1], match[2]) if match else None
