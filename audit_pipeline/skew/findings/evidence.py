"""What findings are drawn from. Only the audited ads, and small summaries of the others, come into memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from audit_pipeline.enrich.declared import DECLARED_CLASSES
from audit_pipeline.enrich.models.calibration import SURE
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.skew.payers import with_payers
from audit_pipeline.skew.robustness.samples import Sample
from audit_pipeline.skew.settings import AnalysisSettings
from audit_pipeline.tables.common import AUDITED_CLASSES, META
from audit_pipeline.tables.enrich import CORRECTION_SOURCES

Row = dict[str, Any]

_SQL = Path(__file__).with_name("sql")

INPUTS = (
    *("ads", "ad_labels", "ad_targeting", "ad_target_locations", "ad_wording", "ad_skew", "ad_audiences"),
    *("api_slices", "ad_queries", "baselines", "comparisons", "advertiser_tests", "corrections", "ad_demographics"),
    *("shared_payers", "observations", "ad_jobs", "ad_topics", "job_measures"),
)

_CITED = (
    "is_campaigner",
    *(
        "ad_id",
        "platform",
        "page_id",
        "page_name",
        "advertiser",
        "shared_payer",
        "started_at",
        "byline",
        "is_synthetic",
    ),
    *("label", "subclasses", "is_doubtful", "confidence", "label_source", "reviewer", "is_confirmed"),
)
"""What every finding needs to know of its ads, besides their size."""

# Meta's housing and credit categories take in more than these classes do, so there the text must leave no doubt.
_IS_AGREED = (
    (pl.col("label") == pl.col("text_label"))
    & ~pl.col("is_doubtful")
    & DECLARED_CLASSES.list.contains(pl.col("label"))
    & ((pl.col("label") == "employment") | (pl.col("text_confidence") >= SURE))
)


@dataclass(frozen=True)
class Evidence:
    """One platform's, so that no finding can rest on another's ads."""

    tables: Inputs
    """Gives each of INPUTS."""
    platform: str
    settings: AnalysisSettings
    samples: Sequence[Sample] = ()

    def sql(self, query: str | Path, **given: Any) -> pl.DataFrame:
        """The query sees every platform's rows. It has the variables `platform` and `audited`."""
        return self.tables.sql(query, platform=self.platform, audited=list(AUDITED_CLASSES), **given)

    def of_ads(self, table: str, *columns: str) -> pl.DataFrame:
        """The audited ads' rows of a table, in no order."""
        query = f"SELECT ad_id, {', '.join(columns)} FROM {table} SEMI JOIN chosen USING (ad_id)"
        return self.sql(query, chosen=self.ads.select("ad_id"))

    @cached_property
    def ads(self) -> pl.DataFrame:
        # In a class that failed a blind sample, only a person confirms a label.
        failed = [label for sample in self.samples for label in sample.failed_when_sure]
        is_confirmed = pl.col("reviewer").is_not_null() | (_IS_AGREED & ~pl.col("label").is_in(failed))
        return self.sql(_SQL / "audited_ads.sql").with_columns(is_confirmed=is_confirmed)

    def of_same_advertiser(self, ad: Row) -> pl.DataFrame:
        """Its ads of the same class."""
        return self.ads[self._rows_by_advertiser[ad["label"], ad["advertiser"]]]

    @cached_property
    def _rows_by_advertiser(self) -> dict[tuple[str, str], list[int]]:
        grouped = self.ads.with_row_index().group_by("label", "advertiser").agg("index")
        return {(label, advertiser): rows for label, advertiser, rows in grouped.iter_rows()}

    @cached_property
    def ads_above_floor(self) -> pl.DataFrame:
        """Those whose audience is in no doubt, and large enough for a finding by itself."""
        size = pl.max_horizontal(pl.coalesce("reach", "impressions_lower"), "whole_reach")
        return self.ads.filter(pl.col("has_usable_audience"), size >= self.settings.size_floor)

    @cached_property
    def sizeable_ads(self) -> pl.DataFrame:
        """Those that are large enough to compare, once for each country, with their audience there."""
        ads = self.ads.select(*_CITED, "impressions_lower")
        return self.sql(_SQL / "sizeable_ads.sql").join(ads, on="ad_id").sort("ad_id", "country")

    @cached_property
    def open_ads(self) -> pl.DataFrame:
        return self.sizeable_ads.filter(targeting="open").drop("^.*_share$", "compared_as")

    @cached_property
    def compared_ads(self) -> pl.DataFrame:
        """Those of `open_ads` that a comparison across advertisers counts."""
        return self.open_ads.filter(~pl.col("is_doubtful"))

    @cached_property
    def sampled_ads(self) -> pl.DataFrame:
        """All finished samples that still stand for the study are pooled, so that none can be picked."""
        none = pl.Schema({"ad_id": pl.String(), "actual": pl.String(), "weight": pl.Float64()}).to_frame()
        finished = (sample.reviewed for sample in self.samples if not (sample.caveat or sample.unreviewed))
        reviewed = pl.concat([none, *finished]).unique("ad_id", keep="first")
        return self.sql(_SQL / "sampled_ads.sql", reviewed=reviewed, sources=list(CORRECTION_SOURCES), sure=SURE)


def each_platform(tables: Inputs, settings: AnalysisSettings, samples: Sequence[Sample] = ()) -> Iterator[Evidence]:
    """A study with no ads is taken as Meta's."""
    for platform in tables.sql("SELECT DISTINCT platform FROM ads ORDER BY ALL")["platform"].to_list() or [META]:
        yield Evidence(with_payers(tables), platform, settings, samples)
