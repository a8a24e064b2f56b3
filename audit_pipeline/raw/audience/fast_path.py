"""The audiences that Meta's own spelling settles, worked out as arrays. It rejects nothing: `cells` reads the rest."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from math import fsum
from operator import attrgetter
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import pyarrow as pa

from audit_pipeline.raw.audience.labels import NO_GROUP, age_band, country_name, gender_name, region_name
from audit_pipeline.raw.audience.units import SUM_TOLERANCE
from audit_pipeline.raw.readers.columnar import ARROW_SCHEMA
from audit_pipeline.raw.values.literals import Written
from audit_pipeline.raw.values.single import RecordError
from audit_pipeline.tables.common import GENDERS

COUNTS, SHARES, REGIONS = "age_country_gender_reach_breakdown", "demographic_distribution", "delivery_by_region"

Typed = Sequence[Sequence[Any] | None]
"""Each ad's typed rows, or None where they are spelled in another way."""

_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_People = Annotated[int, msgspec.Meta(ge=0, lt=10**10)]
_Age = Literal[
    "13-17", "18-24", "25-34", "35-44", "45-54", "55-64", "65+", "Unknown", "unknown", "All (Automated App Ads)"
]
_Gender = Literal["female", "male", "unknown", "All (Automated App Ads)"]
_Numbers = np.ndarray[Any, Any]
_Labels = tuple[_Numbers, Sequence[str | None]]


