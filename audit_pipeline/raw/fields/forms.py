"""A field's value as the API gives it, from the pieces and forms in which the website and its scrapers keep it."""

import html
import re
from typing import Any

from audit_pipeline.raw.fields.names import by_field_name
from audit_pipeline.raw.fields.paths import RANGES, TEXTS, Path
from audit_pipeline.raw.values.ids import META_LINK
from audit_pipeline.raw.values.literals import unpacked
from audit_pipeline.raw.values.single import NOT_A_VALUE, RANGE_KEYS, is_missing

_ROWS = ("demographic_distribution", "age_country_gender_reach_breakdown", "delivery_by_region", "target_locations")
_LABEL = re.compile(r"^started running on | · .*", re.IGNORECASE)


def is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip() in NOT_A_VALUE or value in ("[]", "{}")
    return not value if isinstance(value, list | dict) else is_missing(value)


def assembled(field: str, leaves: list[tuple[Path, Any]]) -> Any:
    """One value, from the columns that it was spread over."""
    for path, leaf in leaves:
        if not path and not is_empty(leaf):
            return leaf if field in TEXTS or field in ("page_name", "bylines") else unpacked(leaf)
    tree: dict[str, Any] = {}
    for path, leaf in leaves:
        if path and leaf is not None and str(leaf).strip():
            inner = tree
            for name in path[:-1]:
                inner = inner.setdefault(name, {}) if isinstance(inner.get(name, {}), dict) else {}
            inner[path[-1]] = leaf if field in TEXTS else unpacked(leaf)
    return _with_lists(tree) or None


def _with_lists(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    items = {key: _with_lists(item) for key, item in value.items()}
    if not all(key.isdecimal() and len(key) < 9 for key in items):
        return items
    return [items[key] for key in sorted(items, key=int) if not _is_padding(items[key])]


def _is_padding(item: Any) -> bool:
    """What fills the columns past the end of a short list."""
    return all(map(is_empty, item.values())) if isinstance(item, dict) else is_empty(item)


def in_api_form(field: str, value: Any) -> Any:
    """None for what only shares the field's name."""
    if field in TEXTS:
        return _texts(value)
    if field in RANGES and isinstance(value, dict):
        return value if by_field_name(value).keys() & RANGE_KEYS else None
    if field == "target_ages" and isinstance(value, dict):
        ends = by_field_name(value)
        return None if is_empty(ends.get("min")) else [ends[end] for end in ("min", "max") if ends.get(end)]
    if field in _ROWS and isinstance(value, dict):  # A lone row may be one of several, each on a line of its own.
        return None
    if field == "target_locations" and isinstance(value, list):
        return [{"name": place} if isinstance(place, str) else place for place in value]
    if field in ("categories", "languages", "publisher_platforms") and not isinstance(value, str):
        return value if isinstance(value, list) and all(isinstance(item, str | int) for item in value) else None
    if field == "ad_snapshot_url":  # A landing page's `?id=` is not the ad's.
        return value if META_LINK.search(str(value)) else None
    if field == "ad_delivery_start_time" and isinstance(value, str):
        return _LABEL.sub("", value)
    return value


def _texts(value: Any) -> list[Any]:
    """An ad's own words may look like a list or an object of anything else."""
    inner = unpacked(value)
    words = [_words(item) for item in (inner if isinstance(inner, list) else [inner])]
    is_wrapped = isinstance(inner, dict) and by_field_name(inner).keys() & {"text", "markup"}
    are_texts = all(isinstance(text, str | None) for text in words)
    if isinstance(value, str) and not is_wrapped and (isinstance(inner, dict) or not are_texts):
        return [value]
    return [text for text in words if not is_empty(text)]


def _words(value: Any) -> Any:
    """A body is text, {"text": ...} or, in older pages, {"markup": {"__html": ...}}."""
    if not isinstance(value, dict):
        return value
    parts = by_field_name(value)
    markup = next(iter(parts["markup"].values()), None) if isinstance(parts.get("markup"), dict) else None
    if isinstance(markup, str):
        return html.unescape(re.sub("<[^<>]*>", "", re.sub(r"<br ?/?>", "\n", markup)))
    return parts.get("text")
