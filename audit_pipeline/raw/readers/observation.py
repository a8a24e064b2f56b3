"""A batch of records as columns of observations."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from audit_pipeline.raw.audience import fast_path
from audit_pipeline.raw.audience.cells import read_cells, read_regions
from audit_pipeline.raw.audience.fast_path import COUNTS, REGIONS, SHARES
from audit_pipeline.raw.audience.groups import Audience, Unit, listed_counts, listed_shares
from audit_pipeline.raw.fields.names import by_field_name, field_name
from audit_pipeline.raw.limits import LONGEST_CELL
from audit_pipeline.raw.readers.export import Record
from audit_pipeline.raw.values import ids, single, targeting
from audit_pipeline.raw.values.creative import own_words
from audit_pipeline.raw.values.dates import moment
from audit_pipeline.raw.values.literals import Written, decoded
from audit_pipeline.raw.values.single import RecordError

_NO_PAIR = (None, None)
_LONGEST_CACHED = 4000


def _read(written: bytes | str, reader: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    if len(written) > LONGEST_CELL:
        raise RecordError(f"it is {len(written):,} long, and the limit is {LONGEST_CELL:,}")
    return reader(decoded(written), *arguments)


_cached_read = lru_cache(maxsize=2**15)(_read)


class Batch:
    """Reads one field at a time, and keeps the first fault of each record."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.rows: list[Mapping[str, Written]] = [record.fields for record in records]
        self.names = set().union(*self.rows)
        if any(field_name(name) != name for name in self.names):
            self.rows = [by_field_name(row) for row in self.rows]
            self.names = {field_name(name) for name in self.names}
        self.reasons = [record.fault for record in records]
        self.places = [record.place for record in records]
        self.queries = [record.query for record in records]
        self.platform = records[0].platform
        self.tabled = {row: record.audience for row, record in enumerate(records) if record.audience}

    def reject(self, row: int, reason: str) -> None:
        self.reasons[row] = self.reasons[row] or reason

    def written(self, name: str) -> Sequence[bytes | str | None]:
        if name not in self.names:
            return [None] * len(self.rows)
        written = [row.get(name) for row in self.rows]
        return [value if value is None or isinstance(value, str) else bytes(value) for value in written]

    def typed(self, name: str) -> fast_path.Typed:
        return [fast_path.typed_rows(name, row.get(name)) for row in self.rows]

    def field(self, row: int, name: str) -> Written | None:
        return self.rows[row].get(name)

    def column(self, name: str, reader: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Dates, pages, bands and texts repeat, so each distinct value is read once, even across files."""
        keys = self.written(name)
        results: dict[bytes | str | None, Any] = dict.fromkeys(keys)
        faults = {}
        for key in [key for key in results if key is not None and key != b"null"]:
            try:
                results[key] = (_cached_read if len(key) < _LONGEST_CACHED else _read)(key, reader, arguments)
            except RecordError as error:
                faults[key] = f"{name}: {error}"
        for row, written in enumerate(keys if faults else ()):
            if written in faults:
                self.reject(row, faults[written])
        return list(map(results.__getitem__, keys))

    def pairs(self, name: str, reader: Callable[..., Any], *arguments: Any) -> tuple[Sequence[Any], ...]:
        return tuple(zip(*[pair or _NO_PAIR for pair in self.column(name, reader, *arguments)], strict=True))

    def read(self, row: int, name: str, reader: Callable[[Any], Any], tabled: Audience | None = None) -> Any:
        """One record's field, or else the audience that its table has in rows or columns."""
        try:
            return None if (written := tabled or self.field(row, name)) is None else reader(written)
        except RecordError as error:
            self.reject(row, f"{name}: {error}")
            return None


def read_observations(batch: Batch, date_order: str | None, unit: Unit | None = None) -> dict[str, Sequence[Any]]:
    """The records' values by column name. `reason` says which field of a rejected record is at fault."""
    out = _plain_columns(batch, date_order)

    def cells(row: int) -> Any:
        """A table's own rows or columns; or else counts, where the ad has any; or else shares."""
        total, tabled = out["eu_total_reach"][row], batch.tabled.get(row)
        if tabled and (found := batch.read(row, "audience", lambda own: read_cells(own, unit, total), tabled)):
            return found
        if (found := batch.read(row, COUNTS, lambda own: read_cells(listed_counts(own), None, total))) and found[0]:
            return found
        return batch.read(row, SHARES, lambda own: read_cells(listed_shares(own))) or _NO_PAIR

    out["regions"] = fast_path.regions(batch.typed(REGIONS), lambda row: batch.read(row, REGIONS, read_regions))
    counts = [None if row in batch.tabled else rows for row, rows in enumerate(batch.typed(COUNTS))]
    out["cells"], out["ungrouped_share"] = fast_path.cells(counts, batch.typed(SHARES), cells)
    return out


def _plain_columns(batch: Batch, date_order: str | None) -> dict[str, Any]:
    """All but the audiences."""
    queries, platform = batch.queries, batch.platform
    ad_ids = [_ad_id(batch, row) for row in range(len(queries))]
    page_ids = batch.column("page_id", ids.page_id, platform)
    categories = batch.column("categories", single.words)
    out: dict[str, Sequence[Any]] = {
        "place": batch.places,
        "ad_id": ad_ids,
        "page_id": [page_id or None for page_id in page_ids],
        "has_lost_page_id": [page_id == ids.LOST for page_id in page_ids],
        "page_name": batch.column("page_name", single.text),
        "created_at": batch.column("ad_creation_time", moment, date_order),
        "started_at": batch.column("ad_delivery_start_time", moment, date_order),
        "stopped_at": batch.column("ad_delivery_stop_time", moment, date_order),
        "byline": batch.pairs("bylines", own_words, "; ")[0],
        "currency": batch.column("currency", _currency),
        "publisher_platforms": batch.column("publisher_platforms", single.words),
        "languages": batch.column("languages", single.words),
        "eu_total_reach": batch.column("eu_total_reach", single.count),
        "target_gender": batch.column("target_gender", targeting.target_gender),
        "locations": [places or () for places in batch.column("target_locations", targeting.target_locations)],
        "search_terms": [query.search_terms for query in queries],
        "searched_countries": [query.countries for query in queries],
        "is_synthetic": batch.column("synthetic", _is_true),
        "declared_categories": [
            targeting.declared_categories(query.ad_type, *(names or ()))
            for query, names in zip(queries, categories, strict=True)
        ],
        "has_categories": list(map(targeting.states_categories, categories)),
        "reason": batch.reasons,
    }
    out["spend_lower"], out["spend_upper"] = batch.pairs("spend", single.bounds)
    out["impressions_lower"], out["impressions_upper"] = batch.pairs("impressions", single.bounds)
    out["audience_size_lower"], out["audience_size_upper"] = batch.pairs("estimated_audience_size", single.bounds)
    out["target_age_min"], out["target_age_max"] = batch.pairs("target_ages", targeting.target_ages)
    out["payer"], out["beneficiary"] = batch.pairs("beneficiary_payers", targeting.payer_and_beneficiary)
    for row, (start, stop) in enumerate(zip(out["started_at"], out["stopped_at"], strict=True)):
        if start and stop and stop < start:
            batch.reject(row, f"ad_delivery_stop_time: {stop} is before the start, {start}")
    return out | _creative(batch)


def _ad_id(batch: Batch, row: int) -> str | None:
    try:
        return ids.ad_id(batch.rows[row], batch.platform)
    except RecordError as error:
        batch.reject(row, str(error))
        return None


def _currency(value: Any) -> str | None:
    return (single.word(value) or "").upper() or None


def _is_true(value: Any) -> bool:
    return str(value).strip().lower() == "true"


def _creative(batch: Batch) -> dict[str, Sequence[Any]]:
    fields = {
        "text": batch.pairs("ad_creative_bodies", own_words, "\n\n"),
        "link_title": batch.pairs("ad_creative_link_titles", own_words, "\n"),
        "link_description": batch.pairs("ad_creative_link_descriptions", own_words, "\n"),
        "link_caption": batch.pairs("ad_creative_link_captions", own_words, "\n"),
    }
    texts = {name: kept for name, (kept, _) in fields.items()}
    has_text = map(any, zip(texts["text"], texts["link_title"], texts["link_description"], strict=True))
    drops = zip(*(dropped for _, dropped in fields.values()), strict=True)
    statuses = [
        "present" if present else next((why for why in ("removed", "placeholder") if why in dropped), "missing")
        for present, dropped in zip(has_text, drops, strict=True)
    ]
    return texts | {"text_status": statuses}