class ShareRow(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    age: _Age
    gender: _Gender
    percentage: _Share


class RegionRow(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    percentage: _Share
    region: str = ""


class CountRow(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    age_range: _Age
    female: _People = 0
    male: _People = 0
    unknown: _People = 0


class CountryRows(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    country: str
    age_gender_breakdowns: list[CountRow]


LISTS: dict[str, Any] = {COUNTS: list[CountryRows], SHARES: list[ShareRow], REGIONS: list[RegionRow]}
# Meta writes shares as text, and counts as numbers: the text 1.000 may be a thousand.
_DECODERS = {name: msgspec.json.Decoder(kind, strict=name == COUNTS) for name, kind in LISTS.items()}


def typed_rows(name: str, written: Written | None) -> Any:
    """The website's CSV writes these lists without their brackets."""
    try:
        return _DECODERS[name].decode(f"[{written}]" if isinstance(written, str) else written or b"[]")
    except msgspec.DecodeError:
        return None


class _Rows:
    """Every ad's rows in one run, with the ad that each belongs to."""

    def __init__(self, typed: Typed) -> None:
        self.untyped = {n for n, rows in enumerate(typed) if rows is None}
        lists = [rows or () for rows in typed]
        self.items = list(chain.from_iterable(lists))
        self.owners = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.int64, len(lists)))

    def numbers(self, name: str) -> _Numbers:
        return np.fromiter(map(attrgetter(name), self.items), np.float64, len(self.items))

    def labels(self, name: str, tidy: Callable[[str], str | None]) -> _Labels:
        """Each row's place in the list of tidied labels; -1 for one that is no group."""
        written = list(map(attrgetter(name), self.items))
        places: dict[str | None, int] = {}
        codes = dict.fromkeys(written, -1)
        for spelling in codes:
            with suppress(RecordError):
                if (label := tidy(spelling)) != NO_GROUP:
                    codes[spelling] = places.setdefault(label, len(places))
        return np.fromiter(map(codes.__getitem__, written), np.int64, len(written)), list(places)


def regions(typed: Typed, read_one: Callable[[int], Any]) -> pa.Array:
    """`read_one` gives the regions of an ad that needs more than a division."""
    rows = _Rows(typed)
    labels = [rows.labels("region", region_name)]
    owners, columns, odd = _divided(len(typed), rows.owners, labels, rows.numbers("percentage"), is_counts=False)
    return _lists("regions", len(typed), [(owners, columns[:-1])], {n: read_one(n) for n in odd | rows.untyped})


def cells(counts: Typed, shares: Typed, read_one: Callable[[int], Any]) -> tuple[pa.Array, list[float | None]]:
    """Counts where an ad has any, and otherwise shares; and the part of each audience that is in no group."""
    ads, countries = len(counts), _Rows(counts)
    bands = _Rows([entry.age_gender_breakdowns for entry in countries.items])
    people = np.column_stack([bands.numbers(gender) for gender in GENDERS]).ravel()
    entries = np.repeat(bands.owners, len(GENDERS))
    country_codes, country_names = countries.labels("country", country_name)
    age_codes, ages = bands.labels("age_range", age_band)
    labels: list[_Labels] = [
        (country_codes[entries], country_names),
        (np.repeat(age_codes, len(GENDERS)), ages),
        (np.tile(np.arange(len(GENDERS)), len(bands.items)), list(GENDERS)),
    ]
    counted, count_columns, odd = _divided(ads, countries.owners[entries], labels, people, is_counts=True)
    odd |= countries.untyped | set(countries.owners[country_codes < 0].tolist())

    has_counts = set(np.unique(counted).tolist())
    rows = _Rows([() if n in has_counts else own for n, own in enumerate(shares)])
    labels = [
        (np.zeros(len(rows.items), np.int64), [None]),
        rows.labels("age", age_band),
        rows.labels("gender", gender_name),
    ]
    shared, share_columns, odd_shares = _divided(ads, rows.owners, labels, rows.numbers("percentage"), is_counts=False)

    read = {n: read_one(n) for n in odd | odd_shares | rows.untyped}
    parts = [(counted, count_columns), (shared, share_columns)]
    lists = _lists("cells", ads, parts, {n: own for n, (own, _) in read.items()})
    return lists, [read[n][1] if n in read else None for n in range(ads)]


def _divided(
    ads: int,
    owners: _Numbers,
    labels: Sequence[_Labels],
    amounts: _Numbers,
    is_counts: bool,
) -> tuple[_Numbers, list[pa.Array], set[int]]:
    """The rows that are not zero: their ads, their labels, shares and counts; and the ads that this does not settle."""
    odd = [owners[codes < 0] for codes, _ in labels]
    kept = amounts > 0
    owners, amounts = owners[kept], amounts[kept]
    keys, span = owners, 1
    for codes, names in labels:
        keys, span = keys * (len(names) + 1) + codes[kept] + 1, span * (len(names) + 1)
    keys = np.sort(keys)
    odd.append(keys[1:][keys[1:] == keys[:-1]] // span)
    if is_counts:
        totals = np.bincount(owners, amounts, ads)
    else:
        listed = amounts.tolist()
        totals = np.array([fsum(listed[start:end]) for start, end in pairwise(_offsets(owners, ads).tolist())])
        odd.append(np.flatnonzero((totals > 0) & (abs(totals - 1) > SUM_TOLERANCE)))
    columns = [
        pa.array([*names, None], pa.large_string()).take(codes[kept] % (len(names) + 1)) for codes, names in labels
    ]
    reach = pa.array(amounts.astype(np.int64)) if is_counts else pa.nulls(len(amounts), pa.int64())
    return owners, [*columns, pa.array(amounts / totals[owners]), reach], set(np.concatenate(odd).tolist())


def _lists(
    name: str, ads: int, parts: Sequence[tuple[_Numbers, list[pa.Array]]], read: dict[int, list[Any] | None]
) -> pa.Array:
    """Each ad's rows as one list. Those that were `read` one by one replace the others."""
    kind = ARROW_SCHEMA.field(name).type.value_type
    owners = [np.where(np.isin(part, list(read)), -1, part) for part, _ in parts]
    structs = [pa.StructArray.from_arrays(columns, fields=list(kind)) for _, columns in parts]
    owners.append(np.array([n for n, rows in read.items() for _ in rows or ()], np.int64))
    structs.append(pa.array([row for rows in read.values() for row in rows or ()], kind))
    everyone = np.concatenate(owners)
    order = np.argsort(everyone, kind="stable")[np.count_nonzero(everyone < 0) :]
    return pa.LargeListArray.from_arrays(_offsets(everyone[order], ads), pa.concat_arrays(structs).take(order))


def _offsets(owners: _Numbers, ads: int) -> _Numbers:
    return np.searchsorted(owners, np.arange(ads + 1))
