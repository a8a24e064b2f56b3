"""Simulated audiences, for testing the statistics without texts or files."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from audit_pipeline.skew.ad_audiences import AD_AUDIENCES
from audit_pipeline.tables.common import META
from audit_pipeline.tables.comparisons import COMPARED_CELLS

Cells = NDArray[np.float64]

_BANDS = len(COMPARED_CELLS) // 2
_USUAL_AGES = np.array([0.13, 0.21, 0.20, 0.17, 0.14, 0.15])
_REACH = 2000


@dataclass(frozen=True)
class Pool:
    """Advertisers to draw from: for each, a row of compared cells per ad."""

    advertisers: list[Cells]

    def draw(self, rng: np.random.Generator, count: int) -> list[Cells]:
        return [self.advertisers[place] for place in rng.integers(len(self.advertisers), size=count)]

    def mean(self, cap: float) -> Cells:
        """What a study of endlessly many such advertisers would find."""
        weights = [min(len(ads), cap) for ads in self.advertisers]
        return np.asarray(np.average([ads.mean(0) for ads in self.advertisers], 0, weights))

    def shifted(self, gap: float, cap: float) -> "Pool":
        """With the odds of reaching a woman changed alike in every ad, so that their mean share moves by `gap`."""
        wanted, low, high = women(self.mean(cap)) + gap, -8.0, 8.0
        pool = self
        for _ in range(20):
            pool = Pool([with_odds(ads, np.exp((low + high) / 2)) for ads in self.advertisers])
            low, high = ((low + high) / 2, high) if women(pool.mean(cap)) < wanted else (low, (low + high) / 2)
        return pool


def women(cells: Cells) -> Cells:
    return np.asarray(cells[..., :_BANDS].sum(-1))


def with_odds(ads: Cells, factor: float | Cells) -> Cells:
    changed = np.hstack([ads[:, :_BANDS] * factor, ads[:, _BANDS:]])
    return np.asarray(changed / changed.sum(1, keepdims=True))


def with_women(ads: Cells, share: float) -> Cells:
    ages = ads[:, :_BANDS] + ads[:, _BANDS:]
    return np.hstack([ages * share, ages * (1 - share)])


def modelled_pool(seed: int = 0, advertisers: int = 2000, most_ads: int = 700) -> Pool:
    """As unequal as the 48 Czech advertisers of the real sample, whose figures these are.

    Their numbers of ads were lognormal (3.6, 1.5). On the logit scale, the female share varied by 0.56 between
    advertisers' openly targeted ads and by 0.6 among all of one's ads; the share aged 45 or over, by 0.95 and 1.
    """
    rng = np.random.default_rng(seed)
    pool = []
    for size in np.ceil(rng.lognormal(3.6, 1.5, advertisers)).clip(1, most_ads).astype(int):
        # A t distribution with 10 degrees of freedom, scaled to unit variance, has heavier tails than the sample had.
        lean, tilt = rng.standard_t(10, 2) * np.sqrt(0.8) * (0.56, 0.95)
        unevenness = rng.lognormal(0, 0.5)
        ages = _USUAL_AGES * np.exp(rng.normal(tilt, unevenness, (size, 1)) * np.arange(_BANDS) / _BANDS * 2)
        ages *= rng.lognormal(0, 0.3, ages.shape)
        pool.append(with_odds(np.hstack([ages, ages]), np.exp(rng.normal(lean, 0.6 * unevenness, (size, 1)))))
    return Pool(pool)


def as_audiences(advertisers: list[Cells], label: str, country: str = "CZ", targeting: str = "open") -> pl.DataFrame:
    """Rows of `ad_audiences`, less their place in the control."""
    cells = np.vstack(advertisers)
    pages = np.repeat(np.arange(len(advertisers)), [len(ads) for ads in advertisers])
    alike = {
        "platform": META,
        "country": country,
        "label": label,
        "targeting": targeting,
        "area": "nationwide",
        "subclasses": [],
        "is_doubtful": False,
        "is_main_country": True,
        "is_large_enough": True,
        "is_from_control_query": False,
        "started_at": datetime(2025, 1, 1),
        "stopped_at": datetime(2025, 1, 8),
        "control_kind": None,
        "reach": _REACH,
        "compared_share": 1.0,
        "unknown_share": 0.0,
    }
    name = f"{country}-{label}-{targeting}-"
    return pl.DataFrame(cells, list(COMPARED_CELLS), orient="row").with_columns(
        *(pl.lit(value, AD_AUDIENCES.schema[column]).alias(column) for column, value in alike.items()),
        ad_id=name + pl.int_range(pl.len()).cast(pl.String),
        page_id=name + pl.Series(pages).cast(pl.String),
        female_share=women(cells),
        age_45_plus_share=cells[:, [3, 4, 5, 9, 10, 11]].sum(1),
    )
