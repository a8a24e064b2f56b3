"""The fast path through JSON that is spelled as Meta spells it: one typed pass over all of its ads.

Anything else raises OtherSpellingError, and the general reader starts the file again. Both give the same rows.
"""

import re
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from audit_pipeline.raw.audience.fast_path import LISTS, Typed
from audit_pipeline.raw.containers.content import Content, chunks_of, start_of
from audit_pipeline.raw.fields.names import READ_FIELDS
from audit_pipeline.raw.formats.meta.dialects import is_from_mongo
from audit_pipeline.raw.formats.meta.json_export import page_query
from audit_pipeline.raw.readers.export import Query
from audit_pipeline.raw.readers.observation import Batch, read_observations
from audit_pipeline.raw.values.literals import decoded

_NULL = msgspec.Raw(b"null")
_SELDOM_READ = {
    "_id": str | None,
    "ad_snapshot_url": str | None,
    "br_total_reach": int | None,
    "total_reach_by_location": list[dict[str, str | int]] | None,
}
"""Their types keep them shallow. Any other field is held to the limit on nesting as it is decoded."""
_NEVER_READ = _SELDOM_READ.keys() - READ_FIELDS
_FIELDS = {
    **dict.fromkeys(READ_FIELDS, (msgspec.Raw, _NULL)),
    **{key: (kind, ()) for key, kind in LISTS.items()},
    **{key: (kind, None) for key, kind in _SELDOM_READ.items()},
}
KEYS = sorted(_FIELDS)
_Ad: Any = msgspec.defstruct("_Ad", [(key, *_FIELDS[key]) for key in KEYS], forbid_unknown_fields=True, gc=False)
_Page: Any = msgspec.defstruct(
    "_Page", [("data", list[_Ad]), ("paging", msgspec.Raw, _NULL)], forbid_unknown_fields=True
)
_DECODERS = {
    format: msgspec.json.Decoder(kind, strict=False)
    for format, kind in {"api_page": _Page, "json_array": list[_Ad], "json_lines": _Ad}.items()
}
_OPENINGS = {
    "api_page": re.compile(rb'\s*\{\s*"(?:data|paging)"'),
    "json_array": re.compile(rb"\s*\[\s*\{"),
    "json_lines": re.compile(rb'\{"[^\r\n]*\}\r?\n\{"'),
}
_LARGEST_DOCUMENT = 32 * 2**20
"""Past this, the general reader's way of keeping ads as bytes saves more memory than time is lost."""


class OtherSpellingError(Exception):
    """Something that only the general reader understands."""


class _TypedBatch(Batch):
    def __init__(self, ads: list[Any], places: list[str], query: Query) -> None:
        self.ads = ads
        self.rows = [{"id": ad.id, "_id": ad._id, "ad_snapshot_url": ad.ad_snapshot_url} for ad in ads]
        self.reasons = [None] * len(ads)
        self.places, self.queries, self.platform, self.tabled = places, [query] * len(ads), None, {}

    def written(self, name: str) -> Sequence[bytes]:
        return list(map(bytes, map(attrgetter(name), self.ads)))

    def typed(self, name: str) -> Typed:
        return list(map(attrgetter(name), self.ads))

    def field(self, row: int, name: str) -> bytes:
        return msgspec.json.encode(getattr(self.ads[row], name))


def fast_format(data: Content) -> str | None:
    start = start_of(data)
    format = next((format for format, opening in _OPENINGS.items() if opening.match(start)), None)
    is_small = isinstance(data, bytes) and len(data) <= _LARGEST_DOCUMENT
    return format if (format == "json_lines" or is_small) and not is_from_mongo(start) else None


def fast_batches(
    data: Content, format: str, date_order: str | None, unread: dict[str, None]
) -> Iterator[dict[str, Any]]:
    """Each chunk's records as columns."""
    done = 0
    for chunk in chunks_of(data):
        ads, query = _decode(chunk, format)
        unread.update({key: None for key in _NEVER_READ if any(getattr(ad, key) not in (None, []) for ad in ads)})
        unit = "line" if format == "json_lines" else "record"
        places = [f"{unit} {number}" for number in range(done + 1, done + len(ads) + 1)]
        columns = read_observations(_TypedBatch(ads, places, query), date_order)
        # Whether a file with no dates or audiences holds ads at all is for the general reader to say.
        if not done and not (columns["started_at"][0] or ads[0].age_country_gender_reach_breakdown):
            raise OtherSpellingError
        done += len(ads)
        yield columns


def _decode(chunk: bytes, format: str) -> tuple[list[Any], Query]:
    decode = _DECODERS[format].decode
    try:
        found: Any = list(map(decode, chunk.splitlines())) if format == "json_lines" else decode(chunk)
    except msgspec.DecodeError:
        raise OtherSpellingError from None
    ads, query = (found.data, page_query(decoded(found.paging))) if format == "api_page" else (found, Query())
    if not ads:
        raise OtherSpellingError
    return ads, query
