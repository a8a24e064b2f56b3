"""The audiences of a batch of ads, worked out as arrays. An ad that needs more than a division goes to `audience`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from math import fsum
from operator import attrgetter
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.json import encode

from audit_pipeline.raw.readers import audience
from audit_pipeline.raw.readers.columnar import ARROW_SCHEMA
from audit_pipeline.raw.readers.observation import Batch
from audit_pipeline.raw.readers.values import RecordError
from audit_pipeline.tables.common import GENDERS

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


class _Rows:
    """Every ad's rows in one run, with the ad that each belongs to."""

    def __init__(self, lists: Sequence[Sequence[Any]]) -> None:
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
                if (label := tidy(spelling)) != audience.NO_GROUP:
                    codes[spelling] = places.setdefault(label, len(places))
        return np.fromiter(map(codes.__getitem__, written), np.int64, len(written)), list(places)


def regions(ads: list[Any], batch: Batch) -> pa.Array:
    rows = _Rows([ad.delivery_by_region for ad in ads])
    labels = [rows.labels("region", audience.region_name)]
    owners, columns, odd = _divided(len(ads), rows.owners, labels, rows.numbers("percentage"), is_counts=False)
    careful = {n: batch.read(n, "delivery_by_region", audience.regions, encode(ads[n].delivery_by_region)) for n in odd}
    return _lists("regions", len(ads), [(owners, columns[:-1])], careful)


def cells(ads: list[Any], batch: Batch) -> tuple[pa.Array, list[float | None]]:
    countries = _Rows([ad.age_country_gender_reach_breakdown for ad in ads])
    bands = _Rows([entry.age_gender_breakdowns for entry in countries.items])
    people = np.column_stack([bands.numbers(gender) for gender in GENDERS]).ravel()
    entries = np.repeat(bands.owners, len(GENDERS))
    country_codes, country_names = countries.labels("country", audience.country_name)
    age_codes, ages = bands.labels("age_range", audience.age_band)
    labels: list[_Labels] = [
        (country_codes[entries], country_names),
        (np.repeat(age_codes, len(GENDERS)), ages),
        (np.tile(np.arange(len(GENDERS)), len(bands.items)), list(GENDERS)),
    ]
    counted, counts, odd = _divided(len(ads), countries.owners[entries], labels, people, is_counts=True)
    odd |= set(countries.owners[country_codes < 0].tolist())

    has_counts = set(np.unique(counted).tolist())
    rows = _Rows([() if n in has_counts else ad.demographic_distribution for n, ad in enumerate(ads)])
    labels = [
        (np.zeros(len(rows.items), np.int64), [None]),
        rows.labels("age", audience.age_band),
        rows.labels("gender", audience.gender_name),
    ]
    shared, shares, odd_shares = _divided(len(ads), rows.owners, labels, rows.numbers("percentage"), is_counts=False)

    careful = {
        n: batch.cells(n, encode(ads[n].age_country_gender_reach_breakdown), encode(ads[n].demographic_distribution))
        for n in odd | odd_shares
    }
    lists = _lists("cells", len(ads), [(counted, counts), (shared, shares)], {n: c for n, (c, _) in careful.items()})
    return lists, [careful[n][1] if n in careful else None for n in range(len(ads))]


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
        odd.append(np.flatnonzero((totals > 0) & (abs(totals - 1) > audience.SUM_TOLERANCE)))
    columns = [
        pa.array([*names, None], pa.large_string()).take(codes[kept] % (len(names) + 1)) for codes, names in labels
    ]
    reach = pa.array(amounts.astype(np.int64)) if is_counts else pa.nulls(len(amounts), pa.int64())
    return owners, [*columns, pa.array(amounts / totals[owners]), reach], set(np.concatenate(odd).tolist())


def _lists(
    name: str, ads: int, parts: Sequence[tuple[_Numbers, list[pa.Array]]], careful: dict[int, list[Any] | None]
) -> pa.Array:
    """Each ad's rows as one list. Those of the careful readers replace the others."""
    kind = ARROW_SCHEMA.field(name).type.value_type
    owners = [np.where(np.isin(part, list(careful)), -1, part) for part, _ in parts]
    structs = [pa.StructArray.from_arrays(columns, fields=list(kind)) for _, columns in parts]
    owners.append(np.array([n for n, rows in careful.items() for _ in rows or ()], np.int64))
    structs.append(pa.array([row for rows in careful.values() for row in rows or ()], kind))
    everyone = np.concatenate(owners)
    order = np.argsort(everyone, kind="stable")[np.count_nonzero(everyone < 0) :]
    return pa.LargeListArray.from_arrays(_offsets(everyone[order], ads), pa.concat_arrays(structs).take(order))


def _offsets(owners: _Numbers, ads: int) -> _Numbers:
    return np.searchsorted(owners, np.arange(ads + 1))
