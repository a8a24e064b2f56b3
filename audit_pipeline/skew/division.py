"""How one platform's audiences are divided into groups: by Meta's age bands, or else by its own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import polars as pl

from audit_pipeline.skew.intervals import Array
from audit_pipeline.skew.own_bands import groups_cut_across
from audit_pipeline.skew.platforms import platforms_in
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage.sql import Source, run_sql
from audit_pipeline.tables.age_bands import ADULT, OLDEST, band_of, overlap, straddles, years
from audit_pipeline.tables.comparisons import ADULT_AGES, AUDIENCE_GROUPS, COMPARED_GENDERS, DIMENSIONS, cell_column

_BY_BAND = ("age", "gender_age")
_AGES = "SELECT DISTINCT age FROM ad_demographics WHERE platform_of(ad_id) = getvariable('own_platform')"


@dataclass(frozen=True)
class Division:
    dimensions: Mapping[str, Sequence[str]]

    @property
    def groups(self) -> pl.DataFrame:
        rows = [(dimension, group) for dimension, groups in self.dimensions.items() for group in groups]
        return pl.DataFrame(rows, ["dimension", "audience_group"], orient="row")

    @property
    def names(self) -> list[str]:
        return [group for groups in self.dimensions.values() for group in groups]

    @property
    def spans(self) -> list[slice]:
        """Each dimension's columns."""
        ends = np.cumsum([0, *map(len, self.dimensions.values())])
        return [slice(start, end) for start, end in pairwise(ends)]

    @property
    def level_for_all(self) -> Array:
        """Bonferroni's correction within each dimension. Two groups are one comparison, since they sum to 1."""
        sizes = [len(groups) for groups in self.dimensions.values()]
        return np.repeat([1 - 0.05 / (1 if size == 2 else size) for size in sizes], sizes)

    @property
    def with_fixed_baseline(self) -> list[str]:
        """The dimensions that have one. Those baselines come in Meta's bands, which can be added up but not split."""
        starts = {years(band).start for band in self.dimensions.get("age", ())}
        fits = starts <= {years(age).start for age in ADULT_AGES}
        return [name for name in self.dimensions if fits or name not in _BY_BAND]

    def regrouped(self, baseline: Array) -> Array:
        """From a share for each of AUDIENCE_GROUPS to one for each group here."""

        def parts(group: str) -> list[str]:
            band = group.split()[-1]
            within = [group.removesuffix(band) + age for age in ADULT_AGES if overlap(age, band)]
            return [group] if group in AUDIENCE_GROUPS else within

        places = ([AUDIENCE_GROUPS.index(part) for part in parts(group)] for group in self.names)
        return np.column_stack([baseline[:, columns].sum(1) for columns in places])


def set_sums(audiences: Source, demographics: Source | None) -> Iterator[tuple[str, Division, pl.DataFrame]]:
    """Each platform, its division, and its rows of set_sums.sql, for some countries at a time."""
    for countries in run_sql(SQL / "country_batches.sql", audiences=audiences)["countries"].to_list() or [[""]]:
        yield from _divided(audiences, demographics, countries)


def _divided(
    audiences: Source, demographics: Source | None, countries: list[str]
) -> Iterator[tuple[str, Division, pl.DataFrame]]:
    """A dimension is given whole, or not at all."""
    everyone = advertiser_sums(SQL / "set_sums.sql", audiences=audiences, countries=countries)
    platforms = platforms_in(everyone)
    for platform in platforms:
        sums = everyone.filter(platform=platform) if platforms[1:] else everyone
        lacking = set(groups_cut_across(sums))
        dimensions = {name: groups for name, groups in DIMENSIONS.items() if lacking.isdisjoint(groups)}
        if "age" not in dimensions and demographics is not None:
            used = run_sql(_AGES, ad_demographics=demographics, own_platform=platform)["age"].to_list()
            if len(bands := _common_bands(used)) > 1:
                cells = tuple(f"{gender} {band}" for gender in COMPARED_GENDERS for band in bands)
                dimensions |= {"age": tuple(bands), "gender_age": cells}
                sums = _in_own_bands(
                    used,
                    bands,
                    ad_audiences=audiences,
                    ad_demographics=demographics,
                    own_platform=platform,
                    countries=countries,
                )
        yield platform, Division(dimensions), sums


def _common_bands(used: Iterable[str]) -> list[str]:
    """The adult ages, cut wherever a band starts or ends and none straddles: a platform's files may differ."""
    bands = [band for band in used if years(band)]
    ends = {ADULT, *(end for band in bands for end in (years(band).start, years(band).stop))}
    cuts = sorted(age for age in ends if ADULT <= age <= OLDEST and not any(straddles(band, age) for band in bands))
    return [band_of(first, beyond - 1) for first, beyond in pairwise([*cuts, OLDEST + 1])] if ADULT in cuts else []


def _in_own_bands(used: list[str], bands: list[str], **given: object) -> pl.DataFrame:
    places = [
        (age, gender, cell_column(gender, band))
        for age, gender, band in product(used, COMPARED_GENDERS, bands)
        if overlap(age, band)
    ]
    cells = pl.DataFrame(places, ["age", "gender", "cell"], orient="row")
    sums = advertiser_sums(SQL / "own_band_cells.sql", SQL / "set_sums.sql", bands=cells, **given)
    # A cell that no ad reached has no rows, and so no column.
    names = (kind + cell_column(*cell) for kind in ("", "reached_") for cell in product(COMPARED_GENDERS, bands))
    return sums.with_columns(pl.coalesce(pl.col(f"^{name}$"), 0.0).alias(name) for name in names)
